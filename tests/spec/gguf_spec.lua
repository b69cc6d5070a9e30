local ml = require "moonlet"
local support = require "support"

local fails, same = support.fails, support.same

local path
before_each(function()
  path = support.folder() .. "/test.gguf"
end)

--- A file with one vector of `count` elements, made by hand. Its header has 134 bytes, so that
--- alignments of 16, 32 and 64 each put the data in another place.
local function write_by_hand(fields)
  local header = string.pack("<c4I4I8I8", "GGUF", fields.version or 3, 1, 2)
    .. string.pack("<s8I4s8", "general.name", 8, "handmade")
    .. string.pack("<s8I4I4", "general.alignment", 4, fields.alignment or 32)
    .. string.pack(
      "<s8I4I8I4I8",
      "blk.w",
      1,
      fields.count or 2,
      fields.type or 0,
      fields.offset or 0
    )
  local padding = ("\255"):rep(-#header % (fields.alignment or 32))
  support.write_file(path, header .. padding .. string.pack("<ff", 1.5, -2))
end

describe("reading GGUF", function()
  it("follows the declared alignment, in versions 2 and 3", function()
    for _, alignment in ipairs { 16, 32, 64 } do
      write_by_hand { alignment = alignment, version = alignment == 16 and 2 or 3 }
      local tensors, metadata = ml.read(path)
      assert.same({ 1.5, -2 }, tensors["blk.w"]:totable())
      assert.equal(alignment, metadata["general.alignment"])
    end
  end)

  it("names the tensor and what is wrong with it", function()
    for text, fields in pairs {
      ["tensor 'blk.w': its type IQ4_NL is not supported"] = { type = 20 },
      ["tensor 'blk.w': its type, number 99, is not"] = { type = 99 },
      ["tensor 'blk.w': q4_0 needs a last axis that is a multiple of 32"] = { type = 2 },
      ["tensor 'blk.w' ends at byte"] = { count = 3 },
      ["tensor 'blk.w': the shape"] = { count = math.maxinteger },
      ["tensor 'blk.w': its offset 4"] = { offset = 4 },
      ["general.alignment must be"] = { alignment = 12 },
      ["version 1"] = { version = 1 },
      ["big-endian"] = { version = 0x03000000 },
    } do
      write_by_hand(fields)
      fails(text, ml.read, path)
    end
  end)

  it("refuses a file that is cut off anywhere, and survives any damaged byte", function()
    ml.write(path, { w = ml.ones { 8 } }, { words = { { "a", "bc" } }, n = 1 })
    local whole = support.read_file(path)
    for length = 4, #whole - 1 do
      support.write_file(path, whole:sub(1, length))
      fails("cut off", ml.read, path)
      support.write_file(path, whole:sub(1, length) .. "\255" .. whole:sub(length + 2))
      local read, problem = pcall(ml.read, path)
      assert.truthy(read or problem:find(path, 1, true))
    end
  end)

  it("maps tensors so that writing to them leaves the file alone", function()
    write_by_hand {}
    local w = ml.read(path)["blk.w"]
    w[1] = 7
    assert.same({ 7, 1.5 }, { w[1], ml.read(path)["blk.w"][1] })
    support.write_file(path, "")
    fails("overwritten", w.sum, w)
    fails("overwritten", w.totable, w)
  end)
end)

describe("the checksum of a GGUF file that Moonlet wrote", function()
  local TENSORS = { a = ml.ones { 8 }, b = ml.arange(32):to "f32" + 1 }
  local bytes
  before_each(function()
    ml.write(path, TENSORS, { words = { "a", "bc" } })
    bytes = support.read_file(path)
  end)

  local function rewrite(contents)
    os.remove(path) -- some file systems sync a file that is truncated and rewritten
    return support.write_file(path, contents)
  end

  it("finds any flipped or missing byte that would change a value", function()
    for at = 1, #bytes do
      for _, other in ipairs {
        "",
        string.char(bytes:byte(at) + (bytes:byte(at) % 2 == 0 and 1 or -1)),
      } do
        local read, tensors, metadata =
          pcall(ml.read, rewrite(bytes:sub(1, at - 1) .. other .. bytes:sub(at + 1)))
        if read then
          metadata["moonlet.checksum"] = nil
          same(tensors, TENSORS)
          assert.same({ words = { "a", "bc" } }, metadata)
        else
          assert.matches(path, tensors, 1, true)
        end
      end
    end
  end)

  it("says how to accept an edit in place", function()
    rewrite((bytes:gsub("bc", "BC", 1)))
    fails("ml.write(path, ml.read(path, { map = true }))", ml.read, path)
    ml.write(path, ml.read(path, { map = true }))
    assert.equal("BC", select(2, ml.read(path)).words[2])
  end)

  it("does not count once another program has copied it into a changed file", function()
    local longer = string.pack("<s8", ("bc"):rep(17))
    local renamed = bytes:gsub("\2\0\0\0\0\0\0\0bc", longer, 1)
    local halved =
      bytes:gsub("b\1\0\0\0 \0\0\0\0\0\0\0\0", "b\1\0\0\0 \0\0\0\0\0\0\0\1"):sub(1, -65)
    for _, changed in ipairs { renamed, halved } do
      local tensors, metadata = ml.read(rewrite(changed))
      assert.is_string(metadata["moonlet.checksum"])
      ml.write(path, tensors, metadata)
      assert.is_nil(select(2, ml.read(path))["moonlet.checksum"])
    end
  end)
end)

describe("writing GGUF", function()
  it("keeps a dtype for each tensor", function()
    local tensors = { transposed = ml.randn({ 3, 5 }):transpose(1, 2), empty = ml.zeros { 0 } }
    for dtype in ("f32 f16 bf16 i32 i64 q4_0 q4_1 q5_0 q5_1 q8_0 q4_k q5_k q6_k"):gmatch "%S+" do
      tensors[dtype] = ml.randn({ 3, 256 }):to(dtype)
    end
    ml.write(path, tensors, { ["general.alignment"] = 64 })
    local read = ml.read(path)
    for name, tensor in pairs(tensors) do
      assert.same({ tensor:dtype(), tensor:shape() }, { read[name]:dtype(), read[name]:shape() })
      assert.is_true(tensor:tobytes() == read[name]:tobytes())
    end
  end)

  it("gives back the same bytes for the metadata that was read", function()
    local words = {}
    for i = 1, 1000 do
      words[i] = "w\0" .. i
    end
    local given =
      { words = words, nested = { { 1, 2 }, { 0.5 } }, yes = true, no = false, none = {} }
    for kind in ("u8 i8 u16 i16 u32 i32 u64 i64 f32 f64"):gmatch "%S+" do
      given[kind] = { type = kind, value = kind:find "u" and 200 or -100 }
      given[kind .. "s"] = { type = kind, value = { 1, 2 } }
    end
    ml.write(path, {}, given)
    local bytes, _, metadata = support.read_file(path), ml.read(path)
    assert.is_nil(rawget(metadata, "words"))
    for _ = 1, 2 do
      ml.write(path, {}, metadata)
      assert.is_true(bytes == support.read_file(path))
      assert.same(words, metadata.words)
    end
    assert.same(
      { 200, -100, false, given.nested },
      { metadata.u8, metadata.i8, metadata.no, metadata.nested }
    )
  end)

  it("refuses to write the file again from inside, and does not wait for itself", function()
    local function make()
      ml.write(path, {})
    end
    fails(
      "is being written by",
      ml.write,
      path,
      { w = { dtype = "f32", shape = { 1 }, make = make } }
    )
    ml.write(path, {})
    assert.same({}, (ml.read(path)))
  end)

  it("makes and converts a tensor when its turn comes", function()
    local x = ml.randn { 2, 32 }
    local function make()
      return x
    end
    ml.write(path, { w = { dtype = "q8_0", shape = { 2, 32 }, make = make } })
    same(ml.read(path).w:to "f32", x:to("q8_0"):to "f32")
    local bytes = support.read_file(path)
    fails(
      "tensor 'w': it was declared as 4x32",
      ml.write,
      path,
      { w = { dtype = "f32", shape = { 4, 32 }, make = make } }
    )
    x[1][1] = 0 / 0
    fails(
      "tensor 'w': q4_0 cannot hold a NaN",
      ml.write,
      path,
      { w = { dtype = "q4_0", shape = { 2, 32 }, make = make } }
    )
    fails("no luck", ml.write, path, {
      w = {
        dtype = "f32",
        shape = { 1 },
        make = function()
          error "no luck"
        end,
      },
    })
    assert.is_true(bytes == support.read_file(path))
  end)

  it("refuses what the format cannot hold", function()
    fails("tensor 'w': GGUF has no type for int4", ml.write, path, { w = ml.ones({ 2 }, "int4") })
    fails("at most 4 axes", ml.write, path, { w = ml.ones { 1, 1, 1, 1, 1 } })
    fails(
      "metadata 'n': 300 does not fit u8",
      ml.write,
      path,
      {},
      { n = { type = "u8", value = 300 } }
    )
    fails("metadata 'n': no type 'int'", ml.write, path, {}, { n = { type = "int", value = 3 } })
    fails("only a .gguf file takes metadata", ml.write, path .. ".safetensors", {}, {})
  end)
end)
