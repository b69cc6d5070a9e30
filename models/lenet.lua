local ml = require "moonlet"
local check = require "moonlet.check"
local nn = ml.nn

local OPTIONS = {
  channels = { "integer", default = 1, min = 1 },
  size = { "integer", default = 28, min = 12 },
  filters = { "table", default = { 6, 16 } },
  hidden = { "table", default = { 120, 84 } },
  classes = { "integer", default = 10, min = 1 },
}

--- LeNet-5 with ReLU and max pooling, from N x channels x size x size to logits.
---@param options? table see OPTIONS
---@return moonlet.Model
return function(options)
  local size = check.options("lenet", OPTIONS, options)
  local first, second = table.unpack(size.filters)
  return ml.model {
    input = { size.channels, size.size, size.size },
    nn.conv2d { name = "conv1", filters = first, kernel = 5, padding = 2, activation = "relu" },
    nn.max_pool2d { size = 2 },
    nn.conv2d { name = "conv2", filters = second, kernel = 5, activation = "relu" },
    nn.max_pool2d { size = 2 },
    nn.flatten(),
    nn.linear { name = "fc1", units = size.hidden[1], activation = "relu" },
    nn.linear { name = "fc2", units = size.hidden[2], activation = "relu" },
    nn.linear { name = "fc3", units = size.classes },
  }
end
