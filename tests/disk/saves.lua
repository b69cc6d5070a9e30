-- Each way to save. `save(path, version)` writes version 1 or 2; `read(path)` gives something that
-- tells the two apart, or fails; by default, the file's bytes.
-- `name` is that of the file or folder.
local ml = require "moonlet"
local support = require "support"
local tiny = require "support.language_models"

local function model_of(seed)
  ml.seed(seed)
  local model = ml.model { input = { 2 }, ml.nn.linear { units = 2 } }
  return model:compile { loss = "mse", optimizer = ml.optim.adam {}, batch = 2 }
end

local function weights_of(model)
  local values = {}
  for name, weight in pairs(model:weights()) do
    values[#values + 1] = name .. weight:tobytes()
  end
  table.sort(values)
  return table.concat(values)
end

local function fit(path, epochs, on_step)
  local model = model_of(1)
  local data = ml.data.tensors(ml.randn { 2, 2 }, ml.randn { 2, 2 })
  model:fit(data, { epochs = epochs, checkpoint = path, quiet = true, on_step = on_step })
  return weights_of(model)
end

local function resume(path)
  local first
  local weights = fit(path, 3, function(event)
    first = first or event.step
  end)
  assert(weights == fit(nil, 3), "it resumed to other weights")
  return first > 1 and first or error "No such file"
end

local BASE = tiny.folder("llama", { num_hidden_layers = 1 })
local reader, writers = ml.lm.load(BASE), {}
for version = 1, 2 do
  local lm = ml.lm.load(BASE):lora { rank = 1, alpha = version, targets = { "v_proj" } }
  local name = "model.layers.0.self_attn.v_proj.lora_B.weight"
  lm:model():set_weights { [name] = ml.randn { 16, 1 } }
  writers[version] = lm
end

local function save_adapter(path, version)
  writers[version]:save_adapter(path)
end

local function load_adapter(path)
  return reader:load_adapter(path):logits({ 1 }):tobytes()
end

local function write_tensors(path, version)
  ml.write(path, { a = { version }, b = { 2 * version } })
end

local INI = support.write_file(
  support.folder() .. "/net.ini",
  "[Model]\nloss = mse\n[out]\ntype = fully_connected\ninput_shape = 1:1:2\nunit = 1\n"
)

return {
  ["a checkpoint"] = { name = "runs/one", save = fit, read = resume },
  ["model:save"] = {
    name = "models/one",
    save = function(path, version)
      model_of(version):save(path)
    end,
    read = function(path)
      return weights_of(ml.load(path))
    end,
  },
  ["save_weights"] = {
    name = "weights.safetensors",
    save = function(path, version)
      model_of(version):save_weights(path)
    end,
  },
  ["ml.write"] = { name = "tensors.safetensors", save = write_tensors },
  ["ml.write, as GGUF"] = { name = "tensors.gguf", save = write_tensors },
  ["an adapter, as GGUF"] = { name = "adapter.gguf", save = save_adapter, read = load_adapter },
  ["an adapter, for PEFT"] = { name = "adapter", save = save_adapter, read = load_adapter },
  ["a merged model"] = {
    name = "merged.gguf",
    is_slow = true,
    save = function(path, version)
      writers[version]:merge(path, { quiet = true })
    end,
  },
  ["a picture"] = {
    name = "plot.svg",
    save = function(path, version)
      ml.plot({ 0, version }):svg(path)
    end,
  },
  ["NNTrainer's weights"] = {
    name = "net.bin",
    save = function(path, version)
      ml.seed(version)
      ml.nntrainer.save_weights(ml.nntrainer.load(INI), path)
    end,
  },
  ["NNTrainer's description"] = {
    name = "net.ini",
    save = function(path, version)
      ml.nntrainer.save_ini(ml.nntrainer.load(INI), path, version .. ".bin")
    end,
  },
  ["NNTrainer's data"] = {
    name = "train.dat",
    save = function(path, version)
      ml.nntrainer.save_data(ml.data.tensors(ml.full({ 2, 2 }, version), ml.ones { 2, 1 }), path)
    end,
  },
}
