-- Uses each sample, which changes some: build/moonlet tests/samples/check.lua COPY_OF_A_FOLDER
package.path = "tests/spec/?.lua;" .. package.path
local compare = require "support.compare"
local json = require "moonlet.json"
local recipes = require "tests.samples.recipes"

local folder, results = arg[1], {}
for _, recipe in ipairs(recipes) do
  results[recipe.name] = recipe.use(folder .. "/" .. recipe.name, folder)
end
compare.close(results, json.read(folder .. "/results.json"), 1e-4)
print(#recipes .. " samples give what they gave")
