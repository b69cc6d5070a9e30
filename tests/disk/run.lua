-- One life of a training run: run.lua NAME INPUTS FOLDER [ "time" MICROSECONDS | "call" NUMBER ]
-- It is killed then. If it ends, it writes all of its state under FOLDER, and prints how many
-- microseconds it trained for.
package.cpath = (os.getenv "MOONLET_BUILD" or "build") .. "/lua/?.so"
local disk = require "disk"
local ml = require "moonlet"

local nn = ml.nn
local name, inputs, folder, killer, moment = table.unpack(arg)

-- Each gives a model, its data and options for fit.
local runs = {}

local function pictures(count)
  return ml.data.tensors(ml.randn { count, 1, 6, 6 }, ml.randint(3, { count }))
end

function runs.convolution()
  local model = ml.model {
    input = { 1, 6, 6 },
    nn.conv2d { filters = 4, kernel = 3 },
    nn.batch_norm {},
    nn.relu(),
    nn.flatten(),
    nn.dropout { rate = 0.3 },
    nn.linear { units = 3 },
  }
  local lr = ml.schedule.warmup { steps = 3, after = ml.schedule.cosine { lr = 0.05, steps = 40 } }
  model:compile {
    loss = "cross_entropy",
    optimizer = ml.optim.adamw { lr = lr },
    batch = 4,
    accumulate = 3,
    clip_norm = 1,
  }
  local data = pictures(30):augment { flip = true, shift = 1, noise = 0.1 }
  return model, data, { epochs = 99, validation = pictures(8), patience = 3, keep_best = true }
end

function runs.recurrent()
  local model = ml.model { input = { 3, 2 }, nn.lstm { units = 4, stateful = true } }
  local function lr(updates)
    return 1 / (10 + updates)
  end
  model:compile { loss = "mse", optimizer = ml.optim.sgd { lr = lr, momentum = 0.9 }, batch = 2 }
  local function sample()
    return ml.randn { 3, 2 }, ml.randn { 4 }
  end
  return model,
    ml.data.generator(sample, 16),
    { epochs = 4, validation = ml.data.generator(sample, 2) }
end

function runs.budget()
  local layers = { input = { 128 } }
  for position = 1, 6 do
    layers[position] = nn.linear { units = 128, activation = "tanh" }
  end
  local model = ml.model(layers):compile {
    loss = "mse",
    optimizer = ml.optim.adam {},
    batch = 4,
    precision = "f16",
    memory = "700KiB",
    swap = inputs,
  }
  assert(model:plan().away > 0)
  return model, ml.data.tensors(ml.randn { 18, 128 }, ml.randn { 18, 128 }), { epochs = 3 }
end

local function adapted(path, limits, settings)
  local lm = ml.lm.load(path, limits):lora { rank = 2 }
  settings.optimizer, settings.context = ml.optim.adamw { lr = 0.01 }, 64
  local chats = inputs .. "/chats.jsonl"
  return lm:compile(settings), chats, { epochs = 3, validation = chats, keep_best = true }
end

function runs.lora()
  return adapted(inputs, {}, { accumulate = 2, clip_norm = 1 })
end

function runs.quantized_lora()
  return adapted(
    inputs .. "/model.gguf",
    { memory = "400KiB", swap = inputs },
    { batch = 2, precision = "f16" }
  )
end

ml.threads(2)
ml.seed(1)
local trainee, data, options = runs[name]()
options.checkpoint, options.checkpoint_every, options.quiet = folder .. "/checkpoint", 2, true

local started, history = ml.clock(), nil
if killer == "time" then
  disk.kill_after(tonumber(moment))
end
local _, _, problem = disk.watch(function()
  history = trainee:fit(data, options)
end, killer == "call" and tonumber(moment) or nil, "death")
assert(not problem, problem)
print(math.ceil((ml.clock() - started) * 1e6))

for _, record in ipairs(history) do
  record.seconds, record.is_best = 0, record.epoch == history.best
end
local model = ml.type(trainee) == "model" and trainee or trainee:model()
model:save(folder .. "/end")
history:jsonl(folder .. "/end/history.jsonl")
ml.write(folder .. "/end/next.safetensors", {
  random = ml.rand { 1 },
  carried = name == "recurrent" and model:predict(ml.zeros { 2, 3, 2 }) or nil,
})
