-- Layers written in Lua.
local check = require "moonlet.check"
local core = require "moonlet.core"

local ml = core.ml
local M = {}

local DEFINITION = {
  name = { "string", default = "layer" },
  doc = { "string" },
  options = { "table", default = {} },
  forward = { "function", required = true },
}

local SPEC = {
  type = { "string", required = true },
  required = { "boolean" },
  default = { "any" },
  min = { "number" },
  max = { "number" },
  choices = { "table" },
  doc = { "string" },
}

local TYPES = check.set_of {
  "any",
  "boolean",
  "function",
  "integer",
  "layer",
  "model",
  "number",
  "string",
  "table",
  "tensor",
}

---@param what string
---@param name string
---@param given string|moonlet.OptionSpec
---@return moonlet.OptionSpec
local function read_spec(what, name, given)
  local where, named = ("%s: option '%s'"):format(what, name), {}
  for key, value in pairs(type(given) == "table" and given or { given }) do
    named[key == 1 and "type" or key] = value
  end
  local spec = check.options(where, SPEC, named)
  spec[1] = spec.type
  for word in spec.type:gmatch "[^|]+" do
    if not TYPES[word] then
      core.unknown(where .. ": no type", word, TYPES)
    end
  end
  if spec.default ~= nil then
    spec.default = check.option(what, name, spec, spec.default)
  end
  return spec
end

---@param definition { name?: string, options?: moonlet.OptionSpecs, forward: function }
---@return fun(options?: table): userdata constructor
function M.define(definition)
  definition = check.options("define", DEFINITION, definition)
  local kind, specs, taken = definition.name, {}, { weight = true, add_loss = true }
  for _, row in ipairs(core.option_table "layer") do
    taken[row.name] = true
  end
  for name, spec in
    pairs(definition.options --[[@as table]])
  do
    if type(name) ~= "string" or taken[name] then
      check.fail("%s: a layer cannot have an option of its own called '%s'", kind, name)
    end
    specs[name] = read_spec(kind, name, spec)
  end

  return function(given)
    local self, common = check.options(kind, specs, given, "layer")
    local layer = core.custom_layer(kind, common, function(...)
      return definition.forward(self, ...)
    end)
    self.name = common.name
    for name, method in pairs { weight = layer.weight, add_loss = core.add_loss } do
      self[name] = function(receiver, ...)
        if receiver ~= self then
          check.fail("%s: write self:%s(...), with a colon", kind, name)
        end
        return method(layer, ...)
      end
    end
    return layer
  end
end

---@param x moonlet.Value
---@param first integer
---@param sizes table gets the sizes of x's axes from `first` on
---@return table sizes
local function append_sizes(x, first, sizes)
  for axis = first, x:rank() do
    sizes[#sizes + 1] = x:size(axis)
  end
  return sizes
end

---Applies a layer, a model or a function to each time step of N x T x ... inputs.
---@param inner any
---@return fun(x: moonlet.Value): moonlet.Value
function M.time_distributed(inner)
  check.option("time_distributed", "layer", { "layer|model|function" }, inner)
  return function(x)
    if ml.type(x) ~= "symbol" and ml.type(x) ~= "tensor" or x:rank() < 2 then
      check.fail "time_distributed: the input must be N x T x ..."
    end
    local samples, steps = x:size(1), x:size(2)
    local y = inner(x:reshape(append_sizes(x, 3, { samples * steps })))
    return y:reshape(append_sizes(y, 2, { samples, steps }))
  end
end

return M
