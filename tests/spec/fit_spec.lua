local ml = require "moonlet"
local support = require "support"

local fails, nn = support.fails, ml.nn

local XOR = { { 0, 0 }, { 0, 1 }, { 1, 0 }, { 1, 1 } }
local data, opposite = ml.data.tensors(XOR, { 0, 1, 1, 0 }), ml.data.tensors(XOR, { 1, 0, 0, 1 })

local function classifier(lr)
  ml.seed(1)
  return ml.model({
    input = { 2 },
    nn.linear { name = "a<b", units = 8, activation = "tanh" },
    nn.linear { name = "out", units = 2 },
  }):compile { loss = "cross_entropy", optimizer = ml.optim.adam { lr = lr or 0.05 }, batch = 3 }
end

describe("fit", function()
  it("learns, and records each epoch", function()
    local model = classifier()
    local history = model:fit(data, { epochs = 100, validation = data, quiet = true })
    local last, metrics = history[100], model:evaluate(data)
    assert.same({ 100, 200, 0.05, 1 }, { last.epoch, last.step, last.lr, last.val_accuracy })
    assert.equal(metrics.loss, last.val_loss)
    assert.is_true(last.loss < 0.1 and last.seconds > 0 and not history.stopped)
    assert.matches(
      "epoch 100  loss [%d.e-]+  val_loss [%d.e-]+  val_accuracy 100.00%%",
      tostring(history)
    )
  end)

  it("calls back, where one may yield or stop", function()
    local seen = {}
    local function note(event)
      coroutine.yield(event)
      return event.step == 3 and "stop"
    end
    local history
    for event in
      coroutine.wrap(function()
        history =
          classifier():fit(data, { epochs = 5, quiet = true, on_step = note, on_epoch = note })
      end)
    do
      assert.is_number(event.loss)
      seen[#seen + 1] = ("%d.%d%s"):format(event.epoch, event.step, event.seconds and "e" or "")
    end
    assert.same({ "1.1", "1.2", "1.2e", "2.3", "2.3e" }, seen)
    assert.is_true(history.stopped)
  end)

  it("stops early, and keeps the best weights", function()
    local model = classifier()
    model:fit(data, { epochs = 40, quiet = true })
    local options =
      { epochs = 50, validation = opposite, patience = 3, keep_best = true, quiet = true }
    local history = model:fit(data, options)
    assert.same({ 1, 4, true }, { history.best, #history, history.stopped })
    assert.equal(history[1].val_loss, model:evaluate(opposite).loss)
    assert.equal(3, #model:fit(data, { epochs = 9, patience = 2, min_delta = 10, quiet = true }))
  end)

  it("takes a higher accuracy as better", function()
    local options = { epochs = 100, validation = data, monitor = "val_accuracy", quiet = true }
    local history = classifier():fit(data, options)
    assert.equal(1, history[history.best].val_accuracy)
    assert.is_true(history[history.best - 1].val_accuracy < 1)
  end)

  it("refuses bad options before it trains", function()
    local model = classifier()
    fails("did you mean 'epochs'", model.fit, model, data, { epoch = 2 })
    fails("did you mean 'shuffle'", model.fit, model, data, { shufle = false })
    fails("needs the option 'validation'", model.fit, model, data, { monitor = "val_loss" })
    fails("ml.data.tensors(x, y), got tensor", model.fit, model, ml.tensor(XOR))
    assert.equal(0, model:optimizer():state().updates)
  end)

  it("writes plain lines to a file", function()
    local path, usual = support.folder() .. "/log", io.output()
    local _ <close> = io.output(path)
    classifier():fit(data, { epochs = 2 })
    io.output(usual)
    local line = "epoch %d/2  loss 0%.%d+  [%d.]+ %a+  [%d,]+ samples/s\n"
    assert.matches("^" .. line .. line .. "$", support.read_file(path))
  end)
end)

describe("reports", function()
  it("summarise layers", function()
    local summary = classifier():freeze("^out"):summary()
    assert.same({ 42, 24 }, { summary.weights, summary.trained })
    assert.same({ -1, 8 }, summary.layers[1].output)
    assert.matches("out +linear +%?x2 +18  frozen\n42 weights, 24 trained$", tostring(summary))
  end)

  it("say where a plan's bytes go", function()
    local model =
      ml.model { input = { 8 }, nn.linear { units = 999 }, nn.tanh(), nn.linear { units = 2 } }
    model:compile { loss = "mse", optimizer = ml.optim.sgd(), batch = 512, memory = "1MiB" }
    local plan = model:plan()
    assert.equal(plan.weights + plan.optimizer + plan.batch + plan.arena, plan.peak)
    assert.matches("peak +[%d.]+ %a+  of a budget of 1.0 MiB", tostring(plan))
    assert.matches("micro%-batch +" .. plan.micro_batch .. "  of the batch's 512", tostring(plan))
    assert.is_nil(classifier():plan().budget)
  end)

  it("draw each buffer of a plan", function()
    local plan, path = classifier():plan(), support.folder() .. "/plan.svg"
    local svg = plan:svg(path)
    assert.equal(svg, support.read_file(path))
    assert.equal(#plan.buffers, select(2, svg:gsub("<title>", "")))
    assert.matches("a&lt;b", svg)
    fails("cannot write", plan.svg, plan, path .. "/inside")
  end)

  it("profile each step, and total by op", function()
    local model = classifier()
    local before = model:weights()
    for _, profile in ipairs {
      model:profile(),
      model:profile { repeats = 2 },
      model:profile({ { 0, 1 } }, { 1 }, { repeats = 2 }),
    } do
      local steps, flops = 0, 0
      for _, op in ipairs(profile.ops) do
        steps, flops = steps + op.steps, flops + op.flops
      end
      assert.same({ #profile.steps, profile.flops }, { steps, flops })
      assert.matches("GFLOP/s.*backward +out +matmul.*\ntotal", tostring(profile))
    end
    support.same(model:weights(), before)
  end)
end)
