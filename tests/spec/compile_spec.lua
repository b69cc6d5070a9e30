local ml = require "moonlet"
local support = require "support"

local close, fails, nn = support.close, support.fails, ml.nn

local function mlp()
  return ml.model {
    input = { 2 },
    nn.linear { name = "a", units = 4 },
    ml.tanh,
    nn.linear { name = "b", units = 3 },
  }
end

local function two_heads()
  local x = ml.input { 2 }
  return ml.model { inputs = x, outputs = { nn.linear(3)(x), nn.linear(1)(x) } }
end

local function train(model, options)
  options.optimizer = ml.optim.sgd { lr = 0.1 }
  return model:compile(options)
end

local function squared(output, label)
  return (output - label) ^ 2
end

local x, ids, targets = ml.tensor { { 1, 2 }, { -1, 0 } }, { 2, 0 }, { { 1 }, { 0 } }

describe("ml.model", function()
  it("chains layers, models and functions", function()
    local inner = mlp()
    local outer = ml.model { input = { 2 }, inner, nn.relu(), ml.neg }
    close(outer:predict(x), -inner(x):relu())
    close(outer:predict { { 1, 2 }, { -1, 0 } }, outer(x))
  end)

  it("takes ids when it starts with an embedding", function()
    local model = ml.model { input = { 3 }, nn.embedding { vocab = 4, units = 2 } }
    assert.equal("i32", model:inputs()[1]:dtype())
    assert.same({ 1, 3, 2 }, model:predict({ { 0, 3, 1 } }):shape())
  end)

  it("takes and gives lists", function()
    local a, b = ml.input { 1 }, ml.input { 1 }
    local model = ml.model { inputs = { a, b }, outputs = { a + b, a - b } }
    local expected = { { { 7 } }, { { 3 } } }
    support.same(model:predict { ml.tensor { { 5 } }, { { 2 } } }, expected)
    support.same(model:predict { { { 5 } }, { { 2 } } }, expected)
    support.same({ model(ml.tensor { { 5 } }, ml.tensor { { 2 } }) }, expected)
    assert.equal(2, select("#", model { b, a }))
  end)

  it("says what is wrong with a description", function()
    fails("'input' is required", ml.model, { nn.relu() })
    fails("did you mean 'outputs'", ml.model, { inputs = ml.input { 1 }, output = 1 })
    fails("item 2 is a nil", ml.model, { input = { 1 }, nn.relu(), nil, nn.relu() })
    fails("make the layer first", ml.model, { input = { 1 }, nn.flatten })
    fails("item 1 gave a nil", ml.model, { input = { 1 }, function() end })
    fails("not a symbol", ml.model, { inputs = { x }, outputs = { x } })
  end)
end)

describe("losses", function()
  it("may be a name, an object or a function", function()
    local model, y = mlp(), { { 1, 0, 0 }, { 0, 2, 0 } }
    local expected = { train(model, { loss = "mse" }):gradients(x, y) }
    close(expected[1], squared(model(x), y):mean())
    close({ train(model, { loss = ml.loss.mse() }):gradients(x, y) }, expected)
    close({ train(model, { loss = squared }):gradients(x, y) }, expected)
  end)

  it("weigh classes", function()
    local model = mlp()
    local loss = ml.loss.cross_entropy { class_weights = { 1, 1, 3 } }
    local scores = model(x):log_softmax(2)
    close(train(model, { loss = loss }):gradients(x, ids), -(3 * scores[1][3] + scores[2][1]) / 4)
  end)

  it("are traced again only when the labels change", function()
    local model, traces = mlp(), 0
    local expected = train(model, { loss = "cross_entropy" }):gradients(x, ids)
    train(model, {
      loss = function(output, label)
        traces = traces + 1
        return -output:log_softmax(2):gather(label:unsqueeze(2), 2)
      end,
    })
    local guesses = traces
    close(model:gradients(x, ids), expected)
    assert.equal(guesses, traces)
    local bytes = ml.tensor(ids, "u8")
    close(model:evaluate(ml.data.tensors(x, bytes)).loss, expected)
    close(model:clone():gradients(x, bytes), expected)
    assert.equal(guesses + 1, traces)
    close(support.reloaded(model):step(x, bytes), expected)
  end)

  it("wait for labels that no guess fits, and then report mistakes", function()
    local model = train(mlp(), {
      loss = function(output, labels)
        assert(type(labels) == "table", "two labels, please")
        return squared(output:gather(labels[1], 2), labels[2])
      end,
    })
    fails("two labels, please", model.step, model, x, ids)
    local output = model(x)
    local expected = ((output[1][3] - 1) ^ 2 + output[2][1] ^ 2) / 2
    close(model:step(x, { ml.tensor({ { 2 }, { 0 } }, "i64"), ml.tensor(targets) }), expected)
  end)

  it("may take no labels", function()
    local model = train(mlp(), {
      loss = function(output)
        return output:abs()
      end,
    })
    close(support.reloaded(model):step(x), model(x):abs():mean())
  end)

  it("keep open axes open", function()
    local traces = 0
    local model = train(ml.model { input = { -1, 2 }, nn.linear { units = 2 } }, {
      loss = function(output, label)
        traces = traces + 1
        return squared(output, label)
      end,
    })
    for length = 1, 3 do
      model:step(ml.ones { 2, length, 2 }, ml.ones { 2, length, 2 })
    end
    assert.equal(1, traces)
  end)

  it("add up over outputs, with weights", function()
    local model = two_heads()
    local first = train(model, { loss = { "cross_entropy", false } }):gradients(x, ids)
    local second = train(model, { loss = { false, squared } }):gradients(x, targets)
    for _, other in ipairs { "mse", ml.loss.mse(), squared } do
      train(model, { loss = { "cross_entropy", other }, loss_weights = { 2, 0.5 } })
      close(model:gradients(x, { ids, targets }), 2 * first + 0.5 * second)
    end
    fails("1 loss_weights for 2 outputs", train, model, { loss = "mse", loss_weights = { 1 } })
    fails("no loss for output 2", train, model, { loss = { "mse" } })
    fails("3 losses for 2 outputs", train, model, { loss = { "mse", "mse", "mse" } })
  end)
end)

describe("patterns", function()
  local function trained(model)
    local _, gradients = model:gradients(x, ids)
    return { gradients["a.weight"] ~= nil, gradients["a.bias"] ~= nil, gradients["b.bias"] ~= nil }
  end

  it("choose what a model trains", function()
    local options = { loss = "cross_entropy", train = "^a%." }
    assert.same({ true, true, false }, trained(train(mlp(), options)))
    options.train = { "a.weight", "b.bias" }
    assert.same({ true, false, true }, trained(train(mlp(), options)))
  end)

  it("freeze and unfreeze", function()
    local model = train(mlp(), { loss = "cross_entropy" })
    assert.same({ true, false, false }, trained(model:freeze "bias"))
    assert.same({ false, false, true }, trained(model:freeze():unfreeze "^b"))
  end)

  it("must each match something", function()
    local model = train(mlp(), { loss = "cross_entropy" })
    local message = "'c' matches no weight; the weights are a.weight, a.bias, b.weight, b.bias"
    fails(message, train, model, { loss = "mse", train = "c" })
    fails(message, model.freeze, model, { "a", "c" })
    fails("malformed pattern", model.freeze, model, "[")
    assert.same({ true, true, true }, trained(model))
  end)
end)

describe("an optimizer", function()
  it("shows and changes its settings", function()
    local model = train(mlp(), { loss = "cross_entropy" })
    model:step(x, ids)
    local state = model:optimizer():set({ lr = 0.5, momentum = 0.25 }):state()
    assert.same({ "sgd", 0.5, 0.25, 1 }, { state.kind, state.lr, state.momentum, state.updates })
    model:optimizer():set { lr = ml.schedule.linear { lr = 1, to = 0, steps = 4 } }
    assert.equal(0.75, model:optimizer():state().lr)
    assert.is_nil(mlp():optimizer())
  end)
end)
