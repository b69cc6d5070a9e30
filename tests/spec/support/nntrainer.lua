-- NNTrainer's files for specs: local files = require "support.nntrainer"
local ml = require "moonlet"
local system = require "support.system"

local files = {}

files.HEAD = "[Model]\nloss = cross\nbatch_size = 4\n[Optimizer]\nlearning_rate = 0.05\n"
files.LAYERS = [[
[in]
type = input
input_shape = 1:1:3
[hidden]
type = fully_connected
unit = 4
activation = tanh
[out]
type = fully_connected
unit = 2
activation = softmax
]]
files.NET = files.HEAD .. files.LAYERS
files.WEIGHT_BYTES = 4 * (3 * 4 + 4 + 4 * 2 + 2)

function files.write(contents, name, folder)
  return system.write_file((folder or system.folder()) .. "/" .. (name or "model.ini"), contents)
end

function files.load(text, ...)
  return ml.nntrainer.load(files.write(text), ...)
end

function files.floats(list)
  return string.pack("<" .. ("f"):rep(#list), table.unpack(list))
end

-- A .dat file for NET, whose class is the sign of the first input.
function files.samples(count)
  local records = {}
  for i = 1, count do
    local x = math.sin(i * 1.7)
    records[i] = files.floats { x, math.cos(i), i % 3 / 3, x > 0 and 1 or 0, x > 0 and 0 or 1 }
  end
  return table.concat(records)
end

-- The bytes of the model's .bin file.
function files.saved(model, options)
  local path = system.folder() .. "/saved.bin"
  ml.nntrainer.save_weights(model, path, options)
  return system.read_file(path), path
end

return files
