-- Building, compiling and freezing models.
local check = require "moonlet.check"
local core = require "moonlet.core"
local losses = require "moonlet.losses"

local ml = core.ml
local M = {}

---@alias moonlet.Model any userdata
---@alias moonlet.Value any userdata: a tensor or a symbol

local SEQUENTIAL = {
  input = { "table|integer", required = true },
  dtype = { "string" },
  name = { "string" },
}

local FUNCTIONAL = {
  inputs = { "symbol|table", required = true },
  outputs = { "symbol|table", required = true },
  name = { "string" },
}

local COMPILE = {
  loss = { "string|loss|function|table" },
  loss_weights = { "table" },
  optimizer = { "optimizer" },
  train = { "string|table" },
}

local CALLABLE = check.set_of { "layer", "model", "function" }

---@param first any the first item of a sequential model
---@return string
local function usual_dtype(first)
  if ml.type(first) == "model" then
    return first:inputs()[1]:dtype()
  end
  return ml.type(first) == "layer" and first:kind() == "embedding" and "i32" or "f32"
end

---@param description table
---@return moonlet.Model
local function sequential(description)
  local count, named = check.last_position(description), {}
  for key, value in pairs(description) do
    if math.type(key) ~= "integer" or key < 1 then
      named[key] = value
    end
  end
  local options = check.options("model", SEQUENTIAL, named)
  local input = ml.input(options.input, options.dtype or usual_dtype(description[1]))
  local output = input
  for position = 1, count do
    local item = description[position]
    if not CALLABLE[ml.type(item)] then
      check.fail(
        "model: item %d is a %s, not a layer, a model or a function",
        position,
        ml.type(item)
      )
    end
    output = item(output)
    if ml.type(output) == "layer" then
      check.fail(
        "model: item %d makes a layer; write nn.%s(), with brackets",
        position,
        output:kind()
      )
    elseif ml.type(output) ~= "symbol" and ml.type(output) ~= "table" then
      check.fail("model: item %d gave a %s, not a symbol", position, ml.type(output))
    end
  end
  return core.model(input, output, { name = options.name })
end

---@param description table `input` and a list of layers, or `inputs` and `outputs`
---@return moonlet.Model
function M.model(description)
  check.type(description, "table", "model")
  if description[1] ~= nil or description.inputs == nil and description.outputs == nil then
    return sequential(description)
  end
  local options = check.options("model", FUNCTIONAL, description)
  return core.model(options.inputs, options.outputs, { name = options.name })
end

---@param model moonlet.Model
---@param patterns string|string[]
---@param what string
---@return boolean[] chosen for each weight
local function match_weights(model, patterns, what)
  local weights, chosen = core.list_weights(model, what), {}
  for _, pattern in ipairs(type(patterns) == "table" and patterns or { patterns }) do
    check.type(pattern, "string", what)
    local matched = false
    for position, weight in ipairs(weights) do
      local valid, found = pcall(string.find, weight.name, pattern)
      if not valid then
        check.fail("%s: '%s': %s", what, pattern, found)
      end
      chosen[position] = chosen[position] or found ~= nil
      matched = matched or found ~= nil
    end
    if not matched then
      local names = {}
      for position, weight in ipairs(weights) do
        names[position] = weight.name
      end
      check.fail(
        "%s: '%s' matches no weight; the weights are %s",
        what,
        pattern,
        require("moonlet.text").list(names, 100)
      )
    end
  end
  return chosen
end

---@param model moonlet.Model
---@param given? table
---@return moonlet.Model
function M.compile(model, given)
  check.type(model, "model", "compile")
  local options, settings = check.options("compile", COMPILE, given, "compile")
  local trained = options.train and match_weights(model, options.train, "compile: train")
  local list, hook = losses.for_model(model, options.loss, options.loss_weights)
  return core.compile(model, list, hook, options.optimizer, trained, settings)
end

---@param what string
---@param frozen boolean
---@return fun(model: moonlet.Model, patterns?: string|string[]): moonlet.Model
local function freezer(what, frozen)
  return function(model, patterns)
    for position, chosen in ipairs(match_weights(model, patterns or "", what)) do
      if chosen then
        core.freeze(model, position, frozen)
      end
    end
    return model
  end
end

M.freeze = freezer("freeze", true)
M.unfreeze = freezer("unfreeze", false)

---@param model moonlet.Model
---@param dtype string
---@param patterns? string|string[]|table which weights; the options may come here instead
---@param options? { scheme?: string, group?: integer }
---@return moonlet.Model
function M.quantize(model, dtype, patterns, options)
  if type(patterns) == "table" and patterns[1] == nil and options == nil then
    patterns, options = nil, patterns
  end
  return core.quantize(model, dtype, match_weights(model, patterns or "", "quantize"), options)
end

return M
