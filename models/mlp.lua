local ml = require "moonlet"
local sizes = require "moonlet.models.sizes"

--- A multilayer perceptron with ReLU, from N x features to logits. Its layers are fc1, fc2, ...
---@param options? { features: integer?, hidden: integer[]?, classes: integer? }
return function(options)
  local size = sizes("mlp", options, { features = 784, hidden = { 512, 256 }, classes = 10 })
  local layers = { input = { size.features } }
  for i, units in ipairs(size.hidden) do
    layers[i] = ml.nn.linear { name = "fc" .. i, units = units, activation = "relu" }
  end
  layers[#layers + 1] = ml.nn.linear { name = "fc" .. #layers + 1, units = size.classes }
  return ml.model(layers)
end
