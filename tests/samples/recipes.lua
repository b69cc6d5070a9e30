-- How each sample is made, and what is asked of it. The inputs are exact, so that they are the same
-- on any CPU. `make(path, folder)` writes one; `use(path, folder)` gives numbers that depend on all
-- of it.
local ml = require "moonlet"

local nn = ml.nn

local X = ml.tensor { { 1, 0.5 }, { -2, 1 }, { 0.25, -1 }, { 3, 2 }, { -1, -1 }, { 0, 4 } }
local Y = ml.tensor({ 0, 1, 1, 0, 1, 0 }, "i32")
local WIDE = (ml.arange(32):to "f32" / 32):reshape { 1, 32 }
local IDS = ml.tensor({ { 1, 2, 3, 4, 5 }, { 5, 3, 1, 7, 6 }, { 2, 2, 4, 4, 6 } }, "i32")
local TEXTS = ml.data.tensors(IDS:slice(2, 1, 4), IDS:slice(2, 2, 5))

local function network()
  local model = ml.model {
    input = { 2 },
    nn.linear { units = 2, bias = false },
    nn.batch_norm {},
    nn.dropout { rate = 0.25 },
  }
  local optimizer = ml.optim.adam { lr = ml.schedule.cosine { lr = 0.1, steps = 20 } }
  return model:compile { loss = "cross_entropy", optimizer = optimizer, batch = 3, accumulate = 2 }
end

local function adapted(folder)
  local lm = ml.lm.load(folder .. "/base.gguf"):lora { rank = 1, targets = { "v_proj" } }
  return lm:compile { optimizer = ml.optim.adamw { lr = 0.05 }, context = 4 }
end

-- Gives the steps and losses of two epochs, and the first step that this call took.
local function fit(trainee, data, path, last_step)
  local results = {}
  local function on_step(event)
    results.first = results.first or event.step
    return event.step == last_step and "stop"
  end
  local options =
    { epochs = 2, checkpoint = path, keep_best = true, quiet = true, on_step = on_step }
  for epoch, record in ipairs(trainee:fit(data, options)) do
    results["loss" .. epoch] = record.loss
  end
  return results
end

local function adapter(name)
  return {
    name = name,
    make = function(path, folder)
      local lm = adapted(folder)
      fit(lm, TEXTS)
      lm:save_adapter(path)
    end,
    use = function(path, folder)
      return ml.lm.load(folder .. "/base.gguf"):load_adapter(path):logits({ 1, 2, 3 })[3]:totable()
    end,
  }
end

return {
  {
    name = "model",
    make = function(path)
      local rows = os.tmpname()
      local file <close> = assert(io.open(rows, "w"))
      file:write("a,b,kind\n1,2,fig\n3,1,pear\n0,5,fig\n"):flush()
      local model = network()
      model:fit(ml.data.csv(rows, { label = "kind" }):normalize(), { quiet = true })
      os.remove(rows)
      model:step(X:slice(1, 1, 3), Y:slice(1, 1, 3)) -- leaves a gradient gathered
      model:save(path)
    end,
    use = function(path)
      local model = ml.load(path)
      local loss = model:step(X:slice(1, 4, 6), Y:slice(1, 4, 6))
      return {
        loss = loss,
        after = model:predict(X, { normalized = true }):totable(),
        classes = model:classes(),
        mean = model:schema().mean,
      }
    end,
  },
  {
    name = "quantized",
    make = function(path)
      local model = ml.model {
        input = { 32 },
        nn.linear { name = "a", units = 2 },
        nn.linear { name = "b", units = 2 },
      }
      model:quantize("q4_0", "^a"):quantize("int8", "^b"):save(path)
    end,
    use = function(path)
      return ml.load(path):predict(WIDE):totable()
    end,
  },
  {
    name = "weights.safetensors",
    make = function(path)
      network():save_weights(path)
    end,
    use = function(path)
      return network():load_weights(path):predict(X):totable()
    end,
  },
  {
    name = "tensors.safetensors",
    make = function(path)
      ml.write(path, { half = X:to "f16", ids = Y, packed = WIDE:to "q8_0" })
    end,
    use = function(path)
      local tensors = ml.read(path)
      local sum = tensors.packed:to("f32"):sum():item()
      return { tensors.half:totable(), tensors.ids:totable(), sum }
    end,
  },
  {
    name = "checkpoint",
    make = function(path)
      fit(network(), ml.data.tensors(X, Y), path, 3)
    end,
    use = function(path)
      return fit(network(), ml.data.tensors(X, Y), path)
    end,
  },
  {
    name = "lm-checkpoint",
    make = function(path, folder)
      fit(adapted(folder), TEXTS, path, 4)
    end,
    use = function(path, folder)
      return fit(adapted(folder), TEXTS, path)
    end,
  },
  adapter "adapter.gguf",
  adapter "adapter",
}
