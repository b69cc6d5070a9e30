local ml = require "moonlet"
local sizes = require "moonlet.models.sizes"
local nn = ml.nn

--- LeNet-5 with ReLU and max pooling, from N x channels x size x size to logits.
---@param options? { channels: integer?, size: integer?, filters: integer[]?, hidden: integer[]?, classes: integer? }
return function(options)
  local size = sizes("lenet", options, {
    channels = 1,
    size = 28,
    filters = { 6, 16 },
    hidden = { 120, 84 },
    classes = 10,
  })
  local filters, hidden = size.filters, size.hidden
  return ml.model {
    input = { size.channels, size.size, size.size },
    nn.conv2d { name = "conv1", filters = filters[1], kernel = 5, padding = 2, activation = "relu" },
    nn.max_pool2d { size = 2 },
    nn.conv2d { name = "conv2", filters = filters[2], kernel = 5, activation = "relu" },
    nn.max_pool2d { size = 2 },
    nn.flatten(),
    nn.linear { name = "fc1", units = hidden[1], activation = "relu" },
    nn.linear { name = "fc2", units = hidden[2], activation = "relu" },
    nn.linear { name = "fc3", units = size.classes },
  }
end
