-- Small jobs that together tour the product, for the tests that disturb it in some way.
--
--   jobs.names                            all of them
--   jobs.run(name [, attempt, meddle])    gives what the job made, as a string
--
-- A job makes its calls through `attempt(fn, ...)`, which may repeat one that fails, and each of
-- its callbacks starts with `meddle()`. A job gives the same string every time.
local media = require "support.media"
local ml = require "moonlet"
local system = require "support.system"
local tiny = require "support.language_models"
local tokenizers = require "support.tokenizers"

local nn = ml.nn
local job, try, meddle = {}, nil, nil

local FILES = system.folder()
for _, class in ipairs { "/cats", "/Ibis" } do
  assert(require("lfs").mkdir(FILES .. class))
end
for name, contents in pairs {
  ["cats/a.png"] = media.png({ { 0, 50 }, { 100, 250 } }, 1),
  ["Ibis/b.jpg"] = media.jpeg(6),
  ["cats/c.wav"] = media.wav(440, 0.05, 8000, 1),
  ["Ibis/d.AIFF"] = media.wav(880, 0.05, 16000, 2),
  ["table.csv"] = "size,Kind,class\n" .. ("1.5,Iron,a\n-2.25e1,étain,B\n,iron,c\n"):rep(3),
  ["arrays.npz"] = media.zip({ ["a.npy"] = media.npy("<f4", "1,", ("<f"):pack(1.5)) }, true),
  ["array.npy"] = media.npy("<f4", "2, 1", ("<ff"):pack(1.5, 2)),
  ["net.ini"] = "[MODEL]\nLOSS=CROSS\nBATCH_SIZE=2\n[OPTIMIZER]\nTYPE=ADAM\nEPSILON=0.25\n"
    .. "[fc]\nTYPE=FULLY_CONNECTED\nINPUT_SHAPE=1:1:4\nUNIT=3\nACTIVATION=SIGMOID\n",
  ["records.dat"] = (ml.arange(60.0) / 60):tobytes(),
} do
  system.write_file(FILES .. "/" .. name, contents)
end
local LANGUAGE_MODEL = tiny.folder("llama", { num_hidden_layers = 1, intermediate_size = 32 })
local GGUF = tiny.gguf(LANGUAGE_MODEL, "q4_0")
local MIXTURE = tiny.folder("qwen3_moe", { num_hidden_layers = 1, num_experts = 2 })
local SENTENCEPIECE = tokenizers.sentencepiece()
local CHATS = tiny.chats { { "hi", "hello" } }
local TEMPLATE = "{% for m in messages %}{{ m.role | upper }} {{ 0.5 }} {{ m.role | title }} "
  .. "{{ 'TITLE'.lower() }} {{ m.content }}<|im_end|>{% endfor %}"

local function samples()
  return ml.rand { 4, 4 }, ml.tensor({ 0, 1, 2, 1 }, "i32")
end

local function classifier(settings)
  local model = try(function()
    return ml.model { input = { 4 }, nn.linear { name = "head", units = 3 } }
  end)
  settings = settings or {}
  settings.loss, settings.batch = settings.loss or "cross_entropy", 4
  settings.optimizer = settings.optimizer or try(ml.optim.adam, { lr = 0.01 })
  return try(model.compile, model, settings)
end

-- Compiles a model for random inputs of that shape, and gives the losses of two steps.
local function two_steps(describe, shape, settings)
  local model, x = try(describe), try(ml.rand, shape)
  local y = try(ml.rand, try(model.predict, model, x):shape())
  settings.loss, settings.batch, settings.optimizer = "mse", shape[1], try(ml.optim.adam)
  try(model.compile, model, settings)
  return try(model.step, model, x, y), try(model.step, model, x, y)
end

function job.tensors()
  local x = try(ml.randn, { 2, 32 })
  local y = try(function()
    return ml.concat({ x:transpose(1, 2):matmul(x)[1], x:to("int8"):to("f32"):sum(1) }, 1)
  end)
  return try(y.topk, y, 2), try(tostring, y), try(ml.linear, x, try(x.to, x, "q4_0"))
end

function job.training()
  local model, x, y = classifier { clip_norm = 0.5, accumulate = 2 }, try(samples)
  local loss, gradients = try(model.gradients, model, x, y)
  try(model.apply, model, gradients)
  try(model.step, model, x, y)
  try(model.flush, model)
  try(model.profile, model, x, y, { repeats = 1 })
  local twin = try(model.clone, model)
  try(twin.quantize, twin, "int8")
  return loss, try(model.weights, model), try(twin.predict, twin, x)
end

function job.convolution()
  return two_steps(function()
    local layers = { nn.conv2d { filters = 2, kernel = 3 }, nn.batch_norm(), nn.relu() }
    return ml.model { input = { 1, 6, 6 }, nn.max_pool2d(2), table.unpack(layers) }
  end, { 2, 1, 6, 6 }, {})
end

function job.sequences()
  return two_steps(function()
    local function attend(x)
      return ml.attention(x, x, x, { heads = 2 })
    end
    return ml.model { input = { -1, 4 }, nn.layer_norm(), attend, nn.dropout(0.5), nn.lstm(2) }
  end, { 2, 3, 4 }, { max_length = 4 })
end

-- Large enough to wake the pool of threads, and to swap.
function job.budget()
  return two_steps(function()
    return ml.model { input = { 128 }, nn.linear(256), nn.tanh(), nn.linear(128) }
  end, { 32, 128 }, { memory = "0.7MiB", swap = FILES })
end

function job.recomputation()
  return two_steps(function()
    local layers = { input = { 1, 8, 8 } }
    for position = 1, 6, 2 do
      layers[position], layers[position + 1] = nn.conv2d(4, 1), nn.batch_norm()
    end
    return ml.model(layers)
  end, { 16, 1, 8, 8 }, { memory = "80KiB", precision = "bf16" })
end

function job.callbacks()
  local function meddling(fn)
    return function(...)
      meddle()
      return fn(...)
    end
  end
  local scaled = nn.define {
    forward = meddling(function(self, x)
      return x * self:weight("gain", { 4 })
    end),
  }
  local function sample(i)
    return { i, 0, 1, 2 }, { 1, 0, 0, i }
  end
  local data = try(ml.data.generator, meddling(sample), 4)
  local rate = try(ml.schedule.warmup, { steps = 1, after = meddling(math.exp) })
  return try(function()
    local model = ml.model { input = { 4 }, scaled(), meddling(ml.tanh) }
    model:compile { loss = meddling(ml.sub), optimizer = ml.optim.sgd { lr = rate }, batch = 2 }
    model:fit(data, { quiet = true, validation = data, on_step = meddle, on_epoch = meddle })
    return model:predict(data)
  end)
end

function job.checkpoints()
  local model, folder, data = classifier(), system.folder(), try(ml.data.tensors, try(samples))
  local function fit(epochs)
    local options = { checkpoint = folder, keep_best = true, quiet = true, on_step = meddle }
    options.epochs = epochs
    return model:clone():fit(data, options)[epochs].loss
  end
  return try(fit, 1), try(fit, 2)
end

function job.saving()
  local model, folder, x, y = classifier(), system.folder(), try(samples)
  try(model.step, model, x, y)
  try(model.save, model, folder)
  local loaded = try(ml.load, folder)
  try(model.save_weights, model, folder .. "/weights.safetensors")
  try(loaded.load_weights, loaded, folder .. "/weights.safetensors")
  return try(loaded.step, loaded, x, y), system.read_file(folder .. "/model.json")
end

function job.tensor_files()
  local path, x, ids = system.folder() .. "/tensors.gguf", try(samples)
  local long = ("the header outgrows its first buffers "):rep(250)
  try(ml.write, path, { a = x, B = ids }, { rate = 0.5, names = { long, "B", long }, Z = true })
  return system.read_file(path), try(ml.read, path), try(ml.read, FILES .. "/arrays.npz")
end

function job.nntrainer()
  local files, folder = ml.nntrainer, system.folder()
  try(files.save_data, try(ml.data.tensors, try(samples)), folder .. "/a.dat", { classes = 3 })
  local model = try(files.load, FILES .. "/net.ini")
  local loss = try(model.evaluate, model, (try(files.data, model, folder .. "/a.dat"))).loss
  try(files.save_weights, model, folder .. "/a.bin")
  try(files.save_ini, model, folder .. "/a.ini")
  local loaded = try(files.load, folder .. "/a.ini", folder .. "/a.bin")
  return loss, try(loaded.weights, loaded), system.read_file(folder .. "/a.ini")
end

function job.tables()
  local data = try(ml.data.csv, FILES .. "/table.csv", { label = "class", empty = "mean" })
  local train = try(data.split, try(data.normalize, data), 0.5)
  local arrays = try(ml.data.npy, FILES .. "/array.npy")
  return try(data.schema, data), try(train.get, train, 1), try(arrays.get, arrays, 1)
end

function job.media()
  local images = try(ml.data.images, FILES, { size = 2 })
  local sounds = try(ml.data.audio, FILES, { seconds = 0.04, mels = 2 })
  images = try(images.augment, images, { flip = true })
  local image = try(ml.image, (try(images.get, images, 2)))
  return try(image.png, image), try(images.classes, images), #sounds, try(sounds.get, sounds, 1)
end

-- A thread reads ahead.
function job.streaming()
  local model = classifier { loss = "mse" }
  local data = try(ml.data.raw, FILES .. "/records.dat", { input = 4, memory = 1 })
  return try(model.predict, model, data)
end

function job.reports()
  local model, data = classifier(), try(ml.data.tensors, try(samples))
  local plan, confusion = try(model.plan, model), try(model.confusion, model, data)
  local plot = try(ml.plot, { a = { 0.5, 0.25 }, B = { 1.5, 1 } })
  local history = try(function()
    return model:clone():fit(data, { quiet = true })
  end)
  history[1].seconds, history[1].Zeta, history[1].note = 0.5, 1.5, "-1,5"
  local pictures = { plan:svg(), confusion:svg(), plot:svg(), try(model.svg, model) }
  return pictures, history:csv(), history:jsonl(), try(ml.planner.place, { { 1, 2, 64 } })
end

function job.tokenizers()
  local results = {}
  for position, path in ipairs { SENTENCEPIECE, LANGUAGE_MODEL, GGUF } do
    local tokenizer = try(require("moonlet.lm.tokenizer").load, path)
    local ids = try(tokenizer.encode, tokenizer, "hello 12 hi é</s>")
    results[position] = { ids, try(tokenizer.decode, tokenizer, ids) }
  end
  return results
end

function job.generation()
  local lm = try(ml.lm.load, GGUF)
  local options = { max_tokens = 2, temperature = 0, on_token = meddle, template = TEMPLATE }
  local messages = { { role = "assistant", content = "hi" } }
  local rendered = require("moonlet.lm.template").compile(TEMPLATE) { messages = messages }
  return rendered, try(lm.generate, lm, messages, options)
end

function job.experts()
  local lm = try(ml.lm.load, MIXTURE, { memory = "1MiB" })
  return try(lm.logits, lm, { 1, 2 })
end

function job.merging()
  local lm, folder = try(ml.lm.load, GGUF), system.folder()
  try(lm.lora, lm, { rank = 1, targets = { "v_proj", "up_proj" } })
  try(lm.save_adapter, lm, folder .. "/peft")
  try(lm.merge, lm, folder .. "/merged.gguf", { quiet = true })
  return system.read_file(folder .. "/peft/adapter_config.json"), ml.read(folder .. "/merged.gguf")
end

function job.finetuning()
  local lm, folder = try(ml.lm.load, LANGUAGE_MODEL), system.folder()
  try(lm.lora, lm, { rank = 2, alpha = 0.5, targets = "q_proj" })
  try(lm.compile, lm, { optimizer = try(ml.optim.adamw), context = 32 })
  local loss = try(lm.evaluate, lm, try(lm.dataset, lm, CHATS)).loss
  try(lm.step, lm, { { 1, 2 } }, { { 2, 3 } })
  try(lm.save_adapter, lm, folder .. "/adapter.gguf")
  try(lm.load_adapter, lm, folder .. "/adapter.gguf")
  return loss, system.read_file(folder .. "/adapter.gguf")
end

local function bytes_of(value)
  if ml.type(value) == "tensor" then
    return value:tobytes()
  elseif type(value) ~= "table" then
    return type(value) == "number" and ("d"):pack(value) or tostring(value)
  end
  local parts = {}
  for key, item in pairs(value) do
    parts[#parts + 1] = (bytes_of(key) .. bytes_of(item)):gsub("[^ -~]", function(byte)
      return ("%02x"):format(byte:byte())
    end)
  end
  require("moonlet.core").in_c_locale(table.sort)(parts)
  return table.concat(parts, "\n")
end

local jobs = { names = require("moonlet.text").sorted_keys(job) }

function jobs.run(name, attempt, on_callback)
  local function seeded(fn, ...)
    ml.seed(1)
    return fn(...)
  end
  function try(...)
    return (attempt or seeded)(seeded, ...)
  end
  meddle = on_callback or function() end
  return bytes_of { job[name]() }
end

return jobs
