local ml = require "moonlet"
local budgets = require "support.budgets"
local files = require "support.nntrainer"
local support = require "support"
local nntrainer, NET, WEIGHT_BYTES = ml.nntrainer, files.NET, files.WEIGHT_BYTES

local WITH_STATE, RESUME = { optimizer = true }, { resume = true }
local DATA = files.write(files.samples(16), "train.dat")

local function trailer(epoch, iteration)
  return string.pack("<I4I4", epoch, iteration)
end

local function load(text, bytes, options)
  return files.load(text, files.write(bytes, "weights.bin"), options)
end

local function trained(model, epochs)
  model:fit(nntrainer.data(model, DATA), { epochs = epochs, quiet = true })
  return model
end

local function dense(inputs, units, more)
  local format = "[Model]\n[fc]\ntype = fully_connected\ninput_shape = %d\nunit = %d\n%s"
  return format:format(inputs, units, "disable_bias = true\n" .. (more or ""))
end

-- Inputs by units.
local function matrix_of(model)
  return select(2, next(model:weights())):to("f32"):transpose(1, 2):reshape { -1 }
end

describe("a .bin file", function()
  local model = trained(files.load(NET), 2)
  local plain, full = files.saved(model), files.saved(model, WITH_STATE)
  local weights = plain:sub(1, WEIGHT_BYTES)

  it("has the weights, Adam's tag and perhaps its state, and a trailer", function()
    assert.equal(weights .. "adam" .. trailer(2, 8), plain)
    assert.equal(3 * WEIGHT_BYTES + 12, #full)
    assert.equal(full, (files.saved(load(NET, full, RESUME), WITH_STATE)))
    assert.equal(plain, (files.saved(load(NET, plain, RESUME), WITH_STATE)))
    local sgd = NET .. "[Optimizer]\ntype = sgd"
    assert.equal(weights .. trailer(2, 8), (files.saved(load(sgd, full, RESUME), WITH_STATE)))
  end)

  it("may end after any of its parts", function()
    for _, bytes in ipairs {
      weights,
      weights .. "adam",
      weights .. trailer(1, 1),
      full:sub(1, -9),
      full,
    } do
      assert.equal(weights .. "adam" .. trailer(0, 0), (files.saved(load(NET, bytes), WITH_STATE)))
    end
  end)

  it("lets training go on to the same bits", function()
    local text = NET .. "[Model]\ncontinue_train = true"
    ml.seed(3)
    local unbroken = trained(files.load(text), 1)
    local halfway = files.saved(unbroken, WITH_STATE)
    ml.seed(3)
    local resumed = load(text, halfway)
    assert.equal(1, nntrainer.settings(resumed).finished_epochs)
    assert.equal(
      files.saved(trained(unbroken, 1), WITH_STATE),
      (files.saved(trained(resumed, 1), WITH_STATE))
    )
  end)

  it("may have state for layers that have since been frozen", function()
    local expected = weights .. "adam" .. full:sub(WEIGHT_BYTES + 5 + 2 * 64)
    local frozen = load(NET .. "[hidden]\ntrainable = false", full, RESUME)
    assert.equal(expected, (files.saved(frozen, WITH_STATE)))
  end)

  it("is refused if it is cut off anywhere else", function()
    local ini, path = files.write(NET), support.folder() .. "/cut.bin"
    local whole = { [WEIGHT_BYTES] = true, [WEIGHT_BYTES + 4] = true, [#full - 8] = true }
    for size = 0, #full - 1, 2 do
      support.write_file(path, full:sub(1, size))
      assert.equal(whole[size] or false, (pcall(nntrainer.load, ini, path)), size)
    end
    support.fails("they take 104 bytes, and the file has 100", load, NET, full:sub(1, 100))
    support.fails("should have 208 bytes and a trailer of 8, but 92", load, NET, full:sub(1, 200))
  end)

  it("is refused if it is another model's, or no model's", function()
    support.fails("not this model's weights", load, NET .. "[hidden]\nunit = 3", plain)
    support.fails("not this model's weights", load, NET, weights .. files.floats { 0.5, 0.25 })
    support.fails("a Git LFS pointer", load, NET, "version https://git-lfs.github.com/spec/v1")
    local damaged = weights:sub(1, -5) .. files.floats { 0 / 0 }
    support.fails("the values for 'out:bias', before byte 104, are not all", load, NET, damaged)
  end)

  it("keeps the order of weights that go in many pieces", function()
    local values = ml.arange(300 * 701)
    local path = support.folder() .. "/large.dat"
    nntrainer.save_data(ml.data.tensors(values:reshape { 1, -1 }), path)
    local large = files.load(dense(300, 701), path)
    assert.equal(0, (matrix_of(large) - values):abs():max():item())
    assert.is_true(support.read_file(path) .. trailer(0, 0) == files.saved(large))
  end)

  it("is the same for a model whose weights and moments are in a swap file", function()
    local wide = NET .. "[hidden]\nunit = 3000"
    local bytes = files.saved(trained(files.load(wide), 1), WITH_STATE)
    local options = { resume = true, swap = support.folder(), memory = 1 }
    options.memory =
      support.fails("cannot be met", load, wide, bytes, options):match "can is ([%d.]+ %a+)"
    local tight = load(wide, bytes, options)
    assert.is_true(bytes == files.saved(tight, WITH_STATE))
    budgets.check_layout(tight:plan(), files.load(wide):plan().peak - 1)
  end)
end)

describe("a .bin file of narrow weights", function()
  local function check(tensor_type, inputs, units, bytes, expected)
    local text = dense(inputs, units, "[Model]\nmodel_tensor_type = " .. tensor_type)
    local model = load(text, bytes)
    support.same(matrix_of(model), expected)
    assert.equal(bytes .. trailer(0, 0), (files.saved(model)))
    support.fails("cut off", load, text, bytes:sub(1, -2))
    return text
  end

  it("holds float16", function()
    check("FP16-FP16", 2, 2, string.pack("<I2I2I2I2", 0x3c00, 0xc000, 0x3800, 0), { 1, -2, 0.5, 0 })
  end)

  it("keeps a frozen float16 matrix at that width, and loses nothing by it", function()
    local learning = dense(64, 32, "[Model]\nmodel_tensor_type = FP16-FP32")
    local frozen, x = learning .. "\n[fc]\ntrainable = false", ml.randn { 1, 1, 1, 64 }
    local fresh = files.load(frozen)
    assert.equal(files.load(learning):plan().weights / 2, fresh:plan().weights)
    assert.is_true(fresh:predict(x):abs():max():item() > 0.1)
    local bytes = files.saved(fresh)
    support.close(load(frozen, bytes):predict(x), load(learning, bytes):predict(x), 1e-5)
    assert.is_true(bytes == files.saved(load(frozen, bytes)))
  end)

  it("trains LoRA's matrices beside a base of integers", function()
    local head = "[Model]\nloss = mse\nmodel_tensor_type = QINT8-FP32\n[Optimizer]"
    local model = files.load(dense(8, 4, head) .. "\n[fc]\nlora_rank = 2")
    local x, y = ml.randn { 1, 1, 1, 8 }, ml.randn { 1, 1, 1, 4 }
    assert.is_true(model:step(x, y) > model:step(x, y))
  end)

  it("is written from a model that was quantized since", function()
    local bytes = files.floats { 127, 2.25, -3, -254 }
    local model = load(dense(2, 2), bytes):quantize "int8"
    assert.equal(files.floats { 127, 2, -3, -254 } .. trailer(0, 0), (files.saved(model)))
  end)

  it("holds QINT8, with one scale or one for each column", function()
    local single = string.pack("<I2bbbbf", 0, 127, -128, 3, 0, 0.5)
    local text = check("QINT8-FP32", 2, 2, single, { 63.5, -64, 1.5, 0 })
    local columns = string.pack("<I2bbbbff", 1, 127, 5, 3, -127, 0.5, 0.375)
    check("QINT8-FP32", 2, 2, columns, { 63.5, 1.875, 1.5, -47.625 })
    support.fails("cannot have the scheme 5 at byte 0", load, text, "\5" .. single:sub(2))
  end)

  for _, case in ipairs {
    { "QINT8", 0, "f", 1, 1 / 4 },
    { "QINT8", 1, "f", 512, 1 / 4 },
    { "QINT4", 0, "I2", 1, 1 / 8 },
  } do
    local name, scheme, format, scales, share = table.unpack(case)
    it(("keeps %s of scheme %d at its width, and loses nothing"):format(name, scheme), function()
      local pattern = {}
      for i = 1, 509 do
        pattern[i] = i * i % 509 % 256
      end
      local integers = string.char(table.unpack(pattern)):rep(1031):sub(1, 1024 * 512 * 4 * share)
      local parts = { string.pack("<I2", scheme), integers }
      for i = 1, scales do
        parts[#parts + 1] = string.pack("<" .. format, format == "f" and i / 65536 or 0x2400)
      end
      local head, lora = "[Model]\nloss = mse\nbatch_size = 20\n", "\n[fc]\nlora_rank = 1"
      local bytes = table.concat(parts) .. files.floats { 0.5 }:rep(1024 + 512)
      local types = ("model_tensor_type = %s-FP32\n"):format(name)
      local text = dense(1024, 512, head .. types .. "[Optimizer]") .. lora
      local narrow = load(text, bytes)
      local wide = files.load(dense(1024, 512, head .. "[Optimizer]") .. lora)
      for key, values in pairs(narrow:weights()) do
        wide:set_weights { [key] = values:to "f32" }
      end
      assert.is_true(narrow:plan().weights < wide:plan().weights * (share + 0.05))
      local x = ml.randn { 20, 1, 1, 1024 }
      support.close(narrow:predict(x), wide:predict(x), 1e-4)
      support.same(support.reloaded(narrow):predict(x), narrow:predict(x))
      assert.is_true(bytes == files.saved(narrow):sub(1, #bytes))
      local tight = load(text, bytes, { memory = narrow:plan().peak })
      assert.equal(narrow:plan().weights, tight:plan().weights)
    end)
  end

  it("is budgeted as float32 if its scales keep it from staying narrow", function()
    local head = "[Model]\nloss = mse\nmodel_tensor_type = QINT4-FP32\nfsu = true\nfsu_path = %s\n"
    local text =
      dense(512, 512, head:format(support.folder()) .. "[Optimizer]\n[fc]\nlora_rank = 1")
    local scales, adapter = string.pack("<I2", 0x2400):rep(512 * 16), files.floats { 0 }:rep(1024)
    local bytes = string.pack("<I2", 1) .. ("\x11"):rep(512 * 256) .. scales .. adapter
    local x = ml.ones { 1, 1, 1, 512 }
    support.close(load(text, bytes, RESUME):step(x, x), (512 / 64 - 1) ^ 2)
  end)

  it("holds QINT4, with one scale or one for each 32 values", function()
    check("QINT4-FP32", 1, 3, string.pack("<I2BBI2", 0, 0x78, 0xf0, 0x4000), { 14, -16, -2 })
    local expected = {}
    for i = 1, 16 do
      expected[2 * i - 1], expected[2 * i], expected[31 + 2 * i], expected[32 + 2 * i] =
        14, -2, 0.5, -3.5
    end
    local groups = "\1\0"
      .. ("\x7f"):rep(16)
      .. ("\x19"):rep(16)
      .. string.pack("<I2I2", 0x4000, 0x3800)
    check("QINT4-FP32", 2, 32, groups, expected)
  end)
end)
