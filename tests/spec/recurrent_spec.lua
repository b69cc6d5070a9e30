local ml = require "moonlet"
local support = require "support"
local nn = ml.nn

local function lengths_of(list)
  return ml.tensor(list, "i32")
end

-- The weights of `model`, under the names that a cell gives them.
local function as_cell_weights(model)
  local weights = {}
  for name, weight in pairs(model:weights()) do
    weights[name:gsub("_l0$", "")] = weight
  end
  return weights
end

for _, kind in ipairs { "rnn", "lstm", "gru" } do
  describe(kind, function()
    local function open_model(options)
      local x, lengths = ml.input { -1, 3 }, ml.input({}, "i32")
      return ml.model { inputs = { x, lengths }, outputs = nn[kind](options)(x, lengths) }
    end

    it("has the right gradients", function()
      support.check_gradients(nn[kind] { units = 3, bias = false }, { { 2, 3, 4 } })
      support.check_gradients(
        nn[kind] { units = 3, sequences = true, bidirectional = true, layers = 2 },
        { { 3, 4, 2 }, lengths_of { 4, 1, 3 } },
        { probes = 4 }
      )
      support.check_gradients(nn[kind .. "_cell"] { units = 3 }, { { 2, 4 }, { 2, 3 } })
    end)

    it("equals its cell, applied step by step", function()
      local whole, inputs = support.model_of(nn[kind] { name = "r", units = 5 }, { { 2, 4, 3 } })
      local cell = nn[kind .. "_cell"] { name = "r", units = 5 }
      local unrolled = support.model_of(function(x)
        local state = {}
        for t = 1, 4 do
          state = { cell(x:slice(2, t, t):reshape { -1, 3 }, table.unpack(state)) }
        end
        return state[1]
      end, inputs)
      unrolled:set_weights(as_cell_weights(whole))
      support.close(unrolled:predict(inputs), whole:predict(inputs))
    end)

    it("treats a padded sample as the same one cut short", function()
      local x = ml.randn { 2, 6, 3 }
      local cut = { x:slice(1, 2, 2):slice(2, 1, 4), lengths_of { 4 } }
      local last = open_model { units = 4, bidirectional = true }
      support.close(last:predict({ x, lengths_of { 6, 4 } })[2], last:predict(cut)[1])
      local every = open_model { units = 4, bidirectional = true, sequences = true }
      local padded = every:predict({ x, lengths_of { 6, 4 } })[2]
      support.close(padded:slice(1, 1, 4), every:predict(cut)[1])
      support.same(padded:slice(1, 5, 6), ml.zeros { 2, 8 })
    end)

    it("names a length out of range", function()
      local model, x = open_model { units = 2 }, ml.zeros { 2, 5, 3 }
      for _, length in ipairs { 0, 6, -1 } do
        local message = ("sample 2 has length %d, outside 1 to 5"):format(length)
        support.fails(message, model.predict, model, { x, lengths_of { 5, length } })
      end
    end)

    it("carries its state from batch to batch if stateful", function()
      local x = ml.randn { 2, 6, 3 }
      local plain = ml.model { input = { -1, 3 }, nn[kind] { name = "r", units = 4 } }
      local layer = nn[kind] { name = "r", units = 4, stateful = true }
      local stateful = ml.model { input = { -1, 3 }, layer }
      stateful:set_weights(plain:weights())
      stateful:predict(x:slice(2, 1, 2))
      support.close(stateful:predict(x:slice(2, 3, 6)), plain:predict(x))
    end)

    it("passes a NaN on to its own sample alone", function()
      local x = ml.zeros { 2, 3, 1 }
      x[1][1][1] = 0 / 0
      local last = support.model_of(nn[kind] { units = 1 }, { x }):predict(x)
      assert.is_true(last[1][1] ~= last[1][1])
      assert.is_true(last[2][1] == last[2][1])
    end)

    it("is saved and loaded", function()
      local layer = nn[kind] { units = 3, bidirectional = true, layers = 2, dropout = 0.5 }
      support.check_round_trip(layer, { { 2, 4, 3 }, lengths_of { 2, 4 } })
      support.check_round_trip(nn[kind] { units = 3, stateful = true }, { { 2, 4, 3 } })
      support.check_round_trip(nn[kind .. "_cell"] { units = 3 }, { { 2, 4 } })
    end)
  end)
end

describe("recurrent layers", function()
  it("refuse inputs and options that do not fit", function()
    local x = ml.zeros { 2, 5, 3 }
    support.fails("N x T x F", nn.lstm { units = 2 }, ml.zeros { 2, 3 })
    support.fails("the lengths", nn.lstm { units = 2 }, x, ml.ones { 2 })
    support.fails("one integer for each sample", nn.gru { units = 2 }, x, lengths_of { 1, 2, 3 })
    support.fails("layers of 2 or more", nn.gru, { units = 2, dropout = 0.5 })
    support.fails("h must be 5x2, not 5x3", nn.gru_cell { units = 2 }, x[1], x[1])
  end)

  it("refuse a sequence of no steps", function()
    local model = ml.model { input = { -1, 4 }, nn.lstm { units = 2 } }
    support.fails("3x0x4", model.predict, model, ml.zeros { 3, 0, 4 })
  end)

  it("drop out between stacked layers", function()
    local layer = nn.gru { name = "r", units = 3, layers = 2, dropout = 1 }
    local model, inputs = support.model_of(layer, { { 2, 4, 3 } })
    model:compile { loss = "mse", optimizer = ml.optim.sgd { lr = 0.1 }, batch = 2 }
    local _, gradients = model:gradients(inputs, ml.ones { 2, 3 })
    support.same(gradients["r.weight_ih_l0"], ml.zeros { 9, 3 })
    assert.is_true(gradients["r.weight_hh_l1"]:abs():max():item() > 0)
  end)

  it("zone out about the given share of units in training", function()
    local cell = nn.zoneout_lstm_cell { units = 50, hidden_zoneout = 0.3 }
    local model, inputs = support.model_of(function(x, h)
      return (cell(x, h))
    end, { { 40, 3 }, { 40, 50 } })
    local function unchanged(output, old)
      return output:eq(old):to "f32"
    end
    model:compile { loss = unchanged, optimizer = ml.optim.sgd { lr = 0 }, batch = 40 }
    support.close(model:gradients(inputs, inputs[2]), 0.3, 0.03)
  end)
end)
