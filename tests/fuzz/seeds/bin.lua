-- NNTrainer's weights in each dtype. The first byte of a seed chooses its network.
local ml = require "moonlet"
local nntrainer = require "support.nntrainer"

local NETWORK = [[
[Model]
loss = mse
model_tensor_type = %s-FP32
[Optimizer]
type = adam
[a]
type = fully_connected
input_shape = 2
unit = 32
[b]
type = fully_connected
unit = 1
]]
local ONLY_FLOATS = "[c]\ntype = layer_normalization\naxis = 3\n[d]\ntype = gru\nunit = 1\n"

-- Writes the networks into the folder.
return function(folder)
  local files = {}
  for position, dtype in ipairs { "FP32", "FP16", "QINT8", "QINT4" } do
    local text = NETWORK:format(dtype) .. (dtype == "FP32" and ONLY_FLOATS or "")
    local model = ml.nntrainer.load(nntrainer.write(text, position - 1 .. ".ini", folder))
    for _, optimizer in ipairs { false, true } do
      local weights = nntrainer.saved(model, { optimizer = optimizer })
      files[#files + 1] = string.char(position - 1) .. weights
      model:step(ml.rand { 1, 1, 1, 2 }, ml.rand { 1, 1, 1, 1 })
    end
  end
  return files
end
