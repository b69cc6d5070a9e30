local ml = require "moonlet"
local support = require "support"
local nn = ml.nn

--- A model whose output is its input.
local function echo(shape, settings)
  local x = ml.input(shape)
  local model = ml.model { inputs = x, outputs = x * 1 }
  if settings then
    model:compile(settings)
  end
  return model
end

local function data_of(x, y, dtype)
  return ml.data.tensors(ml.tensor(x), ml.tensor(y, dtype))
end

describe("a data set of tensors", function()
  it("gives copies of rows, of views too", function()
    local x = ml.tensor({ { 1, 2, 3 }, { 4, 5, 6 } }):transpose(1, 2)
    local data = ml.data.tensors(x, ml.tensor({ 7, 8, 9 }, "u8"))
    local input, label = data:get(2)
    assert.same({ 3, { 2, 5 }, 8 }, { #data, input:totable(), label:item() })
    input[1] = 0
    assert.equal(2, x[2][1])
  end)

  it("names the field whose count differs", function()
    support.fails(
      "label 1: there are 2 samples",
      ml.data.tensors,
      ml.zeros { 3, 2 },
      ml.zeros { 2 }
    )
  end)

  it("cannot be run over when empty", function()
    local model = echo { 2 }
    local empty = ml.data.tensors(ml.zeros { 0, 2 }, ml.zeros { 0, 2 })
    support.fails("no samples", model.evaluate, model, empty)
  end)
end)

describe("a training pass", function()
  local COUNT = 11

  --- Calls `on_step` in each step of some epochs in which the loss is the batch's mean input.
  local function fit(seed, batch, options, on_step)
    ml.seed(seed)
    local model = ml.model { input = { 1 }, nn.linear { name = "fc", units = 1, bias = false } }
    model:set_weights { ["fc.weight"] = ml.ones { 1, 1 } }
    local function compile(size)
      model:compile { loss = "l1", optimizer = ml.optim.sgd { lr = 0 }, batch = size }
    end
    compile(batch)
    local x = {}
    for i = 1, COUNT do
      x[i] = { i }
    end
    local losses = {}
    options.quiet = true
    function options.on_step(progress)
      losses[#losses + 1] = progress.loss
      if on_step then
        on_step(compile)
      end
    end
    local history = model:fit(ml.data.tensors(ml.tensor(x), ml.zeros { COUNT, 1 }), options)
    return losses, history
  end

  it("takes each sample once, in an order set by the seed and the epoch", function()
    local seen = fit(1, 1, { epochs = 2 })
    assert.same(seen, (fit(1, 1, { epochs = 2 })))
    assert.not_same(seen, (fit(2, 1, { epochs = 2 })))
    local first, second =
      table.move(seen, 1, COUNT, 1, {}), table.move(seen, COUNT + 1, #seen, 1, {})
    assert.not_same(first, second)
    table.sort(first)
    table.sort(second)
    local in_order = fit(1, 1, { shuffle = false })
    assert.same({ in_order, in_order }, { first, second })
  end)

  it("weighs the last, smaller batch by its size", function()
    local losses, history = fit(1, 4, { shuffle = false })
    assert.same({ 2.5, 6.5, 10 }, losses)
    assert.near(6, history[1].loss, 1e-6)
  end)

  it("drops that batch if asked, but not the only one", function()
    local losses, history = fit(1, 4, { shuffle = false, drop_last = true, epochs = 2 })
    assert.same({ 2.5, 6.5, 2.5, 6.5 }, losses)
    assert.near(4.5, history[2].loss, 1e-6)
    support.fails("fewer samples than one batch of 12", fit, 1, 12, { drop_last = true })
  end)

  it("follows a batch size that changes on the way", function()
    local sizes = { 2, 100, 1 }
    local losses = fit(1, 4, { shuffle = false }, function(compile)
      compile(table.remove(sizes, 1))
    end)
    assert.same({ 2.5, 5.5, 9 }, losses)
  end)
end)

describe("evaluation", function()
  local logits = { { 3, 2, 1 }, { 1, 3, 2 }, { 1, 2, 3 }, { 3, 1, 2 }, { 0, 0, 0 } }

  it("gives accuracy, top-k and confusion without compile", function()
    local data = data_of(logits, { 0, 2, 0, -100, 1 }, "i32")
    local got = echo({ 3 }):evaluate(data, { top_k = 2, confusion = true })
    assert.same({ 0.25, 0.75 }, { got.accuracy, got.top_k })
    assert.same({ { 1, 0, 1 }, { 1, 0, 0 }, { 0, 1, 0 } }, got.confusion:totable())
    assert.is_nil(got.loss)
  end)

  it("gives the same loss for any batch size, ignored labels and all", function()
    local data = data_of(logits, { 0, 2, -100, -100, 1 }, "i64")
    local whole = echo({ 3 }, { loss = "cross_entropy", batch = 5 }):evaluate(data)
    local pieces = echo({ 3 }, { loss = "cross_entropy", batch = 2 }):evaluate(data)
    assert.near(whole.loss, pieces.loss, 1e-6)
    assert.equal(1 / 3, pieces.accuracy)
  end)

  it("judges each position of a sequence", function()
    local data = data_of(
      { { { 1, 0 }, { 0, 1 } }, { { 1, 0 }, { 1, 0 } } },
      { { 0, 1 }, { 1, 0 } },
      "u8"
    )
    assert.equal(0.75, echo({ 2, 2 }):evaluate(data).accuracy)
  end)

  it("takes one-hot and soft labels", function()
    local data = data_of({ { 2, 1 }, { 2, 1 } }, { { 1, 0 }, { 0.4, 0.6 } })
    local got = echo({ 2 }, { loss = "cross_entropy" }):evaluate(data)
    assert.equal(0.5, got.accuracy)
    assert.is_nil(got.mean_error)
  end)

  it("cuts a single logit at 0, and a fitted probability at a half", function()
    local data = data_of({ { 0.2 }, { -1 }, { 0.9 }, { 0.3 } }, { 1, 0, 1, 1 })
    assert.equal(1, echo({ 1 }, { loss = "sigmoid_cross_entropy" }):evaluate(data).accuracy)
    assert.equal(0.5, echo({ 1 }, { loss = "mse" }):evaluate(data).accuracy)
    local squashed = ml.model { input = { 1 }, nn.sigmoid() }
    assert.equal(1, squashed:evaluate(data).accuracy)
  end)

  it("gives a regression its mean error and no accuracy", function()
    local data = data_of({ { 1, 2 }, { 3, 4 } }, { { 2, 2 }, { 3, 1 } })
    local got = echo({ 2 }, { loss = "mse" }):evaluate(data)
    assert.same({ 2.5, 1 }, { got.loss, got.mean_error })
    assert.is_nil(got.accuracy)
  end)

  it("counts an output with a NaN as wrong", function()
    assert.equal(0, echo({ 2 }):evaluate(data_of({ { 1, 0 / 0 } }, { 0 }, "i32")).accuracy)
  end)

  it("names the sample whose label is no class", function()
    local model = echo({ 3 }, { batch = 2 })
    local data = data_of(logits, { 0, 1, 2, 3, 0 }, "i32")
    support.fails("sample 4 has the label 3, but ids go from 0 to 2", model.evaluate, model, data)
  end)
end)
