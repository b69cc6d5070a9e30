local ml = require "moonlet"
local check = require "moonlet.check"
local conv_norm = require "moonlet.models.conv_norm"
local nn = ml.nn

local OPTIONS = {
  size = { "integer", default = 96, min = 1 },
  classes = { "integer", default = 10, min = 1 },
  width = { "number", default = 1, min = 0 },
  dropout = { "number", default = 0.2 },
}

local STAGES = {
  { expansion = 1, filters = 16, blocks = 1, stride = 1 },
  { expansion = 6, filters = 24, blocks = 2, stride = 2 },
  { expansion = 6, filters = 32, blocks = 3, stride = 2 },
  { expansion = 6, filters = 64, blocks = 4, stride = 2 },
  { expansion = 6, filters = 96, blocks = 3, stride = 1 },
  { expansion = 6, filters = 160, blocks = 3, stride = 2 },
  { expansion = 6, filters = 320, blocks = 1, stride = 1 },
}

-- The nearest multiple of 8 that loses no more than a tenth.
local function round_channels(count)
  local rounded = math.max(8, math.floor(count + 4) // 8 * 8)
  return rounded < 0.9 * count and rounded + 8 or rounded
end

local function unit(x, name, conv)
  return conv_norm(x, name .. ".0", name .. ".1", conv):relu6()
end

local function inverted_residual(x, name, expansion, filters, stride)
  local wide, y, part = x:size(2) * expansion, x, 0
  if expansion > 1 then
    y, part = unit(y, name .. 0, { filters = wide, kernel = 1 }), 1
  end
  y = unit(y, name .. part, { filters = wide, kernel = 3, stride = stride, groups = wide })
  y = conv_norm(y, name .. part + 1, name .. part + 2, { filters = filters, kernel = 1 })
  return stride == 1 and filters == x:size(2) and x + y or y
end

--- MobileNetV2 with torchvision's weight names, from N x 3 x size x size to logits.
--- `width` multiplies the channels.
---@param options? table see OPTIONS
---@return moonlet.Model
return function(options)
  local size = check.options("mobilenet", OPTIONS, options)
  local images = ml.input { 3, size.size, size.size }
  local stem = { filters = round_channels(32 * size.width), kernel = 3, stride = 2 }
  local x, index = unit(images, "features.0", stem), 1
  for _, stage in ipairs(STAGES) do
    local filters = round_channels(stage.filters * size.width)
    for block = 1, stage.blocks do
      local name = ("features.%d.conv."):format(index)
      x = inverted_residual(x, name, stage.expansion, filters, block == 1 and stage.stride or 1)
      index = index + 1
    end
  end
  local features = round_channels(1280 * math.max(1, size.width))
  x = unit(x, "features." .. index, { filters = features, kernel = 1 })
  x = nn.dropout { rate = size.dropout }(nn.global_avg_pool2d()(x))
  x = nn.linear { name = "classifier.1", units = size.classes }(x)
  return ml.model { inputs = images, outputs = x }
end
