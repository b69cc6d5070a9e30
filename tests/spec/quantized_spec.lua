local ml = require "moonlet"
local support = require "support"

local close, fails, same = support.close, support.fails, support.same

-- The bytes of 256 values, and the relative error that normal ones may get.
local FORMATS = {
  q4_0 = { 144, 0.1 },
  q4_1 = { 160, 0.09 },
  q5_0 = { 176, 0.05 },
  q5_1 = { 192, 0.045 },
  q8_0 = { 272, 0.006 },
  q4_k = { 144, 0.08 },
  q5_k = { 176, 0.04 },
  q6_k = { 210, 0.02 },
  int8 = { 260, 0.009 },
  int4 = { 132, 0.15 },
}

local function distance(actual, expected)
  return math.sqrt(((actual - expected) ^ 2):sum():item() / (expected ^ 2):sum():item())
end

for dtype, format in pairs(FORMATS) do
  describe(dtype, function()
    local floats, t, decoded
    before_each(function()
      ml.seed(1)
      floats = ml.randn { 7, 256 }
      t = floats:to(dtype)
      decoded = t:to "f32"
    end)

    it("stays close to what it was made from", function()
      assert.same({ dtype, { 7, 256 }, 7 * format[1] }, { t:dtype(), t:shape(), t:nbytes() })
      assert.is_true(distance(decoded, floats) < format[2])
      assert.equal(t:tobytes(), floats:transpose(1, 2):clone():transpose(1, 2):to(dtype):tobytes())
      same(ml.zeros({ 2, 256 }, dtype):to "f32", ml.zeros { 2, 256 })
      close(ml.full({ 256 }, -3, dtype):to "f32", ml.full({ 256 }, -3), 0.01)
      assert.same({ 0, 256 }, ml.zeros({ 0, 256 }):to(dtype):to("f32"):shape())
    end)

    it("goes through bytes, clones, rows, lists and text", function()
      same(ml.frombytes(t:tobytes(), dtype, { 7, 256 }):to "f32", decoded)
      assert.equal(t:tobytes(), t:clone():tobytes())
      assert.equal(dtype, t[3]:dtype())
      same(t[3]:to "f32", decoded[3])
      same(t[3]:clone():to "f32", decoded[3])
      same(t:to "f16", decoded:to "f16")
      assert.equal(decoded[4][77], t[4][77])
      assert.same(decoded:totable(), t:totable())
      assert.equal(tostring(decoded):gsub("f32", dtype), tostring(t))
    end)

    it("is written through its rows", function()
      t[2] = decoded[2] / 2
      assert.is_true(distance(t[2], decoded[2] / 2) < 2.2 * format[2])
      t[5][9] = 0
      assert.is_true(math.abs(t[5][9]) < 0.25)
      same(t[1]:to "f32", decoded[1])
      same(ml.zeros({ 2, 256 }):fill(t[3])[2], decoded[3])
    end)

    it("is read as f32 by any function", function()
      same(t + t, decoded + decoded)
      same(t:transpose(1, 2), decoded:transpose(1, 2))
      same(t:argmax(2), decoded:argmax(2))
      same(t:abs():max(), decoded:abs():max())
      same(t:eq(decoded), decoded:eq(decoded))
      same(ml.concat({ t, t }, 1), ml.concat({ decoded, decoded }, 1))
      same(
        ml.lookup(t, ml.tensor({ 6, 0, 6 }, "i32")),
        ml.lookup(decoded, ml.tensor({ 6, 0, 6 }, "i32"))
      )
    end)

    it("multiplies as it is stored", function()
      local bias = ml.randn { 7 }
      for _, shape in ipairs { { 256 }, { 1, 256 }, { 3, 11, 256 } } do
        local x = ml.randn(shape)
        assert.is_true(distance(ml.linear(x, t, bias), ml.linear(x, decoded, bias)) < 0.02)
      end
      assert.same({ 0, 7 }, ml.linear(ml.zeros { 0, 256 }, t):shape())
    end)

    it("is saved in safetensors", function()
      local path = support.folder() .. "/t.safetensors"
      ml.write(path, { t = t, odd = ml.ones({ 3 }, "u8"), row = t[2] })
      for _, map in ipairs { false, true } do
        local read = ml.read(path, { map = map })
        assert.same({ dtype, t:tobytes() }, { read.t:dtype(), read.t:tobytes() })
        same(read.row:to "f32", decoded[2])
      end
    end)

    it("refuses what it cannot hold", function()
      floats[2][3] = 0 / 0
      fails("cannot hold a NaN", floats.to, floats, dtype)
      fails("cannot hold a NaN", t.fill, t, math.huge)
      fails("an input cannot be " .. dtype, ml.input, { 256 }, dtype)
      fails("a symbol cannot be " .. dtype, ml.to, ml.input { 256 }, dtype)
      fails("cannot be quantized", ml.data.tensors, t, floats)
      fails("cannot make", ml.randint, 2, { 256 }, dtype)
    end)
  end)
end

describe("block formats", function()
  it("need a width that the block divides, and values within f16", function()
    fails("q4_k needs a last axis that is a multiple of 256", ml.to, ml.ones { 2, 576 }, "q4_k")
    fails("holds values up to", ml.to, ml.full({ 32 }, 1e6), "q4_0")
    fails("are for int4 and int8", ml.to, ml.ones { 32 }, "q4_0", { group = 8 })
  end)
end)

describe("int4 and int8", function()
  it("are made from values and scales in each scheme", function()
    local values = { { 1, -8, 7 }, { 0, 3, -2 }, { 5, 5, -5 } }
    local t = ml.quantized(values, 0.5, "int4")
    assert.same({ { 0.5, -4, 3.5 }, { 0, 1.5, -1 }, { 2.5, 2.5, -2.5 } }, t:totable())
    assert.equal(string.pack("<f", 0.5) .. "\x18\x70\x3e\x55\xb0", t:tobytes())
    t = ml.quantized(values, { 1, 2, 4 }, "int4", { scheme = "channel" })
    assert.same({ 0, 6, -4 }, t[2]:clone():totable())
    t = ml.quantized(values, { { 1, 2 }, { 3, 4 }, { 5, 6 } }, "int8", { group = 2 })
    assert.same({ { 1, -8, 14 }, { 0, 9, -8 }, { 25, 25, -30 } }, t:totable())
    assert.same({ 3, 4 }, t[2]:scales():totable())
    assert.equal(9 + 6 * 4, t:nbytes())
    fails("whole numbers from -8 to 7", ml.quantized, { 8 }, 1, "int4")
    fails("need 3 scales, got 2", ml.quantized, values, { 1, 2 }, "int4")
    fails("not finite", ml.quantized, values, 0 / 0, "int8")
  end)

  it("choose scales that reach the largest magnitude", function()
    local x = ml.tensor { { 7, -14, 1 }, { 0, 0, 21 } }
    assert.equal(3, x:to("int4", { scheme = "tensor" }):scales():item())
    assert.same({ { 2 }, { 3 } }, x:to("int4"):scales():totable())
    assert.same({ 1, 3 }, x:to("int4", { group = 2 }):scales()[2]:totable())
  end)

  it("keep their scales and saturate when they are written", function()
    local t = ml.quantized({ { 1, 2, 3 }, { 4, 5, -6 } }, 0.5, "int4")
    t:fill(t + t)
    assert.same({ { 1, 2, 3 }, { 3.5, 3.5, -4 } }, t:totable())
    t[2] = { 0.5, 100, -0.9 }
    t[1][3] = -1
    assert.same({ { 1, 2, -1 }, { 0.5, 3.5, -1 } }, t:totable())
  end)

  it("give the same bytes on any number of threads", function()
    local x, threads = ml.randn { 301, 333 }, ml.threads()
    local bytes = x:to("int4", { group = 50 }):tobytes()
    ml.threads(threads == 1 and 3 or 1)
    local other = x:to("int4", { group = 50 }):tobytes()
    ml.threads(threads)
    assert.is_true(bytes == other)
  end)
end)
