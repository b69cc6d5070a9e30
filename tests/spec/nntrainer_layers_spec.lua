-- NNTrainer's layers against their formulas, with random weights in NNTrainer's layouts.
local layers = require "support.nntrainer_layers"
local ml = require "moonlet"
local support = require "support"

local apply, random, single = layers.apply, layers.random, layers.single
local check, close, fails = layers.check, support.close, support.fails

local function image(height, width, pixel)
  local rows = {}
  for y = 1, height do
    rows[y] = {}
    for x = 1, width do
      rows[y][x] = pixel(y, x)
    end
  end
  return rows
end

describe("NNTrainer's layers", function()
  before_each(function()
    ml.seed(9)
  end)

  it("pool with any padding, and count only real elements", function()
    local x = ml.randn { 1, 1, 5, 6 }
    local pixels = x[1][1]:totable()
    for _, case in ipairs {
      { "pool_size=2,3", size = { 2, 3 }, stride = 1, before = { 0, 0 }, out = { 4, 4 } },
      { "pool_size=3,3 stride=2,2 padding=1", before = { 1, 1 }, out = { 3, 3 } },
      { "pool_size=3,3 stride=2,2 padding=same", before = { 1, 0 }, out = { 3, 3 } },
      { "pool_size=3,3 stride=2,2 padding=2,0", before = { 2, 0 }, out = { 4, 2 } },
      { "pool_size=3,3 stride=2,2 padding=0,1,2,1", before = { 0, 2 }, out = { 2, 4 } },
    } do
      local size, stride = case.size or { 3, 3 }, case.stride or 2
      for pooling, reduce in pairs { max = "max", average = "mean" } do
        local expected = image(case.out[1], case.out[2], function(row, column)
          local top, left =
            (row - 1) * stride - case.before[1], (column - 1) * stride - case.before[2]
          local seen = {}
          for y = math.max(top + 1, 1), math.min(top + size[1], 5) do
            table.move(
              pixels[y],
              math.max(left + 1, 1),
              math.min(left + size[2], 6),
              #seen + 1,
              seen
            )
          end
          return ml[reduce](ml.tensor(seen)):item()
        end)
        check(("pooling2d pooling=%s %s"):format(pooling, case[1]), { x }, nil, { { expected } })
      end
    end
  end)

  it("pool whole channels", function()
    local x = ml.randn { 2, 3, 4, 5 }
    local each = { axis = { 3, 4 }, keep = true }
    check("pooling2d pooling=global_max", { x }, nil, x:max(each))
    check("pooling2d pooling=global_average", { x }, nil, x:mean(each))
  end)

  it("activate", function()
    local x = ml.randn { 2, 2, 2, 5 }
    local softplus = (x:exp() + 1):log()
    local function elu(alpha)
      return ml.where(x:gt(0), x, (x:exp() - 1) * alpha)
    end
    for name, expected in pairs {
      none = x,
      tanh = x:tanh(),
      sigmoid = 1 / (1 + (-x):exp()),
      relu = x:maximum(0),
      swish = x * x:sigmoid(),
      gelu = x * 0.5 * (1 + (x / math.sqrt(2)):erf()),
      tanh_gelu = x * 0.5 * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)):tanh()),
      sigmoid_gelu = x * (1.702 * x):sigmoid(),
      softmax = x:exp() / x:exp():sum { axis = 4, keep = true },
      softplus = softplus,
      leaky_relu = x:maximum(x * 0.01),
      elu = elu(1),
      selu = 1.05070098 * elu(1.67326324),
      mish = x * softplus:tanh(),
    } do
      close(apply("activation activation=" .. name, { x }), expected)
    end
  end)

  it("convolve with padding on any side", function()
    local x, weights = ml.randn { 2, 2, 5, 6 }, random({ 3, 2, 2, 3 }, { 3 })
    for padding, sides in pairs { ["1,2"] = { 1, 1, 2, 2 }, ["0,1,2,3"] = { 0, 1, 2, 3 } } do
      local expected = ml.conv2d(x, weights[1], weights[2], { stride = { 2, 1 }, padding = sides })
      check(
        "conv2d filters=3 kernel_size=2,3 stride=2,1 padding=" .. padding,
        { x },
        weights,
        expected
      )
    end
  end)

  it("put all of a strided causal padding first", function()
    local x, taps = ml.tensor { { { { 1.0, 2, 3, 4 } } } }, ml.tensor { 100.0, 10, 1 }
    local layer = "conv1d filters=1 kernel_size=3 stride=2 padding=causal disable_bias=true"
    close(apply(layer, { x }, { taps }), { { { { 12, 234 } } } })
  end)

  it("convolve in transpose, with filters that start with the outputs", function()
    local x, weights = ml.randn { 1, 2, 3, 4 }, random({ 3, 2, 2, 3 }, { 3 })
    local pixels, filter, expected = x[1]:totable(), weights[1]:totable(), {}
    for out = 1, 3 do
      -- The whole result is 6 x 6, and the padding takes a column from each side.
      expected[out] = image(6, 4, function(y, column)
        local total = weights[2][out]
        for channel = 1, 2 do
          for tap = 1, 3 do
            local pixel = pixels[channel][(y + 1) // 2][column + 2 - tap] or 0
            total = total + pixel * filter[out][channel][(y - 1) % 2 + 1][tap]
          end
        end
        return total
      end)
    end
    local layer = "conv2dtranspose filters=3 kernel_size=2,3 stride=2,1 padding=0,1"
    check(layer, { x }, weights, { expected })
  end)

  it("adapt a frozen dense layer with LoRA", function()
    local x, w = ml.randn { 4, 1, 2, 3 }, random({ 3, 5 }, { 5 }, { 3, 2 }, { 2, 5 })
    local base, correction = x:matmul(w[1]) + w[2], x:matmul(w[3]):matmul(w[4])
    check("fully_connected unit=5 lora_rank=2", { x }, w, base + correction)
    check("fully_connected unit=5 lora_rank=2 lora_alpha=6", { x }, w, base + 3 * correction)
    local model =
      layers.net { "fc fully_connected unit=5 lora_rank=2 input_shape=2:3", model = "loss=mse" }
    local start, _, gradients = model:weights(), model:gradients(x, base)
    assert.equal(0, start["fc.lora_A.weight"]:norm():item())
    assert.is_true(gradients["fc.lora_A.weight"]:norm():item() > 0)
    assert.is_nil(gradients["fc.weight"] or gradients["fc.bias"])
  end)

  it("normalise a batch along any axis", function()
    local x = ml.randn { 4, 2, 3, 5 }
    for axis, size in ipairs { 2, 3, 5 } do
      local shape = { 1, 1, 1, 1 }
      shape[axis + 1] = size
      local w = { ml.randn(shape), ml.rand(shape), ml.randn(shape), ml.randn(shape) }
      local expected = (x - w[1]) / (w[2] + 0.001):sqrt() * w[3] + w[4]
      check("batch_normalization axis=" .. axis, { x }, w, expected)
    end
  end)

  it("keep a biased running variance, even when frozen", function()
    local x = ml.randn { 4, 1, 1, 2 }
    local model = layers.net {
      "bn batch_normalization input_shape=2 momentum=0.75 trainable=false",
      "fc fully_connected unit=2",
      model = "loss=mse",
    }
    model:step(x, x)
    local mean, variance = x:mean { axis = 1 }[1][1], x:var { axis = 1, correction = 0 }[1][1]
    local expected = ml.concat(mean / 4, 0.75 + variance / 4, ml.ones { 2 }, ml.zeros { 2 })
    close(expected, layers.saved(model, 8))
  end)

  it("normalise a layer's scattered axes", function()
    local x, w = ml.randn { 2, 3, 2, 4 }, random({ 3, 1, 4 }, { 3, 1, 4 })
    local each = { axis = { 2, 4 }, keep = true }
    local centred = x - x:mean(each)
    local expected = centred / (centred:square():mean(each) + 0.001):sqrt() * w[1] + w[2]
    check("layer_normalization axis=3,1", { x }, w, expected)
  end)

  it("rescale inputs", function()
    local x = ml.randn { 3, 2, 2, 2 }
    local each = { axis = { 2, 3, 4 }, keep = true }
    local centred = x - x:mean(each)
    close(apply("input normalization=true", { x }), (x - x:min()) / (x:max() - x:min()))
    close(apply("input standardization=true", { x }), centred / centred:square():mean(each):sqrt())
    close(apply("input normalization=true standardization=true", { x * 0 }), x * 0)
    close(apply("preprocess_l2norm", { x }), x / x:norm(each))
  end)

  it("flip and shift images in training alone", function()
    local x = ml.randn { 4, 1, 4, 4 }
    for _, layer in ipairs { "preprocess_flip", "preprocess_translate random_translate=-0.5" } do
      local model = layers.net { "in " .. layer .. " input_shape=4:4", model = "loss=mse" }
      close(model:predict(x), x)
      assert.is_true(model:gradients(x, x) > 0)
    end
  end)

  it("rearrange", function()
    local x, y = ml.randn { 2, 4, 3, 2 }, ml.randn { 2, 4, 3, 2 }
    local shuffled = x:reshape({ 2, 2, 2, 3, 2 }):transpose(2, 3):reshape { 2, 4, 3, 2 }
    for layer, expected in pairs {
      ["flatten end_dimension=2"] = x:reshape { 2, 1, 12, 2 },
      ["flatten start_dimension=2"] = x:reshape { 2, 4, 1, 6 },
      ["flatten target_shape=1:4:1:6"] = x:reshape { 2, 4, 1, 6 },
      ["reshape target_shape=6:4"] = x:reshape { 2, 1, 6, 4 },
      ["permute direction=2,3,1"] = x:permute { 1, 3, 4, 2 },
      ["slice axis=1 start_index=2 end_index=5"] = x:slice(2, 2, 4),
      ["reduce_mean axis=2"] = x:mean { axis = 3, keep = true },
      ["reduce_sum axis=1"] = x:sum { axis = 2, keep = true },
      ["channel_shuffle split_number=2"] = shuffled,
      ["split axis=3"] = { x:slice(4, 1, 1), x:slice(4, 2, 2) },
      ["split axis=1 split_number=2"] = { x:slice(2, 1, 2), x:slice(2, 3, 4) },
      ["cast tensor_dtype=fp16"] = x:to("f16"):to "f32",
      multiout = x,
    } do
      close({ [layer] = apply(layer, { x }) }, { [layer] = expected })
    end
    close(apply("identity", { x, y }), { x, y })
    close(apply("concat", { x, y }), ml.concat(x, y, { axis = 4 }))
    local flat = x:reshape { 2, 1, 4, 6 }
    close(apply("concat", { flat, flat }), ml.concat(flat, flat, { axis = 2 }))
  end)

  it("do arithmetic", function()
    local x, row = ml.rand { 2, 2, 3, 3 } + 0.1, ml.rand { 2, 1, 1, 3 } + 0.5
    for layer, expected in pairs {
      add = x + row,
      subtract = x - row,
      multiply = x * row,
      divide = x / row,
    } do
      check(layer .. " inplace=true inplace_direction=left", { x, row }, nil, expected)
    end
    for layer, expected in pairs {
      sqrt = x:sqrt(),
      negative = -x,
      sin = x:sin(),
      cos = x:cos(),
      tan = x:tan(),
    } do
      close(apply(layer, { x }), expected)
    end
    check("pow exponent=3", { x - 0.5 }, nil, (x - 0.5) * (x - 0.5) * (x - 0.5))
    check("matmul", { x, x + 1 }, nil, x:matmul(x + 1))
    close(apply("addition", { x, x, x }), 3 * x)
  end)

  it("hold a free weight", function()
    local x, w = ml.randn { 4, 1, 2, 3 }, random { 3, 2 }
    local model = layers.net({
      "in input input_shape=2:3",
      "w weight dim=3:2",
      "product matmul input_layers=in,w",
    }, w)
    close(model:predict(x), x:matmul(w[1]))
    support.check_gradients(model, { x })
  end)

  it("apply a layer to each step", function()
    local x, w = ml.randn { 2, 1, 3, 4 }, random({ 4, 2 }, { 2 })
    check("fully_connected unit=2 distribute=true", { x }, w, x:matmul(w[1]) + w[2])
    check("preprocess_l2norm distribute=true", { x }, nil, x / x:norm { axis = 4, keep = true })
  end)

  it("classify by the nearest centroid", function()
    local model = layers.net { "knn centroid_knn num_class=2 input_shape=2", model = "loss=mse" }
    local x = ml.tensor({ 0.0, 0, 2, 0, 4, 4, 4, 4 }):reshape { 4, 1, 1, 2 }
    model:step(x, ml.tensor({ 0, 0, 1, 1 }, "i32"):one_hot(2):to("f32"):reshape { 4, 1, 1, 2 })
    close(layers.saved(model, 6), { 1, 0, 4, 4, 2, 2 })
    close(model:predict(x)[3], { { { -5, 0 } } })
  end)

  it("refuse bad properties and inputs, and name the cause", function()
    local x, other = ml.zeros { 1, 2, 3, 4 }, ml.zeros { 1, 2, 3, 1 }
    for layer, message in pairs {
      ["conv2d filters=1 kernel_size=3"] = "takes 2 values",
      ["conv2d filters=1 kernel_size=1,1 padding=1,2,3"] = "takes 1, 2 or 4 numbers",
      ["conv2d filters=1 kernel_size=1,1 padding=causal"] = "no value 'causal'",
      ["conv1d filters=1 kernel_size=1 padding=1,2,3"] = "takes 1 or 2 numbers",
      ["conv1d filters=1 kernel_size=1"] = "must be channels:1:steps, but it is 2:3:4",
      ["conv2d filters=1 kernel_size=4,4"] = "conv2d 'layer'",
      ["conv2d filters=1"] = "conv2d 'layer': the property 'kernel_size' is required",
      ["fully_connected unit=0"] = "at least 1",
      ["fully_connected unit=1 epsilon=1"] = "no property 'epsilon'",
      ["fully_connected unit=1 distribute=true"] = "must be 1:steps:width",
      ["fully_connected unit=1 input_shape=2:3:5"] = "must be 2:3:5, but it is 2:3:4",
      ["activation"] = "'activation' is required",
      ["pooling2d pooling=max"] = "'pool_size' is required",
      ["pooling2d pooling=max pool_size=2,2 padding=2"] = "would fill a whole window",
      ["permute direction=1,2,1"] = "names axis 1 twice",
      ["reshape target_shape=5:5"] = "does not have the size of the target_shape",
      ["flatten start_dimension=3 end_dimension=2"] = "start_dimension is after",
      ["split axis=2 split_number=2"] = "does not divide into 2 parts",
      ["slice axis=1 start_index=1 end_index=4"] = "has no range from 1 up to 4",
      ["embedding in_dim=2 out_dim=2"] = "must be 1:1:steps",
      ["lstm unit=2"] = "must be 1:steps:width",
      ["positional_encoding max_timestep=2"] = "3 steps, but max_timestep is 2",
      ["add"] = "inputs must be at least 2, but it is 1",
      ["backbone_tflite"] = "TensorFlow Lite",
      ["backbone_nnstreamer"] = "NNStreamer",
      ["gather"] = "only a stub",
      ["conv3d"] = "did you mean 'conv",
    } do
      fails(message, single, layer, { x })
    end
    fails(
      "addition 'layer': its inputs must have one shape, but input 1 is 2:3:4 and 2 is 2:3:1",
      single,
      "addition",
      { x, other }
    )
    fails("cannot be joined on axis 1", single, "concat axis=1", { x, other })
    fails("must be at most 1, but it is 2", single, "dropout", { x, x })
    fails(
      "not supported",
      single,
      "batch_normalization distribute=true",
      { ml.zeros { 1, 1, 2, 2 } }
    )
  end)
end)
