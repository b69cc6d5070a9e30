local ml = require "moonlet"
local support = require "support"
local tiny = require "support.language_models"

local adapter_weights = require("moonlet.lm.train").adapter_weights
local fails = support.fails

local CHATS = tiny.chats {
  { "hi", "hello" },
  { "Who keeps the lighthouse on the far rock?", "Ann" },
  { "1+1", "two, as it was the last time" },
  { "bye", "ok" },
}
local BASE = tiny.gguf(tiny.folder "llama", "q4_0")

local function prepared(path, settings)
  ml.seed(1)
  settings = settings or {}
  settings.optimizer = settings.optimizer or ml.optim.adamw { lr = 0.01 }
  return ml.lm.load(path):lora({ rank = 4 }):compile(settings)
end

describe("fine-tuning", function()
  for _, architecture in ipairs(tiny.TRAINABLE) do
    it("trains every adapter of a quantized " .. architecture, function()
      local lm = prepared(tiny.gguf(tiny.folder(architecture), "q4_0"), { batch = 2 })
      local data, start = lm:dataset(CHATS), adapter_weights(lm:model())
      local before = lm:evaluate(data).loss
      local history = lm:fit(data, { epochs = 12, validation = data, quiet = true })
      assert(history[12].val_loss < 0.75 * before, history[12].val_loss .. " from " .. before)
      assert.equal(history[12].val_loss, lm:evaluate(data).loss)
      for name, weight in pairs(adapter_weights(lm:model())) do
        assert((weight - start[name]):abs():max():item() > 0.01, name)
      end
    end)
  end

  it("weighs tokens alike, however samples of mixed lengths are batched", function()
    local ends, path = {}, tiny.folder "llama"
    for _, batch in ipairs { 1, 4 } do
      local lm = prepared(
        path,
        { batch = batch, accumulate = 4 // batch, optimizer = ml.optim.sgd { lr = 0.5 } }
      )
      lm:fit(CHATS, { epochs = 2, quiet = true })
      ends[batch] = adapter_weights(lm:model())
    end
    support.close(ends[1], ends[4], 1e-4)
  end)

  it("resumes to the same bits, from a checkpoint without the base", function()
    local folder, options =
      support.folder(), { epochs = 2, validation = CHATS, keep_best = true, quiet = true }
    local whole, resumed = prepared(BASE, { accumulate = 3 }), prepared(BASE, { accumulate = 3 })
    local history = whole:fit(CHATS, options)
    options.checkpoint, options.on_step =
      folder, function(event)
        return event.step == 6 and "stop"
      end
    prepared(BASE, { accumulate = 3 }):fit(CHATS, options)
    assert.equal(history[2].loss, resumed:fit(CHATS, options)[2].loss)
    support.same(adapter_weights(resumed:model()), adapter_weights(whole:model()))
    local binary =
      support.read_file(folder .. "/checkpoint.json"):match "checkpoint%-%x+%.safetensors"
    for name in pairs(ml.read(folder .. "/" .. binary)) do
      assert(name:find "%.lora_" or name:find "^moonlet/constant/", name)
    end
    local other =
      prepared(tiny.gguf(tiny.folder("llama", { seed = 2 }), "q4_0"), { accumulate = 3 })
    fails("it is for another model", other.fit, other, CHATS, options)
    other = ml.lm.load(BASE):lora { rank = 4, alpha = 3 }
    other:compile { optimizer = ml.optim.adamw { lr = 0.01 }, accumulate = 3 }
    fails("LoRA alpha", other.fit, other, CHATS, options)
  end)

  it("refuses a checkpoint whose run started from another adapter", function()
    local folder = support.folder()
    local function go_on_from(name)
      local lm = ml.lm.load(BASE):load_adapter(folder .. name)
      lm:compile { optimizer = ml.optim.adamw {} }
      return lm:fit(CHATS, { checkpoint = folder, quiet = true })
    end
    prepared(BASE):save_adapter(folder .. "/a.gguf")
    ml.lm.load(BASE):lora({ rank = 4 }):save_adapter(folder .. "/b.gguf")
    assert.same(go_on_from "/a.gguf", go_on_from "/a.gguf")
    fails("started from another adapter", go_on_from, "/b.gguf")
    os.remove(folder .. "/checkpoint.json")
    ml.lm
      .load(BASE)
      :lora({ rank = 4 })
      :compile({ optimizer = ml.optim.adamw {} })
      :fit(CHATS, { checkpoint = folder, quiet = true })
    fails("started from another adapter", go_on_from, "/b.gguf")
  end)

  it("evaluates without compile, and describes its data", function()
    local lm = ml.lm.load(BASE)
    local data = lm:dataset(CHATS)
    support.close(lm:evaluate(data), prepared(BASE, { batch = 3 }):evaluate(CHATS), 1e-2)
    assert.equal(4, lm:describe(data).samples)
    assert.truthy(lm:describe(data, 1):find("assistant\n«hello<|im_end|>»", 1, true))
  end)

  it("evaluates within a budget that cannot hold the logits", function()
    local path = tiny.folder("llama", { vocab_size = 40000, max_position_embeddings = 512 })
    support.close(
      ml.lm.load(path, { memory = "30MiB" }):evaluate(CHATS),
      ml.lm.load(path):evaluate(CHATS),
      1e-3
    )
  end)

  it("names what is missing or does not fit", function()
    local lm = ml.lm.load(BASE)
    fails("compile with an optimizer", lm.fit, lm, CHATS)
    fails(
      "'query' matches no layer; there are down_proj",
      lm.lora,
      lm,
      { targets = { "q_proj", "query" } }
    )
    local data = lm:dataset(CHATS)
    lm:lora():compile { optimizer = ml.optim.adamw {}, context = 32 }
    fails("compile had context = 32", lm.fit, lm, data)
    lm:compile { optimizer = ml.optim.adamw {}, context = 80 }
    assert.equal(4, lm:fit(data, { quiet = true })[1].step)
    fails("expected a data set", lm.evaluate, lm, {})
  end)
end)

describe("the program", function()
  it("fine-tunes in one command, resumes, and chats with the result", function()
    local out, data =
      support.folder() .. "/a.gguf", tiny.chats { { "hi", "hello" }, { "no", "yes" } }
    local words =
      { "finetune", BASE, data, "--out", out, "--lr=0.01", "--batch", "2", "--epochs", "2" }
    local output, status = support.run(words)
    assert(status == 0, output)
    assert.matches("data: 2 samples.*epoch 2/2", output)
    words[#words] = "40"
    assert.matches("resuming .* after step 2\nepoch 3/40", support.run(words))
    assert.same({ "hello\n", 0 }, { support.run({ "chat", BASE, "--adapter", out }, "hi\n") })
    words[6] = "--lr=0.02"
    output, status = support.run(words)
    assert.equal(1, status)
    assert.matches("\nmoonlet: [^\n]*had lr = 0.01, but this one has 0.02[^\n]*\n$", output)
  end)

  it("chats past the end of the context", function()
    local words = { "chat", BASE, "--system", "Be brief", "--max-tokens", "4" }
    local output, status = support.run(words, ("tell me more\n"):rep(5))
    assert(status == 0, output)
    assert.is_true(select(2, output:gsub("\n", "")) >= 5)
  end)

  it("chats on when the conversation outgrows the budget", function()
    local model = tiny.folder("llama", { max_position_embeddings = 8000 })
    local words = { "chat", model, "--memory", "1MiB", "--max-tokens", "2" }
    local output, status = support.run(words, (("x"):rep(500) .. "\n"):rep(8))
    assert(status == 0, output)
    output, status = support.run(words, ("x"):rep(4000) .. "\n")
    assert.equal(1, status)
    assert.matches("the memory budget of", output)
  end)

  it("gives help, and tells misuse from failure", function()
    assert.matches("\n  finetune +train", (support.run { "--help" }))
    assert.matches("usage: moonlet chat MODEL.*%-%-top%-k N", (support.run { "chat", "-h" }))
    for _, case in ipairs {
      { 2, "DATA is missing", "finetune", BASE },
      { 2, "did you mean '--epochs'", "finetune", BASE, CHATS, "--epoch", "2" },
      { 2, "'--rank' must be of type integer", "finetune", BASE, CHATS, "--rank", "x" },
      { 2, "'--out' needs a value", "finetune", BASE, CHATS, "--out" },
      { 2, "one argument too many", "chat", BASE, "--", "--more" },
      { 2, "cannot be 'q3'", "quantize", BASE, "x.gguf", "--type", "q3" },
      { 1, "nothing.gguf", "chat", "nothing.gguf" },
      { 1, "is the model itself", "finetune", BASE, CHATS, "--out", BASE },
      { 1, "is the model itself", "quantize", BASE, BASE },
    } do
      local output, status = support.run { table.unpack(case, 3) }
      assert(status == case[1] and output:find(case[2], 1, true), output)
    end
  end)
end)
