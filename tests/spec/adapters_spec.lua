local json = require "moonlet.json"
local ml = require "moonlet"
local support = require "support"
local tiny = require "support.language_models"

local fails = support.fails

local IDS = { 5, 104, 257, 33, 9, 200, 71 }
local LLAMA = tiny.folder "llama"

local function adapted(path, size, options)
  local lm = ml.lm.load(path):lora(options or { rank = 2, alpha = 3 })
  local weights = require("moonlet.lm.train").adapter_weights(lm:model())
  for name, weight in pairs(weights) do
    weights[name] = ml.randn(weight:shape()) * (size or 0.1)
  end
  lm:model():set_weights(weights)
  return lm
end

local function saved(lm, name)
  local path = support.folder() .. "/" .. name
  lm:save_adapter(path)
  return path
end

local function distance(a, b)
  return (a:logits(IDS) - b:logits(IDS)):abs():max():item()
end

local function dtypes_of(path)
  local dtypes = {}
  for name, tensor in pairs(ml.read(path)) do
    dtypes[name:match "([^.]*)%.weight$" or name] = tensor:dtype()
  end
  return dtypes
end

describe("quantize", function()
  it("writes a model that is refused once a byte of its weights has changed", function()
    local path = tiny.gguf(LLAMA, "q4_0")
    local bytes = support.read_file(path)
    local at = #bytes - 100
    support.write_file(
      path,
      bytes:sub(1, at - 1) .. string.char(255 - bytes:byte(at)) .. bytes:sub(at + 1)
    )
    fails(path .. ": it is damaged", ml.lm.load, path)
  end)

  for _, architecture in ipairs { "qwen3_moe", table.unpack(tiny.TRAINABLE) } do
    it("keeps the logits and the chat format of " .. architecture, function()
      local folder = tiny.folder(architecture)
      local from, to = ml.lm.load(folder), ml.lm.load(tiny.gguf(folder, "f32"))
      assert.is_true(distance(from, to) < 1e-4)
      assert.equal(from.tokenizer.template, to.tokenizer.template)
      assert.same(from:encode "hello w<|im_end|>", to:encode "hello w<|im_end|>")
      local chats = tiny.chats { { "hi", "hello" } }
      support.same({ from:dataset(chats):get(1) }, { to:dataset(chats):get(1) })
    end)
  end

  for _, scaling in ipairs {
    { rope_type = "linear", factor = 2 },
    { rope_type = "yarn", factor = 4, original_max_position_embeddings = 24 },
    {
      rope_type = "llama3",
      factor = 8,
      low_freq_factor = 1,
      high_freq_factor = 4,
      original_max_position_embeddings = 24,
    },
  } do
    it("keeps the rotary scaling " .. scaling.rope_type, function()
      local folder = tiny.folder("llama", { rope_scaling = scaling })
      local twice = tiny.gguf(tiny.gguf(folder, "f32"), "f32")
      assert.is_true(distance(ml.lm.load(folder), ml.lm.load(twice)) < 1e-4)
    end)
  end

  it("refuses to leave out a tokenizer that it cannot read", function()
    local folder = tiny.folder "llama"
    support.write_file(folder .. "/tokenizer.json", '{"model": {"type": "WordPiece"}}')
    fails("WordPiece", tiny.gguf, folder, "q4_0")
  end)

  it("names a tensor with a NaN, or with a value that its type cannot hold", function()
    local folder = tiny.folder "llama"
    local path, name = folder .. "/model.safetensors", "model.layers.1.mlp.up_proj.weight"
    local tensors = ml.read(path)
    for dtype, value in pairs { f32 = 0 / 0, f16 = 1e6, q4_0 = 0 / 0 } do
      tensors[name][3][2] = value
      ml.write(path, tensors)
      support.fails(dtype == "q4_0" and "blk.1.ffn_up.weight" or name, tiny.gguf, folder, dtype)
    end
  end)

  it("chooses wider types as llama.cpp does", function()
    local out = support.folder() .. "/q.gguf"
    local folder = tiny.folder("qwen2", { hidden_size = 256, num_hidden_layers = 1 })
    assert.matches("q4_k in 7", (support.run { "quantize", folder, out, "--type", "q4_k" }))
    local d = dtypes_of(out)
    assert.same(
      { "q4_k", "q6_k", "q4_k", "q5_0", "f32" },
      { d.token_embd, d.output, d.attn_q, d.ffn_down, d.attn_norm }
    )
    d = dtypes_of(tiny.gguf(tiny.folder("llama", { intermediate_size = 40 }), "q4_0"))
    assert.same({ "q8_0", "q4_0", "f16" }, { d.token_embd, d.ffn_up, d.ffn_down })
  end)
end)

describe("an adapter", function()
  for _, architecture in ipairs { "llama", "qwen3", "gpt2" } do
    it("gives the same logits between every kind of base and file: " .. architecture, function()
      local folder = tiny.folder(architecture)
      local bases = { folder, tiny.gguf(folder, "f32") }
      for _, from in ipairs(bases) do
        local lm = adapted(from)
        assert.is_true(distance(lm, ml.lm.load(from)) > 0.1)
        for _, path in ipairs { saved(lm, "adapter.gguf"), saved(lm, "peft/folder") } do
          for _, to in ipairs(bases) do
            assert.is_true(distance(lm, ml.lm.load(to):load_adapter(path)) < 1e-4)
          end
        end
      end
    end)
  end

  -- A round trip would not notice if both ways left the rows alone.
  it("has the rows of q and k in the order that GGUF has for each architecture", function()
    for architecture, interleaved in pairs { llama = true, qwen2 = false, qwen3 = false } do
      local lm = adapted(tiny.folder(architecture))
      local ours, stored = lm:model():weights(), ml.read(saved(lm, "adapter.gguf"))
      for part, heads in pairs { q = 4, k = 2, v = 2 } do
        local rows = ours[("model.layers.0.self_attn.%s_proj.lora_B.weight"):format(part)]
        if interleaved and part ~= "v" then
          rows = rows:reshape({ heads, 2, -1, 2 }):transpose(2, 3):reshape { -1, 2 }
        end
        support.close(stored[("blk.0.attn_%s.weight.lora_b"):format(part)], rows, 1e-3)
      end
    end
  end)

  for _, architecture in ipairs(tiny.TRAINABLE) do
    it("has the gradients that finite differences give, K and V too: " .. architecture, function()
      local lm = adapted(tiny.folder(architecture)):compile { optimizer = ml.optim.sgd() }
      local x, y = { { table.unpack(IDS, 1, 6) } }, { { table.unpack(IDS, 2) } }
      local weights, _, gradients = lm:model():weights(), lm:gradients(x, y)
      for name in pairs(require("moonlet.lm.train").adapter_weights(lm:model())) do
        local slope, STEP = (gradients[name] ^ 2):sum():sqrt():item(), 0.01
        local function loss_at(step)
          lm:model():set_weights { [name] = weights[name] + gradients[name] * (step / slope) }
          return (lm:gradients(x, y))
        end
        local measured = (loss_at(STEP) - loss_at(-STEP)) / (2 * STEP)
        loss_at(0)
        assert(
          math.abs(measured - slope) < 0.02 * slope,
          ("%s: %g, not %g"):format(name, slope, measured)
        )
      end
    end)
  end

  it("is not left half attached when building it fails", function()
    local lm, model = ml.lm.load(LLAMA), ml.model
    finally(function()
      ml.model = model
    end)
    function ml.model()
      error "out of memory"
    end
    fails("out of memory", lm.lora, lm)
    ml.model = model
    assert.is_true(distance(lm:lora(), ml.lm.load(LLAMA)) < 1e-4)
  end)

  it("keeps scales that differ by layer", function()
    local path = saved(adapted(LLAMA), "peft")
    local config = json.read(path .. "/adapter_config.json")
    config.alpha_pattern, config.use_rslora = { v_proj = 9 }, true
    support.write_file(path .. "/adapter_config.json", json.encode(config))
    local lm = ml.lm.load(LLAMA):load_adapter(path)
    assert.equal(9 / math.sqrt(2), lm.parts.adapters["model.layers.1.self_attn.v_proj"].scale)
    assert.is_true(distance(lm, ml.lm.load(LLAMA):load_adapter(saved(lm, "a.gguf"))) < 1e-4)
    config.use_dora = true
    support.write_file(path .. "/adapter_config.json", json.encode(config))
    fails("use_dora is not supported", lm.load_adapter, lm, path)
  end)

  it("is refused by another base, which stays as it was", function()
    for _, name in ipairs { "adapter.gguf", "peft" } do
      local path = saved(adapted(LLAMA), name)
      for text, changes in pairs {
        ["it is for another model"] = { intermediate_size = 32 },
        ["no linear layer of this model"] = { num_hidden_layers = 1 },
        ["trained on another model"] = { seed = 2 },
      } do
        local lm = adapted(tiny.folder("llama", changes))
        local before = lm:logits(IDS)
        fails(text, lm.load_adapter, lm, path)
        support.same(lm:logits(IDS), before)
      end
      ml.lm.load(tiny.folder("llama", { seed = 2 })):load_adapter(path, { any_base = true })
      ml.lm.load(tiny.gguf(LLAMA, "q4_0")):load_adapter(path)
    end
    local qwen = ml.lm.load(tiny.folder "qwen2")
    fails("it is for a llama model", qwen.load_adapter, qwen, saved(adapted(LLAMA), "a.gguf"))
  end)

  it("never replaces a model", function()
    local lm, other = adapted(LLAMA), tiny.gguf(LLAMA, "q8_0")
    fails("will not be replaced", lm.save_adapter, lm, other)
    fails("is the model itself", lm.save_adapter, lm, LLAMA .. "/")
    fails("not a LoRA adapter", lm.load_adapter, lm, other)
    lm = ml.lm.load(other)
    fails("has no adapter", lm.merge, lm, other .. ".gguf")
  end)
end)

describe("merging", function()
  for _, architecture in ipairs { "llama", "gpt2" } do
    it("adds the adapter to a folder of " .. architecture, function()
      local lm, out = adapted(tiny.folder(architecture)), support.folder() .. "/merged.gguf"
      assert.same({}, lm:merge(out, { quiet = true }))
      assert.is_true(distance(lm, ml.lm.load(out)) < 1e-4)
    end)
  end

  it("keeps a small change by default, and reports what 4 bits lose", function()
    local lm, out = ml.lm.load(tiny.gguf(LLAMA, "q4_0")), support.folder() .. "/merged.gguf"
    lm:lora({ targets = { "q_proj", "down_proj" } })
      :compile { optimizer = ml.optim.adam { lr = 1e-3 } }
    local data = lm:dataset(tiny.chats { { "hi", "good morning" } })
    local start = lm:evaluate(data).loss
    lm:fit(data, { epochs = 3, quiet = true })
    local wide = lm:merge(out, { quiet = true })
    local gain, dtypes = start - wide.before, dtypes_of(out)
    assert.same({ "f16", "q4_0" }, { dtypes.attn_q, dtypes.attn_k })
    assert.is_true(math.abs(wide.after - wide.before) < 0.1 * gain)
    local narrow = lm:merge(out, { type = "q4_0", data = data, quiet = true })
    assert.is_true(narrow.after - narrow.before > 0.5 * gain)
  end)
end)
