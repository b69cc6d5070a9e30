local ml = require "moonlet"
local support = require "support"
local nn = ml.nn
local fails = support.fails

local function grid(dtype)
  return ml.tensor({ { 1, 2, 3 }, { 4, 5, 6 } }, dtype)
end

local function ids(list)
  return ml.tensor(list, "i32")
end

local function model_of(shape, build)
  local x = ml.input(shape)
  return ml.model { inputs = x, outputs = build(x) }
end

describe("arranging", function()
  for _, dtype in ipairs { "f32", "f16", "bf16", "i32", "i64", "u8" } do
    it("keeps the values and dtype of " .. dtype, function()
      local t = grid(dtype)
      for got, expected in pairs {
        [t:reshape { 3, -1 }] = { { 1, 2 }, { 3, 4 }, { 5, 6 } },
        [t:permute { 2, 1 }] = { { 1, 4 }, { 2, 5 }, { 3, 6 } },
        [t:transpose(1, -1):flatten()] = { 1, 4, 2, 5, 3, 6 },
        [t:slice(2, 2, -1)] = { { 2, 3 }, { 5, 6 } },
        [t:select(2, -1)] = { 3, 6 },
        [t:select(1, 1):unsqueeze(2):expand { -1, 2 }] = { { 1, 1 }, { 2, 2 }, { 3, 3 } },
        [t:slice(1, 2, 2):squeeze(1)] = { 4, 5, 6 },
        [t:flip(2)] = { { 3, 2, 1 }, { 6, 5, 4 } },
        [t:flip(1):flip(2):flatten()] = { 6, 5, 4, 3, 2, 1 },
        [t:pad(2, 1, 2, 9)] = { { 9, 1, 2, 3, 9, 9 }, { 9, 4, 5, 6, 9, 9 } },
        [ml.concat({ t, t:slice(2, 1, 1) }, 2)] = { { 1, 2, 3, 1 }, { 4, 5, 6, 4 } },
        [ml.stack({ t[1], t[2] }, 2)] = { { 1, 4 }, { 2, 5 }, { 3, 6 } },
        [t:gather(ids { { 2, 2 }, { 0, 1 } }, 2)] = { { 3, 3 }, { 4, 5 } },
        [t:lookup(ids { 1, 1, 0 })] = { { 4, 5, 6 }, { 4, 5, 6 }, { 1, 2, 3 } },
        [t:detach()] = { { 1, 2, 3 }, { 4, 5, 6 } },
      } do
        assert.same(expected, got:totable())
        assert.equal(dtype, got:dtype())
      end
    end)
  end

  it("gives views that share memory", function()
    local t = grid()
    t:select(2, 2)[2] = 50
    t:flip(2):transpose(1, 2)[1][1] = 30
    assert.same({ { 1, 2, 30 }, { 4, 50, 6 } }, t:totable())
  end)

  it("reshapes any view in the order of its elements", function()
    ml.seed(1)
    local t = ml.randn { 4, 1, 6, 2 }
    for _, view in ipairs {
      t:slice(3, 2, 4),
      t:permute { 3, 2, 1, 4 },
      t:flip(1),
      t:expand { 4, 3, 6, 2 },
    } do
      for _, shape in ipairs { { -1 }, { 2, -1, 2 }, { 4, 3, -1 }, { -1, 1, 6 }, { 3, 2, -1 } } do
        assert.same((view + 0):reshape(shape):totable(), view:reshape(shape):totable())
      end
    end
  end)

  it("splits into equal or given parts", function()
    local _, second, third = grid():split(2, 3)
    assert.same({ { { 2 }, { 5 } }, { { 3 }, { 6 } } }, { second:totable(), third:totable() })
    local _, rest = grid():split(2, { sizes = { 1, 2 } })
    assert.same({ { 2, 3 }, { 5, 6 } }, rest:totable())
  end)

  it("joins long lists", function()
    local parts, numbers = {}, {}
    for i = 1, 250 do
      parts[i], numbers[i] = ml.tensor { i }, i
    end
    assert.same(numbers, ml.concat(parts, 1):totable())
  end)

  it("takes empty tensors", function()
    local empty = grid():slice(2, 2, 1)
    assert.same({ 2, 0 }, empty:shape())
    assert.same({ 0, 2 }, empty:flip(2):transpose(1, 2):shape())
    assert.same(grid():totable(), ml.concat({ empty, grid(), empty }, 2):totable())
    assert.same({ { 7 }, { 7 } }, empty:pad(2, 1, 0, 7):totable())
    assert.same({ 0, 3 }, grid():lookup(ml.zeros({ 0 }, "i64")):shape())
  end)

  it("makes one-hot rows", function()
    assert.same({ { 0, 0, 1 }, { 1, 0, 0 } }, ids({ 2, 0 }):one_hot(3):totable())
  end)

  it("names what does not fit", function()
    local t = grid()
    fails("cannot reshape 2x3 to 4", t.reshape, t, { 4 })
    fails("only one size can be -1", t.reshape, t, { -1, -1 })
    fails("cannot reshape", t.reshape, t, { 2 ^ 40, 2 ^ 40, 6 })
    fails("at most 8 axes", t.reshape, t, { 6, 1, 1, 1, 1, 1, 1, 1, 1 })
    fails("axis 1 is listed twice", t.permute, t, { 1, -2 })
    fails("needs a list of 2 axes", t.permute, t, { 1 })
    fails("no axis 3", t.transpose, t, 1, 3)
    fails("positions 2 to 4 are outside axis 2 of 2x3", t.slice, t, 2, 2, 4)
    fails("is after the last", t.slice, t, 2, 3, 1)
    fails("positions start at 1", t.slice, t, 2, 0, 1)
    fails("outside axis 1", t.select, t, 1, 3)
    fails("does not have size 1", t.squeeze, t, 1)
    fails("cannot expand 2x3 to 4x3", t.expand, t, { 4, 3 })
    fails("does not divide into 2 equal parts", t.split, t, 2, 2)
    fails("add up to 4", t.split, t, 2, { sizes = { 2, 2 } })
    fails("cannot join 2x3 and 3x2", ml.concat, { t, t:transpose(1, 2) }, 1)
    fails("cannot join f32 and u8", ml.concat, { t, grid "u8" }, 1)
    fails("input 2 is 3, but the first is 2x3", ml.stack, { t, t[1] }, 1)
    fails("sample 2: id 3 is outside 0 to 2", t.gather, t, ids { { 0 }, { 3 } }, 2)
    fails("do not fit", t.gather, t, ids { { 0 }, { 0 }, { 0 } }, 2)
    fails("id -1 is outside 0 to 1 (ids start at 0)", t.lookup, t, ids { -1 })
    fails("integer dtype", t.lookup, t, t)
    fails("id 3 is outside 0 to 2", t.one_hot, ids { 3 }, 3)
  end)
end)

describe("an open axis", function()
  local function build(x)
    local batch, steps = x:size(1), x:size(2)
    local pairs_of = x:reshape { batch, steps * 2, 1 }
    local ramp = ml.arange(steps):to("f32"):reshape({ 1, steps, 1 }):expand { batch, -1, -1 }
    return ml.concat({ pairs_of:slice(2, 2, steps), ramp:flip(2), x:select(2, -1):unsqueeze(3) }, 2)
  end

  it("gives its size to reshape, expand, slice and arange, also after saving", function()
    local model = support.reloaded(model_of({ -1, 2 }, build))
    local two = ml.tensor { { { 1, 2 }, { 3, 4 } } }
    assert.same({ 2, 1, 0, 3, 4 }, model:predict(two):flatten():totable())
    local three = ml.tensor { { { 1, 2 }, { 3, 4 }, { 5, 6 } } }
    assert.same({ 2, 3, 2, 1, 0, 5, 6 }, model:predict(three):flatten():totable())
  end)

  it("has its bounds checked when data arrives", function()
    local model = model_of({ -1 }, function(x)
      return x:slice(2, 1, 3)
    end)
    assert.same({ { 1, 2, 3 } }, model:predict(ml.tensor { { 1, 2, 3, 4 } }):totable())
    fails("positions 1 to 3 are outside axis 2", model.predict, model, ml.zeros { 1, 2 })
  end)
end)

describe("arranging in a model", function()
  local picks = ids { { { 3, 3 }, { 0, 1 } }, { { 2, 0 }, { 1, 1 } } }
  local cases = {
    reshape = function(x)
      return x:reshape { -1, 2, 6 }
    end,
    permute = function(x)
      return x:permute { 1, 3, 2 }:flatten(2)
    end,
    slice = function(x)
      return x:transpose(2, 3):slice(2, 2, 3)
    end,
    ["overlapping slices"] = function(x)
      return x:slice(3, 1, 3):exp() * x:slice(3, 2, 4)
    end,
    ["a slice and the whole"] = function(x)
      return x * x:slice(2, 2, 2)
    end,
    split = function(x)
      local a, b, c = x:transpose(2, 3):split(3, 3)
      return a * b + c
    end,
    expand = function(x)
      return x:unsqueeze(2):expand { -1, 2, -1, -1 }
    end,
    flip = function(x)
      return x:transpose(2, 3):flip(2)
    end,
    pad = function(x)
      return x:transpose(2, 3):pad(3, 2, 1, 1)
    end,
    concat = function(x)
      return ml.concat({ x:transpose(2, 3), x:reshape { -1, 4, 3 }:slice(3, 1, 2) }, 3)
    end,
    stack = function(x)
      return ml.stack({ x, x:exp() }, 3)
    end,
    gather = function(x)
      return x:gather(picks:slice(1, 1, 1):expand { x:size(1), -1, -1 }, 3)
    end,
    lookup = function(x)
      local columns = x:permute { 3, 1, 2 }
      return (columns:lookup(ids { 1, 1, 3 }) * columns:lookup(ids { 0, 1, 2 })):transpose(1, 2)
    end,
    channel_shuffle = nn.channel_shuffle { groups = 2 },
  }
  for name, build in pairs(cases) do
    it(name .. " matches eager tensors after saving, and finite differences", function()
      ml.seed(2)
      local x = ml.randn { 2, 3, 4 }
      local model = support.reloaded(model_of({ 3, 4 }, build))
      assert.same(build(x):totable(), model:predict(x):totable())
      support.check_gradients(build, { x })
    end)
  end

  it("passes no gradient through detach", function()
    local model = model_of({ 2 }, function(x)
      local w = nn.parameter { name = "w", shape = { 2 }, init = "ones" }()
      return x * w * w:detach()
    end)
    model:compile { loss = "mse", optimizer = ml.optim.sgd { lr = 1 }, batch = 1 }
    local _, gradients = model:gradients(ml.tensor { { 1, 2 } }, ml.zeros { 1, 2 })
    assert.same({ 1, 4 }, gradients["w.weight"]:totable())
  end)

  it("keeps the batch in the flatten and reshape layers", function()
    assert.same({ 2, 12 }, nn.flatten()(ml.zeros { 2, 3, 4 }):shape())
    assert.same({ 2, 1 }, nn.flatten()(ml.zeros { 2 }):shape())
    assert.same({ 2, 6, 2 }, nn.reshape { shape = { -1, 2 } }(ml.zeros { 2, 3, 4 }):shape())
  end)

  it("shuffles the channels of images", function()
    local image = ml.tensor({ 1, 2, 3, 4, 5, 6 }):reshape { 1, 6, 1, 1 }
    assert.same({ 1, 4, 2, 5, 3, 6 }, nn.channel_shuffle { groups = 2 }(image):flatten():totable())
    fails("6 channels do not divide into 4 groups", nn.channel_shuffle { groups = 4 }, image)
  end)
end)

describe("random chains of rearrangements", function()
  local function inner_axis(x)
    return math.random(2, #x:shape())
  end

  local function some_slice(x, axis)
    local first = math.random(x:size(axis))
    return x:slice(axis, first, math.random(first, x:size(axis)))
  end

  local steps = {
    function(x)
      return x:transpose(inner_axis(x), inner_axis(x))
    end,
    function(x)
      return x:permute { 1, 4, 2, 3 }
    end,
    function(x)
      return x:flip(inner_axis(x))
    end,
    function(x)
      return x:pad(inner_axis(x), math.random(0, 2), math.random(0, 1))
    end,
    function(x)
      return x:flatten(2, 3):unsqueeze(math.random(2, 4))
    end,
    function(x)
      return some_slice(x, inner_axis(x))
    end,
    function(x)
      local axis = inner_axis(x)
      return ml.concat({ some_slice(x, axis), x:sin(), some_slice(x, axis) }, axis)
    end,
    function(x)
      local axis = inner_axis(x)
      return ml.concat({ x:slice(axis, 2, -1), x:slice(axis, 1, 1) }, axis)
    end,
  }

  it("are the same planned as eager, and match finite differences", function()
    for seed = 1, 40 do
      local function chain(x)
        math.randomseed(seed)
        for _ = 1, 7 do
          x = steps[math.random(#steps)](x)
        end
        return x
      end
      ml.seed(seed)
      local model, inputs = support.model_of(chain, { { 2, 3, 1, 4 } })
      support.close(model:predict(inputs), chain(inputs[1]))
      support.check_gradients(chain, inputs, { probes = 4 })
    end
  end)
end)
