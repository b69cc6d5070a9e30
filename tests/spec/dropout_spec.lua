local ml = require "moonlet"
local support = require "support"
local nn = ml.nn
local close, same = support.close, support.same

local SHAPE = { 4, 3, 20, 30 }

-- A model that passes ones, times a weight of ones, through `subject`; its loss is the mean square.
local function noisy_model(subject, memory)
  ml.seed(1)
  local x = ml.input { table.unpack(SHAPE, 2) }
  local weight = nn.parameter { name = "w", shape = { table.unpack(SHAPE, 2) } }
  local model = ml.model { inputs = x, outputs = subject(x * weight(x)) }
  model:set_weights { ["w.weight"] = ml.ones(SHAPE)[1] }
  model:compile {
    loss = "mse",
    optimizer = ml.optim.sgd { lr = 0 },
    batch = SHAPE[1],
    memory = memory,
  }
  return model
end

local function step(model)
  return model:step(ml.ones(SHAPE), ml.zeros(SHAPE))
end

describe("dropout and noise", function()
  it("do nothing outside training", function()
    for _, layer in ipairs { nn.dropout(), nn.gaussian_noise() } do
      local x = ml.randn { 2, 9 }
      same(layer(x), x)
      same(support.check_round_trip(layer, { x }):predict(x), x)
    end
  end)

  it("keep the mean and add the right variance", function()
    close(step(noisy_model(nn.dropout { rate = 0.2 })), 1 / 0.8, 0.02)
    close(step(noisy_model(nn.gaussian_noise { deviation = 2 })), 1 + 4, 0.05)
    close(step(noisy_model(nn.dropout { rate = 0 })), 1)
    same(step(noisy_model(nn.dropout { rate = 1 })), 0)
  end)

  it("draw anew for each step and each use, but alike for one seed", function()
    local model = noisy_model(nn.dropout())
    local first = step(model)
    assert.not_equal(first, step(model))
    assert.equal(first, step(noisy_model(nn.dropout())))
    local layer = nn.dropout()
    local twice = noisy_model(function(x)
      return layer(x) - layer(x)
    end)
    close(step(twice), 2, 0.05)
  end)

  it("give the gradient the same draws, between permutes too", function()
    for _, layer in ipairs { nn.dropout(), nn.gaussian_noise() } do
      support.check_gradients(layer, { { 3, 4 } })
      support.check_gradients(function(x)
        return layer(x:permute { 1, 3, 2 }):permute({ 1, 3, 2 }):square()
      end, { { 2, 3, 4 } })
    end
  end)

  it("draw the same when a budget splits the batch", function()
    local function subject(x)
      return nn.gaussian_noise()(nn.dropout()(x:permute { 1, 3, 4, 2 })):permute { 1, 4, 2, 3 }
    end
    local whole = noisy_model(subject)
    local split = noisy_model(subject, whole:plan().peak - whole:plan().arena // 4)
    assert.is_true(split:plan().micro_batch < SHAPE[1])
    close(step(split), step(whole))
  end)

  it("refuse a rate that is no chance", function()
    support.fails("'rate' must be a number from 0 to 1", nn.dropout, { rate = 1.5 })
    support.fails("'deviation' must be a number from 0", nn.gaussian_noise, { deviation = -1 })
  end)
end)
