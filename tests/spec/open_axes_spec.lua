local ml = require "moonlet"
local support = require "support"

local fails, nn = support.fails, ml.nn

-- Each layer shortens its input four times, so nine of them need over 260,000 steps.
local function strided(x, padding)
  for _ = 1, 9 do
    x = nn.conv1d { filters = 1, kernel = 4, stride = 4, padding = padding }(x)
  end
  return x
end

describe("an open axis", function()
  it("goes through a stack that needs a very long input, which is saved and trained", function()
    local input = ml.input { -1, 1 }
    local model = ml.model { inputs = input, outputs = strided(input, 0) }
    local x = ml.rand { 1, 2 * 262144, 1 }
    support.same(support.reloaded(model):predict(x), model:predict(x))
    assert.same({ 1, 2, 1 }, model:predict(x):shape())
    model:compile { loss = "mse", optimizer = ml.optim.sgd {}, batch = 1 }
    assert.is_true(model:step(x, ml.ones { 1, 2, 1 }) > 0)
    fails("the kernel spans 4, but", model.predict, model, ml.rand { 1, 1000, 1 })
  end)

  it("is refused with the length that it was given, if a stack needs more", function()
    local input = strided(ml.input { -1, 1 }, 0)
    fails("6451200 long; for longer inputs, give a fixed size", strided, input, 0)
  end)

  it("stays open however far strides shorten it", function()
    local output = strided(ml.input { -1, 1 }, 2)
    assert.same({ -1, -1, 1 }, output:shape())
    fails("must have a fixed size", nn.linear { units = 1 }, output:transpose(2, 3))
  end)

  it("joins a branch of such a stack with others", function()
    local sound, video = ml.input { -1, 1 }, ml.input { -1, -1, -1 }
    local long = strided(sound, 0)
    local joined = ml.concat({ long, sound }, 2)
    local pooled = joined:mean(2) + video:mean(4):mean(3):mean(2):unsqueeze(2)
    assert.same({ -1, -1, 1 }, joined:shape())
    assert.same({ -1, 1 }, pooled:shape())
  end)

  it("can be cut in frames of any usual size", function()
    local input = ml.input { -1 }
    local model = ml.model { inputs = input, outputs = input:reshape { input:size(1), -1, 512 } }
    assert.same({ 2, 3, 512 }, model:predict(ml.rand { 2, 1536 }):shape())
  end)
end)
