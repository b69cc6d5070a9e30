local ml = require "moonlet"
local support = require "support"

local fails, nn = support.fails, ml.nn

local gated = nn.define {
  name = "gated",
  options = {
    units = { "integer", required = true, min = 1 },
    gate = { "string", default = "silu", choices = { "silu", "sigmoid" } },
  },
  forward = function(self, x)
    local shape = { self.units, x:size(-1) }
    local gate = ml[self.gate](ml.linear(x, self:weight("gate", shape)))
    return gate * ml.linear(x, self:weight("up", shape)) + self:weight("shift", {}, { value = 2 })
  end,
}

local function weight_names(model)
  local names = {}
  for name in pairs(model:weights()) do
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

local function layer_of(forward)
  return nn.define { name = "mine", forward = forward }()
end

describe("nn.define", function()
  it("computes, differentiates and saves like any layer", function()
    local model, inputs = support.model_of(gated { name = "g", units = 3 }, { { 4, 5 } })
    local x, w = inputs[1], model:weights()
    local expected = ml.linear(x, w["g.gate"]):silu() * ml.linear(x, w["g.up"]) + 2
    support.close(model:predict(x), expected)
    support.check_gradients(gated { units = 3, gate = "sigmoid" }, { { 4, 5 } })
    support.check_round_trip(gated { units = 3 }, { { 4, 5 } })
  end)

  it("takes rows of a weight, but does not take a batch for a list", function()
    local affine = nn.define {
      name = "affine",
      forward = function(self, input)
        local rows = self:weight("rows", { 2, 3 })
        return input * rows[1] + rows[-1]
      end,
    }
    local model = ml.model { input = { 3 }, affine { name = "f" } }
    local rows = model:weights()["f.rows"]
    support.close(model:predict(ml.full({ 1, 3 }, 2))[1], 2 * rows[1] + rows[2])
    support.fails("one symbol, ?x3, and not a list", function()
      return ml.input({ 3 })[1]
    end)
  end)

  it("checks options", function()
    fails("gated: option 'units' is required", gated)
    fails("did you mean 'units'", gated, { unit = 1 })
    fails("did you mean 'trainable'", gated, { units = 1, trainabel = false })
    fails("must be of type integer, got 1.5", gated, { units = 1.5 })
    fails("at least 1", gated, { units = 0 })
    fails("did you mean 'silu'", gated, { units = 1, gate = "selu" })
    fails("'forward' is required", nn.define, {})
    fails("did you mean 'integer'", nn.define, { forward = print, options = { n = { "integre" } } })
    fails("called 'name'", nn.define, { forward = print, options = { name = "string" } })
  end)

  it("names its sublayers, and shares them between calls", function()
    local block = nn.define {
      forward = function(_, x)
        return nn.linear { name = "fc", units = 2, bias = false }(gated { units = 2 }(x))
      end,
    } { name = "block" }
    local names = weight_names(ml.model { input = { 2 }, block, block })
    assert.same({ "block.fc.weight", "block.gated_1.gate" }, { names[1], names[2] })
    assert.equal(4, #names)
  end)

  it("takes and gives several values", function()
    local layer = layer_of(function(_, a, absent, b)
      assert.is_nil(absent)
      return a + b, a - b
    end)
    support.same({ layer(ml.tensor { 5 }, nil, ml.tensor { 2 }) }, { { 7 }, { 3 } })
  end)

  it("survives a forward that fails, yields, calls itself or gives nothing", function()
    local x, misbehave = ml.input { 2 }, nil
    local layer = layer_of(function(_, input)
      return misbehave(input)
    end)
    for message, action in pairs {
      ["mine: "] = function(input)
        return input:matmul(ml.ones { 3, 3 })
      end,
      yield = coroutine.yield,
      ["cannot call itself"] = layer,
      ["returned nil"] = function() end,
      ["got string"] = tostring,
    } do
      misbehave = action
      fails(
        message,
        coroutine.wrap(function()
          return layer(x)
        end)
      )
    end
    misbehave = ml.exp
    assert.equal("symbol", ml.type(layer(x)))
  end)
end)

describe("layer:weight", function()
  it("ties weights", function()
    local embedding = nn.embedding { name = "tokens", vocab = 5, units = 3 }
    local function tied(ids)
      return ml.linear(embedding(ids), embedding:weight "weight")
    end
    local ids = ml.tensor({ { 0, 4 }, { 2, 2 } }, "i32")
    assert.same({ "tokens.weight" }, weight_names(support.model_of(tied, { ids })))
    support.check_gradients(tied, { ids })
    fails("no weight 'wieght'", embedding.weight, embedding, "wieght")
  end)
end)

describe("nn.time_distributed", function()
  it("applies a layer to each step of an open axis", function()
    local frame = ml.model { input = { 1, 4, 4 }, nn.conv2d { filters = 2, kernel = 3 } }
    local clip = ml.model { input = { -1, 1, 4, 4 }, nn.time_distributed(frame) }
    local x = ml.randn { 2, 3, 1, 4, 4 }
    support.close(support.reloaded(clip):predict(x)[2], frame:predict(x[2]))
    support.check_gradients(nn.time_distributed(nn.linear { units = 2 }), { { 2, 3, 4 } })
  end)
end)
