local ml = require "moonlet"
local support = require "support"
local nn = ml.nn
local close, same, fails = support.close, support.same, support.fails

local NAN, INF = 0 / 0, math.huge

local function words(text)
  return text:gmatch "%S+"
end

local ACTIVATIONS = [[relu relu6 leaky_relu elu selu gelu tanh_gelu sigmoid_gelu silu swish mish
  softplus sigmoid log_sigmoid tanh hardswish hardsigmoid softmax log_softmax]]

describe("elementwise functions", function()
  it("broadcast as in NumPy", function()
    local column, row = ml.tensor { { 10 }, { 20 } }, ml.tensor { 1, 2, 3 }
    same(column + row, { { 11, 12, 13 }, { 21, 22, 23 } })
    same(ml.add(row, 1, row), { 3, 5, 7 })
    same(ml.mul(row, row, row, 2), { 2, 16, 54 })
    same(ml.where(row:gt(1), column, -1), { { -1, 10, 10 }, { -1, 20, 20 } })
    same((ml.zeros { 0, 3 } + row):shape(), { 0, 3 })
    fails("shapes 3 and 2 do not broadcast", ml.add, row, ml.zeros { 2 })
    fails("shapes ?x3 and 4x3 do not broadcast", ml.add, ml.input { 3 }, ml.zeros { 4, 3 })
  end)

  it("round and divide as Lua does", function()
    for _, dtype in ipairs { "f32", "i32" } do
      local x = ml.tensor({ -7, 7, 6 }, dtype)
      same(x:floor_div(2), { -7 // 2, 7 // 2, 3 })
      same(x:mod(-3), { -7 % -3, 7 % -3, 0 })
    end
    same(ml.tensor({ -1.5, 0.5, 2.5, 2.6 }):round(), { -2, 0, 2, 3 })
    same(10 ^ ml.tensor { 0, 2, 5 }, { 1, 100, 100000 })
  end)

  it("promote dtypes, with scalars counting for less", function()
    local bytes, halves = ml.tensor({ 1, 200 }, "u8"), ml.tensor({ 1, 2 }, "f16")
    for result, dtype in pairs {
      [bytes + 1] = "u8",
      [bytes / 2] = "f32",
      [bytes * 0.5] = "f32",
      [bytes:exp()] = "f32",
      [bytes:relu()] = "u8",
      [bytes:clamp(0, 1.5)] = "f32",
      [bytes + bytes:to "i32"] = "i32",
      [halves * 0.5] = "f16",
      [halves + halves:to "bf16"] = "f32",
      [halves:lt(2)] = "u8",
    } do
      assert.equal(dtype, result:dtype())
    end
    same(ml.tensor({ -1.9, 1.9, 300 }):to "u8", { 0, 1, 255 })
  end)

  it("keep all 64 bits of integers", function()
    local base = 0x4000000000000000
    local big = ml.tensor({ base + 1 }, "i64")
    assert.equal(base + 2, (big + 1)[1])
    assert.equal(base + 1, big:clamp(0)[1])
    same(big:gt(base), { 1 })
    fails("divided by zero", ml.mod, big, 0)
    fails("no negative powers", ml.pow, big, -1)
  end)

  it("give NaN for NaN", function()
    local x = ml.tensor { NAN }
    for name in words(ACTIVATIONS .. " abs sign floor ceil round exp log sin tan erf clamp") do
      assert.equal(1, ml[name](x):isnan():item(), name)
    end
    same({ x:maximum(1), ml.maximum(1, x), x:minimum(1) }, { { NAN }, { NAN }, { NAN } })
    same(ml.tensor({ -INF, INF }):exp(), { 0, INF })
  end)

  it("do arithmetic on open sizes", function()
    local x = ml.input { -1, 3 }
    local pairs_of_steps = x:reshape { x:size(1) * (x:size(2) // 2), 6 }
    local model = ml.model { inputs = x, outputs = pairs_of_steps / x:size(2) }
    close(model:predict(ml.ones { 2, 4, 3 }), ml.ones { 4, 6 } / 4)
  end)

  for name in words(ACTIVATIONS .. " neg abs square exp sin cos erf") do
    it("differentiate " .. name, function()
      support.check_gradients(ml[name], { ml.randn { 2, 5 } * 2 })
    end)
  end

  for name in words "sqrt rsqrt reciprocal log log1p tan" do
    it("differentiate " .. name, function()
      support.check_gradients(ml[name], { ml.rand { 2, 5 } + 0.3 })
    end)
  end

  for name in words "add sub mul div pow mod maximum minimum swiglu" do
    it("differentiate " .. name .. " through broadcasting", function()
      support.check_gradients(ml[name], { ml.rand { 2, 1, 3 } + 1, ml.rand { 2, 2, 1 } + 0.7 })
    end)
  end

  local function mixed(x, y)
    local chosen = ml.where(x:gt(y), x:clamp { max = 0.7 }, y:leaky_relu(0.3):elu(2))
    return chosen:relu() + (x * 1 + 0):to("f32"):tanh() * y:lt(0)
  end

  it("differentiate and save a chain with options", function()
    support.check_gradients(mixed, { { 3, 4 }, { 3, 1 } })
    support.check_round_trip(mixed, { { 3, 4 }, { 3, 1 } })
  end)

  it("become one pass, without the permutes, broadcasts and identities between them", function()
    local model = support.model_of(function(x, y)
      local scales = ml.randn { 5, 1, 1 }
      local image = x:permute { 1, 4, 2, 3 } * scales * 1 + y:permute({ 1, 4, 2, 3 }):sigmoid()
      return (image:gelu() * scales:expand { 5, 3, 4 }):permute { 1, 3, 4, 2 }
    end, { { 2, 3, 4, 5 }, { 2, 3, 4, 5 } })
    model:compile { batch = 2 }
    local ops = {}
    for position, step in ipairs(model:plan().steps) do
      ops[position] = step.op
    end
    assert.same({ "fused" }, ops)
  end)

  it("give the same in a fused plan as one by one", function()
    local function rounded(x)
      return (x * 100):to "f16" * 3 + (x * 9):to("i32"):floor_div(2) * (x:exp() + 1)
    end
    for _, subject in ipairs { mixed, rounded } do
      local model, inputs = support.model_of(subject, { { 3, 50, 21 }, { 3, 1, 21 } })
      same(model:predict(inputs), subject(table.unpack(inputs)))
    end
  end)
end)

describe("activation layers", function()
  it("apply the function of that name", function()
    local x = ml.randn { 2, 5 }
    for name in words(ACTIVATIONS) do
      same(nn.activation { kind = name }(x), ml[name](x))
    end
    same(nn.activation { kind = "none" }(x), x)
    same(nn.identity()(x), x)
    fails("did you mean 'gelu'", nn.activation, { kind = "geluu" })
  end)

  it("learn prelu's slopes", function()
    local model, inputs = support.model_of(nn.prelu { slope = 0.5 }, { ml.tensor { { -2, 2 } } })
    same(model:predict(inputs), { { -1, 2 } })
    support.check_gradients(nn.prelu(), { { 2, 3 } })
    support.check_gradients(nn.prelu { per_channel = true }, { { 2, 3, 4 } })
    support.check_round_trip(nn.prelu { per_channel = true, axis = -1 }, { { 2, 3, 4 } })
    fails("no axis 3", nn.prelu { per_channel = true, axis = 3 }, ml.input { 4 })
  end)
end)
