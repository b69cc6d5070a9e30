-- Writes a set of samples, and what they give: build/moonlet tests/samples/make.lua NEW_FOLDER
package.path = "tests/spec/?.lua;tests/spec/?/init.lua;" .. package.path
local json = require "moonlet.json"
local ml = require "moonlet"
local recipes = require "tests.samples.recipes"
local support = require "support"
local tiny_lm = require "support.tiny_lm"

local folder, results = arg[1], {}
assert(require("lfs").mkdir(folder))
ml.seed(1)
local base = tiny_lm("llama", {
  vocab_size = 8,
  hidden_size = 8,
  intermediate_size = 8,
  num_hidden_layers = 1,
  num_attention_heads = 2,
  num_key_value_heads = 1,
  max_position_embeddings = 8,
})
require("moonlet.lm.convert").write(ml.lm.load(base), folder .. "/base.gguf", "f16")

for _, recipe in ipairs(recipes) do
  recipe.make(folder .. "/" .. recipe.name, folder)
  os.remove(folder .. "/" .. recipe.name .. "/.checkpoint.lock")
end
local copy = support.write_tree(support.folder(), support.read_tree(folder))
for _, recipe in ipairs(recipes) do
  results[recipe.name] = recipe.use(copy .. "/" .. recipe.name, copy)
end
support.write_file(folder .. "/results.json", json.encode(results) .. "\n")
