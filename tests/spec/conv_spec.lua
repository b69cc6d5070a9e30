local ml = require "moonlet"
local support = require "support"
local nn = ml.nn

local function counting(shape)
  local count = 1
  for _, size in ipairs(shape) do
    count = count * size
  end
  return (ml.arange(count):to "f32" + 1):reshape(shape)
end

local function predict_with(layer, weight, x)
  local model = support.model_of(layer, { x })
  model:set_weights { [next(model:weights())] = weight }
  return model:predict(x)
end

local function weight_shapes(layer, shape)
  local shapes = {}
  for name, weight in pairs(support.model_of(layer, { shape }):weights()) do
    shapes[name:match "[^.]+$"] = weight:shape()
  end
  return shapes
end

describe("convolution", function()
  it("slides the kernel without flipping it", function()
    local x, weight = counting { 1, 1, 3, 3 }, ml.tensor { { { { 1, 0 }, { 0, 10 } } } }
    support.close(ml.conv2d(x, weight), { { { { 51, 62 }, { 84, 95 } } } })
    support.close(
      x:conv2d(weight, ml.tensor { 0.5 }, { stride = 2, padding = 1 }),
      { { { { 10.5, 30.5 }, { 70.5, 95.5 } } } }
    )
  end)

  it("pads four sides apart, and 'same' puts the odd element after", function()
    local x, ones = counting { 1, 1, 2, 2 }, ml.ones { 1, 1, 2, 2 }
    support.close(x:conv2d(ones, { padding = { 1, 0, 0, 1 } }), { { { { 3, 2 }, { 10, 6 } } } })
    support.close(x:conv2d(ones, { padding = "same" }), { { { { 10, 6 }, { 7, 4 } } } })
    local strided = nn.conv2d { filters = 2, kernel = 3, stride = { 2, 3 }, padding = "same" }
    assert.same({ 1, 2, 4, 3 }, strided(ml.zeros { 1, 1, 7, 9 }):shape())
  end)

  it("spreads each pixel over the kernel when transposed", function()
    local layer = nn.conv2d_transpose { filters = 1, kernel = { 1, 3 }, stride = 2, bias = false }
    local weight, x = ml.tensor { { { { 1, 10, 100 } } } }, counting { 1, 1, 1, 2 }
    support.close(predict_with(layer, weight, x), { { { { 1, 10, 102, 20, 200 } } } })
    for kernel = 1, 5 do
      local same =
        nn.conv2d_transpose { filters = 2, kernel = kernel, stride = 3, padding = "same" }
      assert.same({ 1, 2, 12, 15 }, same(ml.zeros { 1, 1, 4, 5 }):shape())
    end
  end)

  it("sees only the past when causal, on sequences of any length", function()
    local model = ml.model {
      input = { -1, 1 },
      nn.conv1d { name = "c", filters = 1, kernel = 2, dilation = 2, padding = "causal" },
    }
    model:set_weights { ["c.weight"] = ml.tensor { { { 10, 1 } } }, ["c.bias"] = ml.zeros { 1 } }
    support.close(model:predict(counting { 1, 4, 1 }), { { { 1 }, { 2 }, { 13 }, { 24 } } })
    support.close(model:predict(counting { 1, 1, 1 }), { { { 1 } } })
  end)

  it("has PyTorch's weight shapes", function()
    local options, image = { filters = 6, kernel = { 2, 3 }, groups = 2 }, { 1, 4, 5, 5 }
    assert.same({ weight = { 6, 2, 2, 3 }, bias = { 6 } }, weight_shapes(nn.conv2d(options), image))
    assert.same({ 4, 3, 2, 3 }, weight_shapes(nn.conv2d_transpose(options), image).weight)
    local depthwise = nn.depthwise_conv2d { kernel = 3, multiplier = 2, bias = false }
    assert.same({ weight = { 8, 1, 3, 3 } }, weight_shapes(depthwise, image))
    local sequence = nn.conv1d { filters = 6, kernel = 3 }
    assert.same({ 6, 4, 3 }, weight_shapes(sequence, { 1, 9, 4 }).weight)
  end)

  it("lets NaN through its activation", function()
    for _, channels in ipairs { 1, 32 } do
      local layer = nn.conv2d { filters = channels, kernel = 3, padding = 1, activation = "relu" }
      local model, inputs = support.model_of(layer, { ml.zeros { 2, channels, 8, 8 } / 0 })
      local sum = model:predict(inputs):sum():item()
      assert.is_true(sum ~= sum)
    end
  end)

  it("takes an empty batch", function()
    assert.same({ 0, 3, 2, 2 }, ml.zeros({ 0, 2, 4, 4 }):conv2d(ml.ones { 3, 2, 3, 3 }):shape())
  end)

  local image = { 2, 4, 6, 5 }
  local cases = {
    { "conv2d", { filters = 6, kernel = { 3, 2 }, stride = 2, padding = "same", groups = 2 } },
    { "conv2d", { filters = 3, kernel = 2, dilation = { 2, 3 }, padding = { 0, 1, 2, 3 } } },
    { "conv2d", { filters = 3, kernel = 1, activation = "tanh" } },
    { "conv2d", { filters = 32, kernel = 3, padding = 1 }, { 2, 24, 8, 7 } },
    {
      "conv2d_transpose",
      { filters = 2, kernel = 3, stride = 2, padding = 1, output_padding = 1 },
    },
    { "conv2d_transpose", { filters = 2, kernel = 1, stride = 2, padding = "same" } },
    { "depthwise_conv2d", { kernel = 3, stride = 2, padding = 1 } },
    { "depthwise_conv2d", { kernel = 2, multiplier = 3 } },
    { "conv1d", { filters = 5, kernel = 3, stride = 2, padding = "causal" }, { 2, 9, 3 } },
  }
  for number, case in ipairs(cases) do
    local kind, options, shape = case[1], case[2], case[3] or image
    it(("differentiates and saves %s (case %d)"):format(kind, number), function()
      support.check_gradients(nn[kind](options), { shape })
      support.check_round_trip(nn[kind](options), { shape })
    end)
  end

  it("refuses options that do not go together", function()
    for text, case in pairs {
      ["groups (2) must divide filters (3)"] = { "conv2d", groups = 2 },
      ["'stride' takes 1 or 2 numbers, got 3"] = { "conv2d", stride = { 1, 1, 1 } },
      ["'kernel' takes 1 number, got 2"] = { "conv1d", kernel = { 3, 3 } },
      ["'padding' takes 1, 2 or 4 numbers, got 3"] = { "conv2d", padding = { 1, 1, 1 } },
      ["'causal' is for conv1d"] = { "conv2d", padding = "causal" },
      ["did you mean 'same'"] = { "conv2d", padding = "sane" },
      ["option 'padding' must be"] = { "conv2d", padding = -1 },
      ["option 'dilation' must be"] = { "conv2d", dilation = 0 },
      ["output_padding must be less"] = { "conv2d_transpose", output_padding = 1 },
    } do
      local kind = table.remove(case)
      case.filters, case.kernel = 3, case.kernel or 3
      support.fails(text, nn[kind], case)
    end
  end)

  it("refuses inputs that do not fit", function()
    local x = ml.input { 3, 4, 4 }
    support.fails("N x C x H x W", nn.conv2d { filters = 2, kernel = 3 }, ml.input { 4, 4 })
    support.fails("N x T x F", nn.conv1d { filters = 2, kernel = 3 }, x)
    support.fails("the input's channels (3)", nn.conv2d { filters = 2, kernel = 3, groups = 2 }, x)
    support.fails("width with padding is 4", nn.conv2d { filters = 2, kernel = { 3, 5 } }, x)
    support.fails("removes all", nn.conv2d_transpose { filters = 2, kernel = 1, padding = 2 }, x)
    local weight = ml.ones { 2, 3, 1, 1 }
    support.fails("has 5 channels", ml.conv2d, ml.ones { 1, 5, 4, 4 }, weight)
    support.fails("height is 0", ml.conv2d, ml.ones { 1, 3, 0, 4 }, weight)
    support.fails("f32", ml.conv2d, ml.ones({ 1, 3, 4, 4 }, "i32"), weight)
    support.fails("there are 2 filters", ml.conv2d, x, weight, ml.ones { 3 })
    support.fails("the weight must be", ml.conv2d, x, ml.ones { 2, 3 })
  end)
end)
