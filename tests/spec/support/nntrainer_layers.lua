-- Small NNTrainer models for specs: local layers = require "support.nntrainer_layers"
local files = require "support.nntrainer"
local ml = require "moonlet"
local support = require "support"

local layers = {}

local function lines(words)
  return words:gsub("%s+", "\n") .. "\n"
end

-- Each entry is "NAME TYPE KEY=VALUE...", and `model` and `optimizer` hold more such pairs.
-- `weights` lists tensors in NNTrainer's order and layout.
function layers.net(spec, weights)
  local text = {
    "[Model]\nbatch_size=4\n" .. lines(spec.model or ""),
    "[Optimizer]\n" .. lines(spec.optimizer or "type=sgd learning_rate=1"),
  }
  for _, entry in ipairs(spec) do
    local name, rest = entry:match "^(%S+)%s+(.*)"
    text[#text + 1] = ("[%s]\ntype=%s"):format(name, lines(rest))
  end
  local bytes = {}
  for position, weight in ipairs(weights or {}) do
    bytes[position] = files.floats(weight:reshape({ -1 }):totable())
  end
  return files.load(table.concat(text), weights and files.write(table.concat(bytes), "w.bin"))
end

-- A model of one layer, "TYPE KEY=VALUE...", for inputs like these tensors.
function layers.single(layer, inputs, weights)
  local spec, names = {}, {}
  for position, input in ipairs(inputs) do
    names[position] = "in" .. position
    spec[position] = ("in%d input input_shape=%s"):format(
      position,
      table.concat(input:shape(), ":")
    )
  end
  local links = "input_layers=" .. table.concat(names, ",")
  spec[#spec + 1], spec.model = ("layer %s %s"):format(layer, links), links
  return layers.net(spec, weights)
end

function layers.apply(layer, inputs, weights)
  return layers.single(layer, inputs, weights):predict(inputs)
end

-- Checks the outputs, and the gradients against differences.
function layers.check(layer, inputs, weights, expected)
  local model = layers.single(layer, inputs, weights)
  support.close(model:predict(inputs), expected, 1e-4)
  support.check_gradients(model, inputs, { probes = 4, tolerance = 3e-2 })
end

-- A tensor of normal random numbers for each shape.
function layers.random(...)
  local tensors = {}
  for position, shape in ipairs { ... } do
    tensors[position] = ml.randn(shape)
  end
  return tensors
end

-- The first `count` floats of the model's .bin file.
function layers.saved(model, count)
  local floats = { string.unpack("<" .. ("f"):rep(count), (files.saved(model))) }
  floats[#floats] = nil
  return floats
end

return layers
