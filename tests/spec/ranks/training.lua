-- training.lua FOLDER BASE CHATS: trains in many ways, knowing nothing of ranks, and writes what
-- each way ends with to a file for this rank.
local ml = require "moonlet"
local nn = ml.nn

local folder, base, chats = ...
local found, ways = {}, {}

local function sgd()
  return ml.optim.sgd { lr = 0.05, momentum = 0.9, weight_decay = 0.01 }
end

local function convolutional(settings)
  local x = ml.input { 2, 6, 6 }
  local function block(y)
    return nn.batch_norm()(nn.conv2d { filters = 4, kernel = 3, padding = 1 }(y))
  end
  local y = block(nn.random_flip()(x)):relu()
  y = nn.flatten()((block(y) + block(y)):relu())
  y = nn.dropout { rate = 0.2 }(nn.batch_norm { unbiased = false }(nn.linear { units = 8 }(y)))
  settings.loss, settings.optimizer = "cross_entropy", sgd()
  return ml.model({ inputs = x, outputs = nn.linear { units = 3 }(y:tanh()) }):compile(settings)
end

local function images(count)
  return ml.randn { count, 2, 6, 6 } + 0.5, ml.randint(3, { count })
end

function ways.fit(note)
  local model = convolutional { batch = 8, clip_norm = 1 }
  local data = ml.data.tensors(images(17)):augment { noise = 0.1 }
  local test = ml.data.tensors(images(23))
  local history = model:fit(data, { epochs = 2, validation = test, keep_best = true })
  note(history[2].loss, history[2].val_loss, history[2].val_accuracy)
  local metrics = model:evaluate(test, { confusion = true, top_k = 2 })
  note(metrics.loss, metrics.top_k, metrics.confusion)
  return model
end

function ways.uneven_steps(note)
  local model = convolutional { batch = 7, accumulate = 2, precision = "f16" }
  for _, count in ipairs { 7, 5, 1, 4, 6 } do
    local x, y = images(count)
    y[count] = count == 4 and -100 or y[count]
    note(model:step(x, y, { weights = ml.rand { count } }))
  end
  return model:flush()
end

function ways.fewer_samples_than_ranks(note)
  local model =
    ml.model { input = { 2, 6, 6 }, nn.batch_norm(), nn.flatten(), nn.linear { units = 3 } }
  model:compile { loss = "cross_entropy", optimizer = sgd(), batch = 2 }
  note(model:step(images(2)), model:step(images(1)), model:step(images(2)))
  return model
end

function ways.gradients(note)
  local model = convolutional { batch = 6 }
  for _ = 1, 2 do
    local loss, gradients = model:gradients(images(6))
    note(loss)
    model:apply(gradients)
  end
  return model
end

local function two_heads(settings)
  local x = ml.input { 5 }
  local y = nn.linear { units = 301, activation = "tanh" }(x)
  y = nn.linear { units = 1001, activation = "tanh" }(y) -- too large for one message
  local outputs = { nn.linear { units = 3 }(y), nn.linear { units = 2 }(y) }
  settings.optimizer, settings.batch = sgd(), 5
  settings.loss = {
    "cross_entropy",
    function(output, label)
      return (output - label):abs():mean() * 0.5 + output:square():mean() / 10
    end,
  }
  local model = ml.model({ inputs = x, outputs = outputs }):compile(settings)
  return model,
    model:step(ml.randn { 5, 5 }, { ml.tensor({ -100, -100, 2, 0, 1 }, "i32"), ml.randn { 5, 2 } })
end

function ways.two_losses(note)
  local model, loss = two_heads {}
  note(loss)
  return model
end

function ways.two_losses_under_a_budget()
  return (two_heads { memory = "64MiB" })
end

local function least_memory(build)
  ml.seed(5)
  local least = select(2, pcall(build, { memory = 1 })):match "smallest that can is ([^:]+)"
  ml.seed(5)
  return build { memory = least }
end

function ways.micro_batches(note)
  local model = least_memory(function(settings)
    local layers = { input = { 200, 4 } }
    for i = 1, 8, 2 do
      layers[i] = nn.linear { units = 16, activation = "gelu" }
      layers[i + 1] = nn.dropout { rate = 0.1 }
    end
    settings.loss, settings.optimizer, settings.batch = "mse", sgd(), 11
    return ml.model(layers):compile(settings)
  end)
  assert(model:plan().micro_batch < model:plan().share)
  for _, count in ipairs { 11, 4 } do
    note(model:step(ml.randn { count, 200, 4 }, ml.randn { count, 200, 16 }))
  end
  return model
end

function ways.recomputation(note)
  local model = least_memory(function(settings)
    settings.batch = 64
    return convolutional(settings)
  end)
  assert(model:plan().recomputed > 0)
  note(model:step(images(64)), model:step(images(4)))
  return model
end

function ways.centroids(note)
  local model = ml.model {
    input = { 2, 6, 6 },
    nn.batch_norm(),
    nn.flatten(),
    nn.centroid_knn { classes = 3 },
  }
  model:compile { loss = "cross_entropy", optimizer = sgd(), batch = 9 }
  for _, count in ipairs { 9, 2, 1, 7 } do
    model:step(images(count))
  end
  note(model:evaluate(ml.data.tensors(images(7))).loss)
  return model
end

function ways.added_terms(note)
  local penalized = nn.define {
    name = "penalized",
    forward = function(self, x)
      local w = self:weight("weight", { 3, 4 })
      local y = ml.linear(x, w)
      self:add_loss(y:square())
      self:add_loss(y:abs():mean() + w:square():sum())
      return y
    end,
  }
  local model = ml.model { input = { 4 }, penalized() }
  model:compile { loss = "cross_entropy", optimizer = sgd(), batch = 7 }
  local data = ml.data.tensors(ml.randn { 16, 4 }, ml.randint(3, { 16 }))
  local record = model:fit(data, { validation = data, quiet = true })[1]
  note(record.loss, record.val_loss)
  return model
end

function ways.generator()
  local model = convolutional { batch = 4 }
  local data = ml.data.generator(function(i)
    return ml.randn { 2, 6, 6 }, i % 3
  end, 8)
  model:fit(data, { validation = data, quiet = true })
  return model
end

function ways.images_on_disk()
  local model = ml.model { input = { 3, 8, 8 }, nn.flatten(), nn.linear { units = 2 } }
  model:compile { loss = "cross_entropy", optimizer = sgd(), batch = 4 }
  model:fit(ml.data.images(folder .. "/photos", { size = 8, memory = 1 }), { quiet = true })
  return model
end

function ways.lora(note)
  local lm = ml.lm.load(base):lora { rank = 4 }
  lm:compile { optimizer = sgd(), batch = 3 }
  note(lm:fit(lm:dataset(chats), { epochs = 2, quiet = true })[2].loss)
  note(lm:evaluate(lm:dataset(chats)).loss)
  for _, weight in pairs(require("moonlet.lm.train").adapter_weights(lm:model())) do
    found["lora/floats"] = (found["lora/floats"] or ml.zeros {}) + weight:nbytes() // 4
  end
  local ranks = ml.info().ranks
  assert(lm:model():plan().sent == 8 * found["lora/floats"]:item() * (ranks - 1) // ranks)
  return {
    weights = function()
      return require("moonlet.lm.train").adapter_weights(lm:model())
    end,
  }
end

local names = {}
for name in pairs(ways) do
  names[#names + 1] = name
end
table.sort(names)
for _, name in ipairs(names) do
  local noted = 0
  ml.seed(#name)
  local model = ways[name](function(...)
    for _, value in ipairs { ... } do
      noted = noted + 1
      found[name .. "/" .. noted] = type(value) == "number" and ml.tensor { value } or value
    end
  end)
  for key, weight in pairs(model:weights()) do
    found[name .. "/" .. key] = weight
  end
end
print "trained"
ml.write(("%s/%d-of-%d.safetensors"):format(folder, ml.info().rank, ml.info().ranks), found)
