local ml = require "moonlet"
local check = require "moonlet.check"
local conv_norm = require "moonlet.models.conv_norm"
local nn = ml.nn

local OPTIONS = {
  form = { "string", default = "cifar", choices = { "cifar", "imagenet" } },
  size = { "integer", min = 1 },
  classes = { "integer", min = 1 },
  width = { "integer", default = 64, min = 1 },
  head = { "boolean", default = true },
}

local FORMS = {
  cifar = { size = 32, classes = 100, kernel = 3, stride = 1 },
  imagenet = { size = 224, classes = 1000, kernel = 7, stride = 2, pool = true },
}

local function block(x, name, filters, stride)
  local first = { filters = filters, kernel = 3, stride = stride }
  local y = conv_norm(x, name .. ".conv1", name .. ".bn1", first):relu()
  y = conv_norm(y, name .. ".conv2", name .. ".bn2", { filters = filters, kernel = 3 })
  if stride > 1 then
    local shortcut = { filters = filters, kernel = 1, stride = stride }
    x = conv_norm(x, name .. ".downsample.0", name .. ".downsample.1", shortcut)
  end
  return (y + x):relu()
end

--- ResNet-18 with torchvision's weight names, from N x 3 x size x size to logits, or with
--- `head = false` to the pooled features. The "cifar" form has a 3x3 stem and no pooling after it.
---@param options? table see OPTIONS
---@return moonlet.Model
return function(options)
  local size = check.options("resnet18", OPTIONS, options)
  local form = FORMS[size.form]
  local images = ml.input { 3, size.size or form.size, size.size or form.size }
  local stem = { filters = size.width, kernel = form.kernel, stride = form.stride }
  local x = conv_norm(images, "conv1", "bn1", stem):relu()
  if form.pool then
    x = nn.max_pool2d { size = 3, stride = 2, padding = 1 }(x)
  end
  for stage, factor in ipairs { 1, 2, 4, 8 } do
    local filters = size.width * factor
    x = block(x, ("layer%d.0"):format(stage), filters, stage == 1 and 1 or 2)
    x = block(x, ("layer%d.1"):format(stage), filters, 1)
  end
  x = nn.global_avg_pool2d()(x)
  if size.head then
    x = nn.linear { name = "fc", units = size.classes or form.classes }(x)
  end
  return ml.model { inputs = images, outputs = x }
end
