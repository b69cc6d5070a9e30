local ml = require "moonlet"
local support = require "support"
local nn = ml.nn

describe("batch_norm", function()
  local x = ml.tensor { { 1, 10 }, { 3, 10 } }

  local function compiled(options)
    options.name = "bn"
    local model = ml.model { input = { 2 }, nn.batch_norm(options) }
    model:compile { loss = "mse", optimizer = ml.optim.sgd { lr = 0 }, batch = 2 }
    return model
  end

  it("trains on the batch's statistics, and infers with the running ones", function()
    local model = compiled { momentum = 0.5, eps = 1e-9 }
    support.close(model:step(x, ml.tensor { { -1, 0 }, { 1, 0 } }), 0)
    support.close(model:weights()["bn.running_mean"], { 1, 5 })
    support.close(model:weights()["bn.running_var"], { 1.5, 0.5 })
    local second = 5 / math.sqrt(0.5)
    support.close(model:predict(x), { { 0, second }, { 2 / math.sqrt(1.5), second } })
  end)

  it("keeps its statistics through gradients and a failed step", function()
    local model = compiled {}
    local before = model:weights()
    model:gradients(x, x)
    support.fails("loss", model.step, model, ml.tensor { { 0 / 0, 1 }, { 2, 3 } }, x)
    support.same(model:weights(), before)
  end)

  it("uses the stored statistics on a single sample", function()
    local model = compiled {}
    local before, one = model:weights(), x:slice(1, 1, 1)
    support.close(model:step(one, one), 0)
    support.same(model:weights(), before)
  end)

  it("uses the stored statistics once frozen", function()
    local model = ml.model { input = { 2 }, nn.linear { units = 2 }, nn.batch_norm { name = "bn" } }
    model:compile { loss = "mse", optimizer = ml.optim.sgd { lr = 0.01 }, batch = 2 }
    model:step(x, x)
    model:freeze "bn"
    local mean, expected = model:weights()["bn.running_mean"], ml.mse(model:predict(x), x):item()
    support.close(model:step(x, x), expected)
    support.same(model:weights()["bn.running_mean"], mean)
  end)

  it("is not thrown by a large mean", function()
    support.close(compiled({}):step(x + 1e6, ml.tensor { { -1, 0 }, { 1, 0 } }), 0)
  end)
end)

describe("normalisation", function()
  local cases = {
    { "batch_norm", {}, { 5, 3 } },
    { "batch_norm", { activation = "relu" }, { 2, 3, 4, 2 } },
    { "batch_norm", { affine = false }, { 2, 4, 9 } },
    { "group_norm", { groups = 2, activation = "relu6" }, { 2, 6, 3, 2 } },
    { "instance_norm", { affine = true }, { 2, 5, 3 } },
    { "layer_norm", { eps = 0.1 }, { 2, 3, 11 } },
    { "layer_norm", { axes = 2, bias = false }, { 2, 3, 4 } },
    { "rms_norm", {}, { 5, 9 } },
  }

  for _, case in ipairs(cases) do
    local kind, options, shape = table.unpack(case)
    it(("differentiates and saves %s on %s"):format(kind, table.concat(shape, "x")), function()
      support.check_gradients(nn[kind](options), { shape })
      support.check_round_trip(nn[kind](options), { shape })
    end)
  end

  it("takes its statistics over the right elements", function()
    local x = ml.tensor { { 1, 3, 10, 30 } }
    local pairs_apart = ml.tensor { { -1, 1, -1, 1 } }
    local shapes = { layer_norm = { 2, 2 }, instance_norm = { 1, 2, 1, 2 } }
    for kind, shape in pairs(shapes) do
      support.close(
        nn[kind] { eps = 0, affine = false }(x:reshape(shape)),
        pairs_apart:reshape(shape)
      )
    end
    support.close(nn.group_norm { groups = 2, eps = 0, affine = false }(x), pairs_apart)
    support.close(nn.rms_norm { affine = false }(x), x / math.sqrt(1010 / 4))
  end)

  it("passes an empty tensor", function()
    for _, kind in ipairs { "instance_norm", "layer_norm", "rms_norm" } do
      assert.same({ 0, 2, 3 }, nn[kind] { affine = false }(ml.zeros { 0, 2, 3 }):shape())
    end
  end)

  it("names what does not fit", function()
    support.fails(
      "6 channels do not divide into 4 groups",
      nn.group_norm { groups = 4 },
      ml.input { 6, 2, 2 }
    )
    support.fails("N x T x F or N x C x H x W", nn.instance_norm(), ml.input { 6 })
    support.fails(
      "a batch before its 2 normalised axes",
      nn.layer_norm { axes = 2 },
      ml.input { 6 }
    )
    support.fails("must have a fixed size", nn.layer_norm(), ml.input { 3, -1 })
    support.fails("momentum", nn.batch_norm, { momentum = 2 })
  end)
end)
