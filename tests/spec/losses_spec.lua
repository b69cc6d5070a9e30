local ml = require "moonlet"
local support = require "support"
local nn = ml.nn

local function ids(list)
  return ml.tensor(list, "i32")
end

local function classifier(loss, units, settings)
  local model = ml.model { input = { 4 }, nn.linear { name = "fc", units = units or 3 } }
  settings = settings or { batch = 4 }
  settings.loss, settings.optimizer = loss, ml.optim.sgd { lr = 0.1 }
  model:compile(settings)
  return model
end

describe("cross_entropy", function()
  local logits = ml.tensor { { 0, math.log(3) }, { 5, 5 } }

  it("takes ids of any integer dtype, as a vector or a column", function()
    local expected = (math.log(4 / 3) + math.log(2)) / 2
    for _, dtype in ipairs { "u8", "i32", "i64" } do
      support.close(ml.cross_entropy(logits, ml.tensor({ 1, 0 }, dtype)):item(), expected)
    end
    support.close(ml.cross_entropy(logits, ids { { 1 }, { 0 } }):item(), expected)
    support.close(ml.cross_entropy(logits, ids { { 0, 1 }, { 1, 0 } }):item(), expected)
  end)

  it("averages over the labels that are not ignored, by their class weights", function()
    support.close(ml.cross_entropy(logits, ids { -100, 0 }):item(), math.log(2))
    support.close(ml.cross_entropy(logits, ids { 1, 0 }, { ignore = 1 }):item(), math.log(2))
    local weighted = ml.cross_entropy(logits, ids { 1, 0 }, ml.tensor { 1, 3 })
    support.close(weighted:item(), (3 * math.log(4 / 3) + math.log(2)) / 4)
  end)

  it("is 0, with no gradient, when every label is ignored", function()
    support.same(ml.cross_entropy(logits, ids { -100, -100 }):item(), 0)
    local loss, gradients =
      classifier("cross_entropy"):gradients(ml.randn { 2, 4 }, ids { -100, -100 })
    support.same(loss, 0)
    support.same(gradients["fc.weight"], ml.zeros { 3, 4 })
  end)

  it("accumulates exactly over batches with unequal numbers of labels", function()
    local x, y = ml.randn { 4, 4 }, ids { 2, -100, 0, 1 }
    local whole = classifier "cross_entropy"
    local halves = classifier("cross_entropy", 3, { batch = 2, accumulate = 2 })
    halves:set_weights(whole:weights())
    whole:step(x, y)
    for first = 1, 3, 2 do
      halves:step(x:slice(1, first, first + 1), y:slice(1, first, first + 1))
    end
    support.close(halves:weights(), whole:weights())
  end)

  it("names the sample, value and range of a bad label, and changes nothing", function()
    local model = classifier "cross_entropy"
    local before = model:weights()
    local message =
      "sample 2 has the label 3, outside 0 to 2 (the output has 3 classes, and ids start at 0)"
    support.fails(message, model.step, model, ml.randn { 2, 4 }, ids { 1, 3 })
    support.same(model:weights(), before)
    support.fails(
      "sample 2 has the label -1",
      ml.cross_entropy,
      ml.zeros { 2, 2, 3 },
      ids { { 0, 0 }, { 0, -1 } }
    )
  end)

  it("says what to do about labels that do not fit", function()
    support.fails('to("i32")', ml.cross_entropy, logits, ml.tensor { 1, 0 })
    support.fails("one id for each row", ml.cross_entropy, logits, ids { 1, 0, 1 })
    support.fails(
      "use sigmoid_cross_entropy",
      ml.cross_entropy,
      ml.zeros { 2, 1 },
      ml.ones { 2, 1 }
    )
    support.fails(
      "3 class weights for 2 classes",
      ml.cross_entropy,
      logits,
      ids { 1, 0 },
      ml.ones { 3 }
    )
    support.fails(
      "the weight of class 1 is -2",
      ml.loss.cross_entropy,
      { class_weights = { 1, -2 } }
    )
  end)

  it("has the right gradients, and can be saved in a graph", function()
    local weights = ml.tensor { 0.5, 1, 2, 3 }
    local function subject(x, y)
      return x * 0 + ml.cross_entropy(x, y, weights, { label_smoothing = 0.1 })
    end
    for _, labels in ipairs { ids { 1, -100, 3 }, ml.rand { 3, 4 } } do
      support.check_gradients(subject, { { 3, 4 }, labels })
      support.check_round_trip(subject, { { 3, 4 }, labels })
    end
  end)
end)

describe("a loss over equal shapes", function()
  local output, label = ml.tensor { { -0.5, -3 } }, ml.tensor { { 0, 1 } }
  local values = {
    mse = (0.25 + 16) / 2,
    l1 = (0.5 + 4) / 2,
    huber = (0.125 + 3.5) / 2,
    kl_divergence = 3,
    sigmoid_cross_entropy = (math.log(1 + math.exp(-0.5)) + math.log(1 + math.exp(3))) / 2,
  }

  for name, expected in pairs(values) do
    it("has the right value and gradients: " .. name, function()
      support.close(ml[name](output, label):item(), expected)
      support.check_gradients(function(x, y)
        return x * 0 + ml[name](x, y)
      end, { { 3, 4 }, ml.rand { 3, 4 } + 0.1 })
    end)

    it("never broadcasts: " .. name, function()
      local x = ml.randn { 3, 1 }
      support.close(ml[name](x, ids { 1, 0, 1 }), ml[name](x, ml.tensor { { 1 }, { 0 }, { 1 } }))
      support.fails(
        "must have the shape of the output (3x3)",
        ml[name],
        ml.zeros { 3, 3 },
        ml.ones { 3 }
      )
    end)
  end

  it("stays finite on huge logits, and has a slope at 0", function()
    support.close(ml.sigmoid_cross_entropy(ml.tensor { 1e4, -1e4 }, ml.ones { 2 }):item(), 5e3)
    local model = classifier("sigmoid_cross_entropy", 1)
    model:set_weights { ["fc.bias"] = ml.zeros { 1 } }
    local _, gradients = model:gradients(ml.zeros { 1, 4 }, ml.ones { 1 })
    support.close(gradients["fc.bias"], { -0.5 })
  end)

  it("refuses class weights that it would not use", function()
    support.fails("takes no class weights", ml.loss.mse, { class_weights = { 1, 2 } })
  end)
end)

describe("a cross-entropy of probabilities", function()
  local cases = {
    cross_entropy = { activation = "softmax", label = ml.randn({ 2, 3, 2, 4 }):softmax() },
    sigmoid_cross_entropy = { activation = "sigmoid", label = ml.rand { 2, 3, 2, 4 } },
  }

  it("equals that of the logits", function()
    local logits = ml.randn { 2, 3, 2, 4 }
    for name, case in pairs(cases) do
      local loss = ml[name](ml[case.activation](logits), case.label, { probabilities = true })
      support.close(loss, ml[name](logits, case.label))
    end
  end)

  it("loses nothing to a saturated activation, in the layout of images too", function()
    local x = ml.randn { 2, 1, 2, 4 } * 1000
    for name, case in pairs(cases) do
      local conv, results = nn.conv2d { name = "conv", filters = 3, kernel = 1 }, {}
      for position, last in ipairs { "none", case.activation } do
        local model = ml.model { input = { 1, 2, 4 }, conv, nn.activation { kind = last } }
        local loss = ml.loss[name] { probabilities = position == 2 }
        model:compile { loss = loss, optimizer = ml.optim.sgd() }
        results[position] = { model:gradients(x, case.label) }
      end
      support.close(results[2], results[1], 1e-3)
    end
  end)

  it("counts one half as the line between yes and no", function()
    local model = ml.model { input = { 1 }, nn.identity() }
    model:compile { loss = ml.loss.sigmoid_cross_entropy { probabilities = true } }
    local data = ml.data.tensors({ { 0.2 }, { 0.7 } }, { { 0.0 }, { 1.0 } })
    assert.equal(1, model:evaluate(data).accuracy)
  end)
end)

describe("labels", function()
  it("may leave out the axes of size 1 after the output's batch", function()
    local scores, classes = ml.randn { 3, 4 }, ids { 3, 0, 1 }
    local tall, rows = scores:reshape { 3, 1, 1, 4 }, classes:one_hot(4):to "f32"
    support.close(ml.cross_entropy(tall, classes), ml.cross_entropy(scores, classes))
    support.close(ml.cross_entropy(tall, rows), ml.cross_entropy(scores, classes))
    support.close(ml.mse(tall, rows), ml.mse(scores, rows))
    support.fails("must have the shape", ml.mse, ml.zeros { 3, 2, 4 }, rows)
  end)

  it("are ids even if a sample has as many as there are classes", function()
    local scores, classes = ml.randn { 2, 3, 3 }, ml.randint(3, { 2, 3 })
    local tall, expected = scores:reshape { 2, 1, 3, 3 }, ml.cross_entropy(scores, classes)
    support.close(ml.cross_entropy(tall, classes), expected)
    support.close(ml.cross_entropy(tall, classes:reshape { 2, 1, 3 }), expected)
  end)
end)

describe("sample weights", function()
  local x, y = ml.randn { 2, 4 }, ml.randn { 2, 3 }

  it("scale the terms and leave the count alone", function()
    local model = classifier(ml.loss.mse { weight = 3 })
    local first = ml.mse(model:predict(x)[1], y[1]):item()
    support.close(model:gradients(x, y, { weights = ml.tensor { 4, 0 } }), 3 * 4 * first / 2)
  end)

  it("must match the terms' first axes", function()
    local model = classifier "mse"
    support.fails("sample weights (2x2)", model.step, model, x, y, { weights = ml.ones { 2, 2 } })
  end)

  it("are refused by a function that gives a scalar", function()
    local model = classifier(function(output, label)
      return ml.mse(output, label)
    end)
    support.close(model:gradients(x, y), ml.mse(model:predict(x), y):item())
    support.fails("leave out its final mean", model.step, model, x, y, { weights = ml.ones { 2 } })
  end)
end)
