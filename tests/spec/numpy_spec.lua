local media = require "support.media"
local ml = require "moonlet"
local support = require "support"

local function file_of(bytes)
  return support.write_file(support.folder() .. "/array", bytes)
end

local function read(bytes)
  return ml.read(file_of(bytes))
end

describe("NumPy's files", function()
  local X = media.npy(">f8", "3, 2", string.pack(">dddddd", 1, 2, 3, 4, 5, 6))
  local Y = media.npy("<i2", "3,", string.pack("<i2i2i2", 0, 1, -100))

  it("read in any byte order, and in Fortran order", function()
    assert.same({ "f32", "i32" }, { read(X):dtype(), read(Y):dtype() })
    support.same(read(X), { { 1, 2 }, { 3, 4 }, { 5, 6 } })
    support.same(read(media.npy("|u1", "2, 3", "\1\2\3\4\5\6", true)), { { 1, 3, 5 }, { 2, 4, 6 } })
    assert.equal(0xffffffff, read(media.npy("<u4", "", "\xff\xff\xff\xff")):item())
  end)

  it("read from archives, compressed or not", function()
    for _, compress in ipairs { false, true } do
      local arrays = read(media.zip({ ["x.npy"] = X, ["y.npy"] = Y }, compress))
      support.same(arrays, { x = read(X), y = { 0, 1, -100 } })
    end
  end)

  it("stream as a data set", function()
    local data = ml.data.npy(file_of(X), file_of(Y))
    assert.equal(3, #data)
    support.same({ data:get(3) }, { { 5, 6 }, -100 })
    support.fails("has 1 labels", ml.data.npy, file_of(X), file_of(media.npy("|u1", "1,", "\0")))
    support.fails("Fortran order", ml.data.npy, file_of(media.npy("|u1", "1, 1", "\0", true)))
  end)

  it("are not written, rather than hold another format", function()
    support.fails("only read", ml.write, support.folder() .. "/a.npz", { a = ml.ones { 1 } })
  end)

  it("are refused if they cannot be held", function()
    support.fails("its dtype, <U3,", read, media.npy("<U3", "0,", ""))
    support.fails("too large for f32", read, media.npy("<f8", "", string.pack("<d", 1e300)))
    support.fails("may be cut off", read, media.npy("<f4", "99999999999,", ""))
  end)

  it("are refused, or read the same, wherever an archive is cut or changed", function()
    local whole = media.zip({ ["y.npy"] = Y }, true)
    for at = 1, #whole do
      assert.is_false(pcall(read, whole:sub(1, at - 1)))
      local worked, arrays = pcall(read, whole:sub(1, at - 1) .. "\xfe" .. whole:sub(at + 1))
      support.same(worked and select(2, next(arrays)) or read(Y), { 0, 1, -100 })
    end
  end)
end)
