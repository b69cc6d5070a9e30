local ml = require "moonlet"
local support = require "support"
local nn = ml.nn

local function infer(layer, ...)
  local model, inputs = support.model_of(layer, { ... })
  return model:predict(inputs)
end

local function ids(list)
  return ml.tensor(list, "i32")
end

describe("attention", function()
  -- With equal scores, each query gets the mean of the values that it may see.
  local flat, values = ml.zeros { 1, 3, 1 }, ml.tensor { { { 2 }, { 4 }, { 9 } } }
  local function means(...)
    return ml.attention(flat, flat, values, ...):reshape { 3 }
  end

  it("is the softmax of scaled products, times the values", function()
    local q, k, v = ml.randn { 2, 5, 4 }, ml.randn { 2, 140, 4 }, ml.randn { 2, 140, 3 }
    support.close(ml.attention(q, k, v), (q:matmul(k:transpose(2, 3)) / 2):softmax(3):matmul(v))
  end)

  it("hides keys by position, length or mask", function()
    support.close(means { causal = true }, { 2, 3, 5 })
    support.close(means(ids { 2 }), { 3, 3, 3 })
    support.close(means(ids { { 1, 0, 1 } }, { causal = true }), { 2, 2, 5.5 })
    support.close(means(ml.tensor { math.log(3), 0, -math.huge }), { 2.5, 2.5, 2.5 })
  end)

  it("gives zeros to a query that sees nothing", function()
    support.same(means(ids { 0 }), { 0, 0, 0 })
    support.close(means(ids { { 1 }, { 0 }, { 1 } }), { 5, 0, 5 })
  end)

  it("passes NaN on, but not from padding", function()
    local spoilt = ml.tensor { { { 1 }, { 1 }, { 0 / 0 } } }
    support.same(ml.attention(flat, spoilt, values), flat / 0)
    support.close(ml.attention(flat, spoilt, spoilt, ids { 2 }), flat + 1)
  end)

  it("has the right gradients, a learned mask's too, and can be saved", function()
    local options = { heads = 4, kv_heads = 2, causal = true, scale = 0.6 }
    local inputs = { { 2, 3, 8 }, { 2, 5, 4 }, { 2, 5, 6 }, { 2, 1, 3, 5 } }
    support.check_gradients(nn.attention(options), inputs)
    support.check_round_trip(nn.attention(options), inputs)
  end)

  it("drops weights in training alone, and its gradient drops the same ones", function()
    local inputs = { { 2, 6, 4 }, { 2, 6, 4 }, { 2, 6, 4 } }
    support.check_gradients(nn.attention { dropout = 0.5 }, inputs)
    local model = ml.model { input = { 6, 4 }, nn.multi_head_attention { dropout = 0.5 } }
    model:compile { loss = "mse", optimizer = ml.optim.sgd { lr = 0 }, batch = 2 }
    local x = ml.randn { 2, 6, 4 }
    local y = model:predict(x)
    support.same(model:predict(x), y)
    local first = model:step(x, y)
    assert.is_true(first > 1e-4)
    assert.not_equal(first, model:step(x, y))
  end)

  it("names what does not fit", function()
    local x = ml.zeros { 2, 3, 6 }
    support.fails("does not divide into 4 heads", ml.attention, x, x, x, { heads = 4 })
    support.fails("multiple of kv_heads", ml.attention, x, x, x, { heads = 3, kv_heads = 2 })
    support.fails("are 6 wide, but the key's are 2", ml.attention, x, ml.zeros { 2, 3, 2 }, x)
    support.fails("same batch and length", ml.attention, x, x, ml.zeros { 2, 4, 6 })
    support.fails("must be N x T x F", ml.attention, x[1], x, x)
    support.fails("no keys", ml.attention, x, ml.zeros { 2, 0, 6 }, ml.zeros { 2, 0, 6 })
    support.fails("N x 1 x 1 x keys", ml.attention, x, x, x, ml.ones { 2, 3 })
    support.fails("sample 2 has the length 4, outside 0 to 3", ml.attention, x, x, x, ids { 3, 4 })
  end)
end)

describe("multi_head_attention", function()
  it("takes its mask as the last input, wherever that is", function()
    local layer, x, lengths =
      nn.multi_head_attention { heads = 2 }, ml.randn { 2, 3, 4 }, ids { 1, 2 }
    local expected = infer(layer, x, x, x, lengths)
    support.close(infer(layer, x, lengths), expected)
    support.close(infer(layer, x, x, lengths), expected)
    support.close(
      infer(layer, x, ml.tensor({ 0, -1e9, -1e9 }):expand { 2, 1, 1, 3 })[1],
      expected[1]
    )
  end)

  it("can give its weights", function()
    local layer = nn.multi_head_attention { heads = 2, causal = true, return_weights = true }
    local weights = infer(layer, ml.zeros { 2, 2, 4 }, ids { 2, 0 })[2]
    local seen, blind = { { 1, 0 }, { 0.5, 0.5 } }, { { 0, 0 }, { 0, 0 } }
    support.close(weights, { { seen, seen }, { blind, blind } })
  end)

  it("differentiates and saves", function()
    local grouped = { heads = 4, kv_heads = 2, head_size = 2, rotary = true, return_weights = true }
    for _, options in ipairs { { heads = 2 }, grouped } do
      local inputs = { { 2, 3, 6 }, ids { 2, 0 } }
      support.check_gradients(nn.multi_head_attention(options), inputs)
      support.check_round_trip(nn.multi_head_attention(options), inputs)
    end
  end)

  it("says how to fit an odd width", function()
    support.fails("set head_size", nn.multi_head_attention { heads = 4 }, ml.input { 3, 6 })
  end)
end)

describe("mol_attention", function()
  local options = { units = 4, mixtures = 2, return_state = true }

  it("differentiates and saves", function()
    local inputs = { { 2, 3 }, { 2, 5, 4 }, { 2, 2 }, ids { 5, 2 } }
    support.check_gradients(nn.mol_attention(options), inputs)
    support.check_round_trip(nn.mol_attention(options), inputs)
  end)

  it("needs a centre for each mixture", function()
    local query, values = ml.input { 3 }, ml.input { -1, 4 }
    support.fails("must be N x 2", nn.mol_attention(options), query, values, ml.input { 3 })
  end)
end)
