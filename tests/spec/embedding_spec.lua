local ml = require "moonlet"
local support = require "support"
local nn = ml.nn
local fails = support.fails

describe("embedding", function()
  local function model_with(options)
    local ids = ml.input({ 2 }, "i32")
    options.name, options.vocab, options.units = "words", 4, 3
    local model = ml.model { inputs = ids, outputs = nn.embedding(options)(ids) }
    model:compile { loss = "mse", optimizer = ml.optim.sgd { lr = 1 }, batch = 2 }
    return model
  end

  it("gives rows of its weight", function()
    local model = model_with {}
    local rows = model:weights()["words.weight"]:totable()
    assert.same({ { rows[4], rows[1] } }, model:predict(ml.tensor({ { 3, 0 } }, "i32")):totable())
  end)

  it("keeps the padding row at zero, and trains only the rows that it reads", function()
    local model = support.reloaded(model_with { padding_id = 1, init = "ones" })
    model:step(ml.tensor({ { 1, 2 }, { 2, 2 } }, "i32"), ml.zeros { 2, 2, 3 })
    local expected = ml.tensor { { 1, 1, 1 }, { 0, 0, 0 }, { 0.5, 0.5, 0.5 }, { 1, 1, 1 } }
    support.close(model:weights()["words.weight"], expected)
  end)

  it("names the layer, sample, value and range of a bad id, and changes nothing", function()
    local model = model_with {}
    local before = model:weights()["words.weight"]:totable()
    local ids, y = ml.tensor({ { 0, 1 }, { 4, 2 } }, "i32"), ml.zeros { 2, 2, 3 }
    fails("sample 2: id 4 is outside 0 to 3 (ids start at 0)", model.step, model, ids, y)
    fails("words", model.predict, model, ids)
    assert.same(before, model:weights()["words.weight"]:totable())
  end)

  it("refuses float ids and a padding id outside the vocabulary", function()
    fails("integer dtype", nn.embedding { vocab = 2, units = 2 }, ml.input { 3 })
    fails("padding_id 4 is outside 0 to 3", model_with, { padding_id = 4 })
  end)
end)

describe("positional encoding", function()
  it("adds sines and cosines to any number of steps", function()
    local model = support.reloaded(ml.model { input = { -1, 3 }, nn.positional_encoding() })
    for _, steps in ipairs { 1, 3000 } do
      local t, slow = steps - 1, 10000 ^ (-2 / 3)
      local expected = ml.tensor { math.sin(t), math.cos(t), math.sin(t * slow) } + 1
      support.close(model:predict(ml.ones { 1, steps, 3 })[1][steps], expected)
    end
  end)

  it("learns the first rows of a weight, and refuses longer inputs", function()
    local layer = nn.positional_encoding { name = "at", learned = true, max_length = 3 }
    local model = support.reloaded(ml.model { input = { -1, 2 }, layer })
    local rows = model:weights()["at.weight"]
    assert.same(rows:slice(1, 1, 2):totable(), model:predict(ml.zeros { 1, 2, 2 })[1]:totable())
    fails("4 steps, but max_length is 3", model.predict, model, ml.zeros { 1, 4, 2 })
    fails("needs the option 'max_length'", nn.positional_encoding, { learned = true })
    support.check_gradients(layer, { { 2, 2, 2 } })
  end)
end)

describe("rotary embedding", function()
  it("turns halves or neighbours", function()
    local x = ml.tensor { { { 1, 2, 3, 4 }, { 1, 1, 0, 0 } } }
    local cos, sin = math.cos, math.sin
    local halves = { { 1, 2, 3, 4 }, { cos(1), cos(0.1), sin(1), sin(0.1) } }
    support.close(x:rotary_embedding { base = 100 }, ml.tensor { halves })
    local neighbours = { { 1, 2, 3, 4 }, { cos(1) - sin(1), cos(1) + sin(1), 0, 0 } }
    support.close(x:rotary_embedding { interleaved = true }, ml.tensor { neighbours })
    fails("4 features do not split into 4 heads of an even size", x.rotary_embedding, x, 4)
  end)

  for _, interleaved in ipairs { false, true } do
    it("is saved, and matches finite differences", function()
      ml.seed(4)
      local x = ml.randn { 2, 3, 12 }
      local layer = nn.rotary_embedding { heads = 2, base = 50, interleaved = interleaved }
      support.close(support.reloaded(ml.model { input = { -1, 12 }, layer }):predict(x), layer(x))
      support.check_gradients(layer, { x })
    end)
  end
end)
