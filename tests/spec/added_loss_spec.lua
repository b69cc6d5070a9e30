local ml = require "moonlet"
local support = require "support"

local close, fails, nn = support.close, support.fails, ml.nn

-- A product that adds to the loss whatever `term` makes of its output and its weight.
local penalized = nn.define {
  name = "penalized",
  options = { term = { "function", required = true } },
  forward = function(self, x)
    local w = self:weight("weight", { 3, x:size(-1) })
    local y = ml.linear(x, w)
    self:add_loss(self.term(y, w))
    return y
  end,
}

local function activity(y)
  return y * y
end

local function decay(_, w)
  return (w * w):sum()
end

local function new_model(term, settings)
  ml.seed(1)
  local model = ml.model { input = { 4 }, penalized { name = "p", term = term } }
  settings = settings or { loss = "cross_entropy" }
  settings.optimizer = ml.optim.sgd { lr = 0.1 }
  model:compile(settings)
  return model
end

describe("a term that a layer adds to the loss", function()
  local x, y
  before_each(function()
    ml.seed(2)
    x, y = ml.randn { 6, 4 }, ml.tensor({ 0, 1, -100, 2, -100, 1 }, "i32")
  end)

  it("counts in steps, gradients and evaluation", function()
    local model = new_model(decay)
    local plain = new_model(function(_, w)
      return w * 0
    end)
    local w = model:weights()["p.weight"]
    local loss, gradients = model:gradients(x, y)
    local plain_loss, plain_gradients = plain:gradients(x, y)
    assert.near(plain_loss + (w * w):sum():item(), loss, 1e-5)
    close(plain_gradients["p.weight"] + w * 2, gradients["p.weight"])
    assert.near(loss, model:evaluate(ml.data.tensors(x, y)).loss, 1e-5)
    assert.near(loss, model:step(x, y), 1e-5)
    close(w - gradients["p.weight"] * 0.1, model:weights()["p.weight"])
  end)

  it("accumulates as one batch does, though labels are ignored unevenly", function()
    for _, term in ipairs { activity, decay } do
      local whole = new_model(term)
      local parts = new_model(term, { loss = "cross_entropy", accumulate = 2 })
      whole:step(x, y)
      parts:step(x:slice(1, 1, 2), y:slice(1, 1, 2))
      parts:step(x:slice(1, 3, 6), y:slice(1, 3, 6))
      close(whole:weights()["p.weight"], parts:weights()["p.weight"])
    end
  end)

  it("can be the whole loss, and is saved with the model", function()
    local model = new_model(activity, {})
    local expected = activity(model:predict(x)):mean():item()
    for _, each in ipairs { model:clone(), support.reloaded(model), model } do
      assert.near(expected, each:step(x), 1e-5)
      assert.is_true(each:step(x) < expected)
    end
  end)

  it("counts once for each call, whichever outputs are used", function()
    local pair = nn.define {
      forward = function(self, input)
        self:add_loss(input)
        self:add_loss(input * 2)
        return input + self:weight("shift", {}), input
      end,
    }()
    local input = ml.input { 4 }
    local first, second = pair(input)
    local _, third = pair(input)
    local model = ml.model { inputs = input, outputs = first + second + third }
    model:compile { optimizer = ml.optim.sgd { lr = 0.1 } }
    assert.near(6 * x:mean():item(), model:gradients(x), 1e-5)
  end)

  it("keeps a batch whole in training if it mixes samples, but not in prediction", function()
    local function spread(output)
      return activity(output - output:mean(1))
    end
    local function micro_batch(term, settings)
      local model =
        ml.model { input = { 4 }, nn.linear { units = 4096 }, penalized { term = term } }
      settings.batch, settings.memory = 256, "2MiB"
      model:compile(settings)
      return model:plan().micro_batch
    end
    assert.is_true(micro_batch(activity, { optimizer = ml.optim.sgd { lr = 0.1 } }) < 256)
    assert.is_true(micro_batch(spread, {}) < 256)
    fails("cannot be met", micro_batch, spread, { optimizer = ml.optim.sgd { lr = 0.1 } })
  end)

  it("must be a float symbol, given inside forward", function()
    fails("a term of the loss must be a float, got i64", new_model, function(output)
      return output:argmax(2)
    end)
    fails("computed from symbols or weights", new_model, function()
      return ml.ones { 1 }
    end)
    local kept
    local input = ml.input { 4 }
    nn.define {
      forward = function(self, value)
        kept = self
        return value
      end,
    }()(input)
    fails("only inside its own forward", kept.add_loss, kept, input)
  end)
end)
