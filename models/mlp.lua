local ml = require "moonlet"
local check = require "moonlet.check"

local OPTIONS = {
  features = { "integer", default = 784, min = 1 },
  hidden = { "table", default = { 512, 256 } },
  classes = { "integer", default = 10, min = 1 },
}

--- A multilayer perceptron with ReLU, from N x features to logits. Its layers are fc1, fc2, ...
---@param options? table see OPTIONS
---@return moonlet.Model
return function(options)
  local size = check.options("mlp", OPTIONS, options)
  local layers = { input = { size.features } }
  for i, units in ipairs(size.hidden) do
    layers[i] = ml.nn.linear { name = "fc" .. i, units = units, activation = "relu" }
  end
  layers[#layers + 1] = ml.nn.linear { name = "fc" .. #layers + 1, units = size.classes }
  return ml.model(layers)
end
