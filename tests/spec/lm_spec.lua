local Stream = require "moonlet.lm.stream"
local budgets = require "support.budgets"
local ml = require "moonlet"
local sample = require "moonlet.lm.sample"
local support = require "support"
local tiny = require "support.language_models"
local tiny_lm = require "support.tiny_lm"
local nn = ml.nn

local function random_ids(count)
  return ml.randint(300, { count }):totable()
end

local function joined(first, second)
  return table.move(second, 1, #second, #first + 1, { table.unpack(first) })
end

local function check_greedy(lm, prompt, count)
  local made = lm:generate(prompt, { max_tokens = count })
  local logits = lm:logits(joined(prompt, made))
  assert.equal(count, #made)
  for position, id in ipairs(made) do
    local row = logits[#prompt + position - 1]
    support.close(row:at(id), row:max():item(), 1e-4)
  end
  return made
end

describe("a language model", function()
  for _, kind in ipairs { "llama", "qwen2", "qwen3", "qwen3_moe", "gpt2" } do
    it("generates from its cache what " .. kind .. "'s logits say", function()
      local lm, prompt = ml.lm.load((tiny_lm(kind))), random_ids(37)
      local made = check_greedy(lm, prompt, 6)
      check_greedy(lm, joined(joined(prompt, made), random_ids(3)), 4) -- goes on
      check_greedy(lm, joined({ table.unpack(prompt, 1, 20) }, random_ids(9)), 4) -- goes back
      check_greedy(lm, random_ids(530), 2) -- outgrows the cache, in two chunks
    end)
  end

  it("starts a prompt with one BOS, whether or not the text spells it", function()
    local folder, tokenizer = tiny_lm "llama", require("support.tokenizers").sentencepiece()
    for _, name in ipairs { "/tokenizer.json", "/tokenizer_config.json" } do
      assert(os.rename(tokenizer .. name, folder .. name))
    end
    local lm = ml.lm.load(folder)
    for _, text in ipairs { "hi", "<s>hi" } do
      support.same(lm:logits(text), lm:logits { 1, 264 })
    end
  end)

  it("keeps one copy of tied embeddings", function()
    local lm = ml.lm.load((tiny_lm "llama"))
    assert.is_nil(lm:model():weights()["lm_head.weight"])
    assert.same({ 5, 300 }, lm:logits(random_ids(5)):shape())
  end)

  it("stops at an end token, a given id, a callback and the end of its context", function()
    local prompt = random_ids(5)
    local made = ml.lm.load((tiny_lm "qwen2")):generate(prompt, { max_tokens = 4 })
    ml.seed(1)
    random_ids(5)
    local lm =
      ml.lm.load((tiny_lm("qwen2", { eos_token_id = made[3], max_position_embeddings = 12 })))
    assert.same({ made[1], made[2] }, lm:generate(prompt))
    assert.same({ made[1] }, lm:generate(prompt, { stop = { made[2] } }))
    assert.equal(8, #lm:generate(prompt, { stop = false }))
    assert.same(
      { made[1] },
      lm:generate(prompt, {
        on_token = function()
          return "stop"
        end,
      })
    )
    support.fails("context holds 12", lm.generate, lm, random_ids(13))
    support.fails("item 2 is 300", lm.logits, lm, { 1, 300 })
    support.fails("no tokenizer", lm.generate, lm, "Hello")
  end)

  it("gives the perplexity of its logits, window by window", function()
    local lm, ids, total = ml.lm.load((tiny_lm "llama")), random_ids(40), 0
    for first = 1, 21, 20 do
      local window = { table.unpack(ids, first, first + 19) }
      local labels = ml.tensor(window, "i32"):slice(1, 12, 20)
      total = total + ml.cross_entropy(lm:logits(window):slice(1, 11, 19), labels):item() / 2
    end
    support.close(math.log(lm:perplexity(ids, { context = 20, skip = 10 })), total)
  end)

  it("refuses what it would compute wrongly, by name", function()
    local function refused(words, kind, changes, edit)
      local folder, tensors = tiny_lm(kind, changes)
      if edit then
        edit(tensors)
        ml.write(folder .. "/model.safetensors", tensors)
      end
      support.fails(words, ml.lm.load, folder)
    end
    refused("architecture 'mamba' is not supported", "mamba")
    refused("hidden_act = gelu", "llama", { hidden_act = "gelu" })
    refused("use_sliding_window", "qwen2", { use_sliding_window = true })
    refused("scaling 'longrope'", "llama", { rope_scaling = { type = "longrope" } })
    refused("no tensor 'model.norm.weight'", "llama", nil, function(tensors)
      tensors["model.norm.weight"] = nil
    end)
    refused("'model.extra.weight' is no part", "llama", nil, function(tensors)
      tensors["model.extra.weight"] = ml.ones { 2 }
    end)
    refused("'model.norm.weight' is u8", "llama", nil, function(tensors)
      tensors["model.norm.weight"] = ml.ones({ 64 }, "u8")
    end)
    refused("'rope_theta' must be", "llama", { rope_theta = 0 })
    refused("num_experts must be", "qwen3", { num_experts_per_tok = 2 })
    local mixture = ml.lm.load((tiny_lm "qwen3_moe"))
    support.fails("qwen3_moe model is for inference", mixture.lora, mixture)
  end)

  it("says what is wrong with a file in the file's own terms", function()
    local folder, path = tiny_lm "llama", support.folder() .. "/changed.gguf"
    local function refused(words, key, value)
      local tensors, metadata = ml.read(tiny.gguf(folder, "f32"))
      metadata[key] = value
      ml.write(path, tensors, metadata)
      support.fails(words, ml.lm.load, path)
    end
    refused("llama.context_length must be", "llama.context_length", 0)
    refused("attn_factor is not supported", "llama.rope.scaling.attn_factor", 0.5)
    for _, name in ipairs { "/adapter.gguf", "/adapter" } do
      ml.lm.load(folder):lora():save_adapter(folder .. name)
      support.fails("it is an adapter", ml.lm.load, folder .. name)
    end
  end)

  it("takes one sequence, and says so", function()
    local lm = ml.lm.load((tiny_lm "llama"))
    support.same(lm:logits(ml.tensor({ { 4, 5 } }, "i32")), lm:logits { 4, 5 })
    support.fails("one sequence of ids, not a list of 2", lm.logits, lm, { { 1 }, { 2 } })
    support.fails("a message goes in a list", lm.generate, lm, { role = "user", content = "" })
  end)

  it("takes max_length for its context", function()
    local lm = ml.lm.load((tiny_lm "llama")):lora()
    lm:compile { optimizer = ml.optim.sgd {}, max_length = 2 }
    support.fails("max_length is 2", lm.step, lm, { { 1, 2, 3 } }, { { 2, 3, 4 } })
  end)

  it("names max_tokens when the caches outgrow the budget", function()
    local folder = tiny_lm("llama", { max_position_embeddings = 9000 })
    local lm = ml.lm.load(folder, { memory = "2MiB" })
    local words = "2 tokens of prompt and max_tokens = 8000, the memory budget of 2.0 MiB"
    support.fails(words, lm.generate, lm, { 1, 2 }, { max_tokens = 8000 })
    assert.equal(3, #lm:generate({ 1, 2 }, { max_tokens = 3 }))
  end)

  it("reads only the chosen experts under a budget", function()
    local folder, prompt =
      tiny_lm("qwen3_moe", { moe_intermediate_size = 512, num_experts = 16 }), random_ids(9)
    local free, bound = ml.lm.load(folder), ml.lm.load(folder, { memory = "3MiB" }) -- of 12 MiB
    support.close(bound:logits(prompt), free:logits(prompt))
    assert.same(
      free:generate(prompt, { max_tokens = 5 }),
      bound:generate(prompt, { max_tokens = 5 })
    )
  end)

  it("gives the memory of its weights back to training, after generating under a budget", function()
    local folder = tiny_lm("llama", { intermediate_size = 4096, num_hidden_layers = 3 })
    local lm, ids = ml.lm.load(folder):lora { rank = 1 }, ml.randint(300, { 1, 50 })
    lm:compile { optimizer = ml.optim.sgd {}, context = 50, memory = "12MiB" }
    lm:generate({ 1, 2 }, { max_tokens = 2 })
    assert.is_number(lm:step(ids, ids))
    assert.is_true(lm:plan().away > 0)
  end)

  it("learns through an adapter, and generates with what it has learned", function()
    local lm, ids = ml.lm.load((tiny_lm "llama"), { memory = "4MiB" }), random_ids(12)
    local before = lm:logits(ids)
    support.fails("call lora", lm.compile, lm, { optimizer = ml.optim.adam {} })
    support.fails(
      "'query' matches no layer; there are down_proj, gate_proj",
      lm.lora,
      lm,
      { targets = { "q_proj", "query" } }
    )
    lm:generate({ ids[1] }, { max_tokens = 11 })
    lm:lora { rank = 8 }
    support.close(lm:logits(ids), before)
    lm:compile { optimizer = ml.optim.adam { lr = 1e-2 }, context = 16 }
    local all = ml.tensor({ ids }, "i32")
    for _ = 1, 60 do
      lm:step(all:slice(2, 1, 11), all:slice(2, 2, 12))
    end
    assert.same({ table.unpack(ids, 2) }, lm:generate({ ids[1] }, { max_tokens = 11 }))
  end)
end)

describe("a loss behind a large frozen layer", function()
  local function classifier(length)
    ml.seed(2)
    local model = ml.model {
      input = { length, 6 },
      nn.linear { name = "body", units = 32 },
      nn.linear { name = "head", units = 5000, bias = false, init = "he_normal" },
    }
    return model:compile {
      loss = "cross_entropy",
      optimizer = ml.optim.sgd {},
      batch = 2,
      train = "body",
    }
  end

  it("is streamed, with the same loss and gradients", function()
    local model, x, y = classifier(300), ml.randn { 2, 300, 6 } * 4, ml.randint(5000, { 2, 300 })
    y:slice(2, 10, 30):fill(-100)
    local whole = model:plan().arena
    local expected_loss, expected = model:gradients(x, y)
    model:freeze "head"
    local loss, gradients = model:gradients(x, y)
    support.close(loss, expected_loss)
    assert.is_true(budgets.distance(gradients, expected) < 1e-5)
    support.close(model:evaluate(ml.data.tensors(x, y), { metrics = false }).loss, expected_loss)
    assert.is_true(model:plan().arena < whole / 3)
    y[2][7] = 5000
    support.fails("sample 2 has the label 5000", model.step, model, x, y)
  end)

  it("holds no logits that grow with the length", function()
    local short, long =
      classifier(300):freeze("head"):plan(), classifier(3000):freeze("head"):plan()
    assert.is_true(long.arena - short.arena < 2 * 2700 * 32 * 4 * 4)
  end)
end)

describe("sampling", function()
  local logits = ml.tensor({ 0.1, 0.5, 0.05, 0.3, 0.05 }):log()

  local function shares(options)
    ml.seed(3)
    local counts = { 0, 0, 0, 0, 0 }
    for _ = 1, 2000 do
      local id = sample(logits, budgets.with({ temperature = 1, top_p = 1 }, options))
      counts[id + 1] = counts[id + 1] + 1 / 2000
    end
    return counts
  end

  it("follows the temperature, top_k and top_p", function()
    support.close(shares {}, logits:exp(), 0.03)
    support.close(shares { temperature = 0.5 }, (logits * 2):softmax(), 0.03)
    support.close(shares { temperature = 0 }, { 0, 1, 0, 0, 0 })
    support.close(shares { top_k = 2 }, { 0, 5 / 8, 0, 3 / 8, 0 }, 0.03)
    support.close(shares { top_p = 0.85 }, { 1 / 9, 5 / 9, 0, 3 / 9, 0 }, 0.03)
    support.close(shares { top_k = 3, top_p = 0.5 }, { 0, 1, 0, 0, 0 })
  end)

  it("takes the best id at the lowest temperatures, and none from logits with a NaN", function()
    assert.equal(1, sample(logits, { temperature = 1e-50, top_p = 1 }))
    for temperature = 0, 1 do
      local options = { temperature = temperature, top_p = 1 }
      support.fails("not finite", sample, ml.tensor { 1, 0 / 0, 2 }, options)
    end
  end)
end)

describe("streamed text", function()
  local function run(stops, ...)
    local seen = {}
    local stream = Stream.new(stops, function(text)
      table.insert(seen, text)
    end)
    for _, piece in ipairs { ... } do
      if stream:add(piece) then
        break
      end
    end
    return stream:finish(), table.concat(seen, "|")
  end

  it("holds back half characters and the starts of stop sequences", function()
    assert.same(
      { "aé€", "a|é|€" },
      { run({}, "a\xC3", "\xA9\xE2", "\x82", "\xAC", "\xF0\x9F") }
    )
    assert.same({ "one E two ", "one |E two " }, { run({ "END" }, "one E", " two EN", "D three") })
    assert.same({ "xEN", "x|EN" }, { run({ "END" }, "xE", "N") })
    assert.equal("a\u{FFFD}b", (run({}, "a\xFFb")))
  end)
end)

describe("attention over a cache, and rotation by a table", function()
  it("refuses steps past the cache, and training", function()
    local x, past = ml.input { -1, 8 }, ml.input({ 1 }, "i32")
    local model = ml.model {
      inputs = { x, past },
      outputs = nn.cached_attention { capacity = 4, heads = 2 }(x, x, x, past),
    }
    local steps = ml.randn { 1, 3, 8 }
    support.close(
      model:predict { steps, { { 0 } } },
      ml.attention(steps, steps, steps, { heads = 2, causal = true })
    )
    support.fails(
      "3 steps after 2 do not fit a cache of 4",
      model.predict,
      model,
      { steps, { { 2 } } }
    )
    support.fails(
      "for inference",
      model.compile,
      model,
      { loss = "mse", optimizer = ml.optim.sgd {}, batch = 1, max_length = 2 }
    )
  end)

  it("passes gradients through a rotation", function()
    local turns = ml.randn { 3, 4 }
    support.check_gradients(function(x)
      return x:rotate(turns, true)
    end, { { 2, 3, 8 } })
  end)
end)
