-- The models that subcommands work on: the user's, or a small one that suits the data.
local check = require "moonlet.check"
local ml = require "moonlet"
local paths = require "moonlet.program.paths"
local nn = ml.nn

local networks = {}

local SAMPLES_FOR_SCALE = 4096

---@class moonlet.Task
---@field input integer[] a sample's shape
---@field outputs integer the number of classes, or 1 for a quantity

---@param given table the command line
---@return table settings for compile or ml.load
function networks.settings(given)
  return { batch = given.batch, memory = given.memory, swap = given.swap }
end

---@param given table the command line, with a Lua file as `model`
---@param task? moonlet.Task which the file gets as `...`
---@return moonlet.Model
function networks.from_script(given, task)
  local path = given.model
  if paths.kind(path) ~= "script" then
    check.fail("%s: expected a saved model's folder, or a .lua file that returns a model", path)
  end
  local chunk, problem = loadfile(path)
  local model = (chunk or error(problem, 0))(task)
  model = type(model) == "function" and model() or model
  if ml.type(model) ~= "model" then
    check.fail("%s: it must return a model, but returned a %s", path, ml.type(model))
  elseif model:optimizer() and next(networks.settings(given)) then
    check.fail(
      "%s: it compiles its model, so it must set '%s' itself",
      path,
      (next(networks.settings(given)))
    )
  end
  return model
end

---@param layers table
---@param side integer of the images
local function add_image_layers(layers, side)
  local filters = 16
  while side > 4 do
    layers[#layers + 1] = nn.conv2d { filters = filters, kernel = 3, padding = 1, bias = false }
    layers[#layers + 1] = nn.batch_norm()
    layers[#layers + 1] = nn.relu()
    layers[#layers + 1] = nn.max_pool2d { size = 2 }
    side, filters = side // 2, math.min(2 * filters, 128)
  end
  layers[#layers + 1] = nn.flatten()
  layers[#layers + 1] = nn.dropout { rate = 0.2 }
end

---@param layers table
local function add_sequence_layers(layers)
  for _ = 1, 3 do
    layers[#layers + 1] =
      nn.conv1d { filters = 64, kernel = 5, stride = 2, padding = 2, activation = "relu" }
  end
  layers[#layers + 1] = function(frames)
    return frames:max(2)
  end
  layers[#layers + 1] = nn.dropout { rate = 0.2 }
end

---Lets the layers before it work near 0 and 1, whatever the label's unit.
---@param data any
---@return fun(x: moonlet.Value): moonlet.Value
local function to_label_scale(data)
  local labels = {}
  for position = 1, #data, #data // SAMPLES_FOR_SCALE + 1 do
    labels[#labels + 1] = select(2, data:get(position)):item()
  end
  local mean = ml.tensor(labels):mean():item()
  local deviation = ((ml.tensor(labels) - mean) ^ 2):mean():sqrt():item()
  return function(x)
    return x * (deviation > 0 and deviation or 1) + mean
  end
end

---@param task moonlet.Task
---@param data any
---@return moonlet.Model
function networks.suited_to(task, data)
  local layers = { input = task.input }
  if #task.input == 3 then
    add_image_layers(layers, math.min(task.input[2], task.input[3]))
  elseif #task.input == 2 then
    add_sequence_layers(layers)
  else
    for position = 1, 2 do
      layers[position] = nn.linear { units = #data > 5000 and 128 or 64, activation = "relu" }
    end
  end
  layers[#layers + 1] = nn.linear { name = "head", units = task.outputs }
  layers[#layers + 1] = task.outputs == 1 and to_label_scale(data) or nil
  return ml.model(layers)
end

---@param model moonlet.Model
---@param given table the command line
---@param optimizer? any
function networks.compile(model, given, optimizer)
  local settings = networks.settings(given)
  settings.loss = model:outputs()[1]:size(-1) == 1 and "mse" or "cross_entropy"
  settings.optimizer = optimizer
  model:compile(settings)
end

return networks
