local ml = require "moonlet"
local support = require "support"

local fails, same = support.fails, support.same

describe("making tensors", function()
  it("reads nested lists as f32, whatever the numbers", function()
    local t = ml.tensor { { 1, 2, 3 }, { 4, 5, 6 } }
    assert.same({ "f32", { 2, 3 }, 2, 24, 2 }, { t:dtype(), t:shape(), t:rank(), t:nbytes(), #t })
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, t:totable())
    assert.same({}, ml.tensor(7):shape())
    assert.same({ 2, 0 }, ml.tensor({ {}, {} }):shape())
  end)

  it("keeps every dtype's values through lists and bytes", function()
    for _, dtype in ipairs { "f32", "f16", "bf16", "i32", "i64", "u8" } do
      local t = ml.tensor({ { 0, 1 }, { 2, 128 } }, dtype):transpose(1, 2)
      assert.same({ { 0, 2 }, { 1, 128 } }, t:totable())
      same(ml.frombytes(t:tobytes(), dtype, { 2, 2 }), t)
      assert.equal(128, t[2][2])
    end
    assert.equal(string.pack("<ff", 1.5, -2), ml.tensor({ 1.5, -2 }):tobytes())
  end)

  it("keeps i64 exact", function()
    local list = { math.maxinteger, math.mininteger, 9007199254740993 }
    local t = ml.tensor(list, "i64")
    assert.same(list, t:totable())
    assert.equal(list[3] + 2, (t + 2)[3])
    assert.equal(list[3], ml.full({ 2 }, list[3], "i64")[2])
    assert.equal(list[3], t:fill(list[3])[1])
  end)

  it("names the item that is wrong", function()
    local cyclic = {}
    cyclic[1] = cyclic
    fails("ragged: item [2] has 1 items, not 2", ml.tensor, { { 1, 2 }, { 3 } })
    fails("ragged: item [2] is a number", ml.tensor, { { 1, 2 }, 3 })
    fails("item [1][2] is a string", ml.tensor, { { 1, "2" } })
    fails("holds itself", ml.tensor, cyclic)
    fails("more than 8 deep", ml.tensor, { { { { { { { { { 1 } } } } } } } } })
    fails("item [2] is 256, which does not fit u8", ml.tensor, { 1, 256 }, "u8")
    fails("does not fit i32", ml.tensor, { 1.5 }, "i32")
    fails("does not fit i32", ml.tensor, { 2147483648 }, "i32")
    fails("does not fit f16", ml.tensor, { 65520 }, "f16")
    fails("does not fit f32", ml.tensor, { 1e39 })
    fails("did you mean 'f32'", ml.tensor, { 1 }, "f33")
    fails("takes 16 bytes, got 3", ml.frombytes, "abc", "f32", { 4 })
    fails("a shape goes in one list", ml.zeros, 2, 3)
    fails("zeros", ml.zeros, { 2, -3 })
    fails("zeros", ml.zeros, { math.maxinteger, math.maxinteger })
  end)

  it("fills and counts", function()
    same(ml.zeros { 1, 2 }, { { 0, 0 } })
    same(ml.ones(2, "u8"), { 1, 1 })
    same(ml.full({ 2 }, 2.5), { 2.5, 2.5 })
    same(ml.arange(3), { 0, 1, 2 })
    same(ml.arange(5, 0, -2), { 5, 3, 1 })
    same(ml.arange(0, 1, 0.25), { 0, 0.25, 0.5, 0.75 })
    assert.same({ "i64", "f32" }, { ml.arange(3):dtype(), ml.arange(3, "f32"):dtype() })
    assert.equal(0, #ml.arange(-1))
    fails("in steps of 0", ml.arange, 0, 1, 0)
    fails("cannot make 299 as u8", ml.arange, 300, "u8")
    fails("cannot make 299 as u8", ml.randint, 300, { 2 }, "u8")
  end)

  it("repeats random numbers for a seed, and only then", function()
    local function draw()
      return { ml.rand { 4 }, ml.randn { 4 }, ml.randint(1000, { 4 }) }
    end
    ml.seed(3)
    local first = draw()
    assert.not_same(first[1]:totable(), draw()[1]:totable())
    ml.seed(3)
    same(draw(), first)
    local ids = ml.randint(3, { 200 })
    assert.same({ 0, 2 }, { ids:min():item(), ids:max():item() })
    local script = { "-e", "print(require('moonlet').rand { 4 })" }
    assert.not_equal(support.run(script), (support.run(script)))
  end)
end)

describe("indexing", function()
  it("gives views of rows, and numbers from vectors", function()
    local t = ml.tensor { { 1, 2 }, { 3, 4 } }
    assert.same({ 2, 3, 4, 3 }, { t[1][2], t[-1][1], t:at(1):at(1), t[2.0][1] })
    local copy = t:clone()
    t[1][2] = 9
    t[2] = { 7, 8 }
    same(t, { { 1, 9 }, { 7, 8 } })
    t[1] = t[2]
    t[2] = 0
    same(t, { { 7, 8 }, { 0, 0 } })
    same(copy, { { 1, 2 }, { 3, 4 } })
  end)

  it("keeps a view's memory when its tensor is gone", function()
    local t = ml.tensor { { 1, 2 }, { 3, 4 } }
    local row = t[2]
    t:close()
    collectgarbage()
    same(row, { 3, 4 })
  end)

  it("states the rule for positions and ids", function()
    local t = ml.tensor({ 1, 2 }, "u8")
    local function get(key)
      return t[key]
    end
    fails("positions start at 1, as in t[1], and ids at 0", get, 0)
    fails("no position 3 among 2", get, 3)
    fails("expected an integer", get, 1.5)
    fails("no id 2 among 2", t.at, t, 2)
    fails("no id -1", t.at, t, -1)
    fails("axes start at 1", t.size, t, 0)
    fails("one element", t.item, t)
    fails("does not fit u8", function()
      t[1] = -1
    end)
  end)
end)

describe("calling functions", function()
  local t = ml.tensor { { 1, 2 }, { 3, 4 } }

  it("has Lua's arithmetic, with numbers and lists on either side", function()
    local v = ml.tensor { 5, -3 }
    same({ v + 1, 1 - v, v * v, v / 2 }, { { 6, -2 }, { -4, 4 }, { 25, 9 }, { 2.5, -1.5 } })
    same({ v ^ 2, v // 2, v % 2, -v }, { { 25, 9 }, { 2, -2 }, { 1, 1 }, { -5, 3 } })
    same(v + { 1, 2 }, { 6, -1 })
    fails("t:lt(u)", function()
      return v < 1
    end)
  end)

  it("takes options in order, by name, or both", function()
    same(t:sum(2), { 3, 7 })
    same(ml.sum(t, 2, true), { { 3 }, { 7 } })
    same(t:sum(2, { keep = true }), { { 3 }, { 7 } })
    same(t:sum { axis = 1 }, { 4, 6 })
    same(t:sum {}, 10)
    same(t:clamp(nil, 2), { { 1, 2 }, { 2, 2 } })
    assert.same({}, t:sum():reshape({ 1 }):reshape({}):shape())
    fails("given twice", t.sum, t, 1, { axis = 2 })
    fails("too many arguments", t.exp, t, 1)
    fails("did you mean 'axis'", t.sum, t, { axes = 1 })
  end)

  it("spreads lists, and leaves out optional inputs", function()
    same(ml.concat({ t, t }, 2), ml.concat(t, t, 2))
    same(ml.linear(t, t, nil), { { 5, 11 }, { 11, 25 } })
    same(ml.where(t:gt(2), t, 0), { { 0, 0 }, { 3, 4 } })
    same({ t:split(1, 2) }, { { { 1, 2 } }, { { 3, 4 } } })
    fails("expected a tensor, got string", ml.concat, { t, "x" }, 1)
    fails("expected a tensor, got nil", ml.add, t, nil)
  end)

  it("gives symbols for the sizes of open axes", function()
    local x = ml.input { -1, 4 }
    assert.same({ "symbol", 4, { -1, -1, 4 } }, { ml.type(x:size(2)), x:size(3), x:shape() })
    local steps = x:size(2)
    local pairs_of = x:slice(2, 2, steps):reshape { x:size(1), steps - 1, 2, 2 }
    local model = ml.model { inputs = x, outputs = { pairs_of, x + ml.arange(steps):unsqueeze(2) } }
    local outputs = model:predict(ml.zeros { 1, 3, 4 })
    assert.same({ 1, 2, 2, 2 }, outputs[1]:shape())
    same(outputs[2][1][3], { 2, 2, 2, 2 })
    fails("got a symbol", x.totable, x)
  end)
end)
