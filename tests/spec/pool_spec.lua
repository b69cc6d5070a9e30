local ml = require "moonlet"
local support = require "support"
local nn = ml.nn
local fails = support.fails

local function image(rows)
  return ml.tensor { { rows } }
end

local function plane(t)
  return t[1][1]:totable()
end

local square = image { { 1, 2, 3 }, { 4, 5, 6 }, { 7, 8, 9 } }

describe("pooling", function()
  it("steps by the window's size unless told otherwise", function()
    assert.same({ { 5 } }, plane(square:max_pool2d(2)))
    assert.same({ { 5, 6 }, { 8, 9 } }, plane(square:max_pool2d(2, 1)))
    assert.same({ { 3 }, { 6 }, { 9 } }, plane(square:max_pool2d { size = { 1, 3 } }))
  end)

  it("keeps overhanging windows with ceil_mode or same padding", function()
    assert.same({ { 3, 4.5 }, { 7.5, 9 } }, plane(square:avg_pool2d { size = 2, ceil_mode = true }))
    local same = { size = 2, stride = 1, padding = "same" }
    assert.same({ { 5, 6, 6 }, { 8, 9, 9 }, { 8, 9, 9 } }, plane(square:max_pool2d(same)))
  end)

  it("never takes padding for the maximum, and counts it in averages if asked", function()
    assert.same({ { -1, -2 }, { -4, -5 } }, plane((-square):max_pool2d { size = 2, padding = 1 }))
    assert.same({ { 0.25, 1.25 }, { 2.75, 7 } }, plane(square:avg_pool2d { size = 2, padding = 1 }))
    local real = { size = 2, padding = 1, count_include_pad = false }
    assert.same({ { 1, 2.5 }, { 5.5, 7 } }, plane(square:avg_pool2d(real)))
  end)

  it("lets NaN through, wherever it is", function()
    for place = 1, 4 do
      local x = ml.tensor { 1, 2, 3, 4 }
      x[place] = 0 / 0
      local largest = x:reshape({ 1, 1, 2, 2 }):max_pool2d(2):item()
      assert.is_true(largest ~= largest)
    end
  end)

  it("gives a tie's gradient to the first maximum", function()
    local x = ml.input { 1, 2, 2 }
    local w = nn.parameter { name = "w", shape = { 2, 2 }, init = "ones" }()
    local model = ml.model { inputs = x, outputs = (x * w):max_pool2d(2) }
    model:compile { loss = "mse", optimizer = ml.optim.sgd { lr = 1 }, batch = 1 }
    local _, gradients = model:gradients(image { { 0, 1 }, { 1, 1 } }, image { { 0 } })
    assert.same({ { 0, 2 }, { 0, 0 } }, gradients["w.weight"]:totable())
  end)

  it("ignores whatever lies past a sequence's length", function()
    local x = ml.tensor { { { -1 }, { -3 }, { 0 / 0 } }, { { 4 }, { 9 }, { 9 } } }
    local lengths = ml.tensor({ 2, 1 }, "i32")
    assert.same({ { -2 }, { 4 } }, x:global_avg_pool1d(lengths):totable())
    assert.same({ { -1 }, { 4 } }, x:global_max_pool1d(lengths):totable())
    fails(
      "sample 2 has length 4, outside 1 to 3",
      x.global_avg_pool1d,
      x,
      ml.tensor({ 1, 4 }, "u8")
    )
    fails("one length for each sample", x.global_max_pool1d, x, ml.tensor({ 1 }, "i32"))
  end)

  it("upsamples", function()
    local row = image { { 0, 4 } }
    assert.same({ { 0, 0, 4, 4 }, { 0, 0, 4, 4 } }, plane(row:upsample2d(2)))
    assert.same({ { 0, 1, 3, 4 } }, plane(row:upsample2d { scale = { 1, 2 }, mode = "bilinear" }))
  end)

  it("names what does not fit", function()
    fails("a window of 4 does not fit an axis of length 3", square.max_pool2d, square, 4)
    fails("at most half of size", square.avg_pool2d, square, { size = 2, padding = 2 })
    fails("lists 3 numbers", square.max_pool2d, square, { size = { 1, 1, 1 } })
    fails("must be N x C x H x W", square.max_pool2d, square[1], 2)
    fails("must be N x T x F", square.max_pool1d, square, 2)
    fails("must be f32", square.max_pool2d, square:to "u8", 2)
    fails("an axis of length 0", square.global_max_pool2d, square:slice(3, 2, 1))
  end)

  local images, sequences = { 2, 3, 5, 4 }, { 2, 7, 3 }
  for name, case in pairs {
    max_pool2d = { images, nn.max_pool2d { size = 3, stride = 2, padding = 1 } },
    ["max_pool2d after relu"] = {
      images,
      function(x)
        return x:relu():max_pool2d(2)
      end,
    },
    avg_pool2d = { images, nn.avg_pool2d { size = { 3, 2 }, stride = 2, padding = "same" } },
    adaptive_avg_pool2d = { images, nn.adaptive_avg_pool2d { size = 3 } },
    global_avg_pool2d = { images, nn.global_avg_pool2d() },
    global_max_pool2d = { images, nn.global_max_pool2d() },
    upsample2d = { images, nn.upsample2d { scale = 2 } },
    ["bilinear upsample2d"] = { images, nn.upsample2d { scale = { 2, 3 }, mode = "bilinear" } },
    max_pool1d = { sequences, nn.max_pool1d { size = 2, ceil_mode = true } },
    avg_pool1d = { sequences, nn.avg_pool1d { size = 3, stride = 1, padding = 1 } },
    global_avg_pool1d = { sequences, nn.global_avg_pool1d() },
    global_max_pool1d = { sequences, nn.global_max_pool1d() },
  } do
    it(name .. " takes any size after saving, and matches finite differences", function()
      ml.seed(3)
      local shape, layer = table.unpack(case)
      local x = ml.randn(shape)
      local input = ml.input(shape == images and { 3, -1, -1 } or { -1, 3 })
      local model = support.reloaded(ml.model { inputs = input, outputs = layer(input) })
      support.close(model:predict(x), layer(x))
      support.check_gradients(layer, { x })
    end)
  end
end)
