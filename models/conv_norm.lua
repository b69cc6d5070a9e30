local nn = require("moonlet").nn

--- A convolution without a bias, padded to keep the size at stride 1, and then batch norm.
---@param x moonlet.Value
---@param conv_name string
---@param norm_name string
---@param conv { filters: integer, kernel: integer, stride: integer?, groups: integer? }
---@return moonlet.Value
return function(x, conv_name, norm_name, conv)
  x = nn.conv2d {
    name = conv_name,
    filters = conv.filters,
    kernel = conv.kernel,
    stride = conv.stride,
    groups = conv.groups,
    padding = conv.kernel // 2,
    bias = false,
  }(x)
  return nn.batch_norm { name = norm_name }(x)
end
