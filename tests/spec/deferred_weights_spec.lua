local ml = require "moonlet"
local support = require "support"
local nn = ml.nn

-- Just over the 8 MiB from which a file is read on first use.
local WIDTH, LAYERS = 512, 9
local MIB = 1024 * 1024

local function wide_net()
  local layers = { input = { WIDTH } }
  for i = 1, LAYERS do
    layers[i] = nn.linear { units = WIDTH }
  end
  return ml.model(layers)
end

describe("weights that stay in their file", function()
  local x, original = ml.randn { 1, WIDTH }, wide_net()
  local expected = original:predict(x):totable()
  local folder, path

  local function loaded_lazily()
    original:save_weights(path)
    return wide_net():load_weights(path)
  end

  before_each(function()
    folder = support.folder()
    path = folder .. "/weights.safetensors"
  end)

  it("outlast its being replaced or removed", function()
    local model = loaded_lazily()
    ml.write(path, { other = ml.ones { 1 } })
    assert(os.remove(path))
    assert.same(expected, model:predict(x):totable())
  end)

  it("give an error once it is overwritten in place", function()
    local model = loaded_lazily()
    support.write_file(path, "other bytes")
    support.fails("the file was overwritten", model.predict, model, x)
  end)

  it("let a model load under a budget smaller than itself, and be saved over its source", function()
    original:save(folder)
    local model = ml.load(folder, { memory = "6MiB", batch = 1 })
    assert.is_true(model:plan().peak <= 6 * MIB)
    model:set_weights { ["linear_9.bias"] = ml.zeros { WIDTH } }
    local changed = model:predict(x):totable()
    model:save(folder)
    assert.same(changed, model:predict(x):totable())
    assert.same(changed, ml.load(folder):predict(x):totable())
    assert.is_true(ml.load(folder, { memory = 0 }):plan().peak > 9 * MIB)
    support.fails("budget", ml.load, folder, { memory = "1KiB" })
  end)

  it("stay there when fit keeps the best weights", function()
    local model = loaded_lazily():freeze():unfreeze "^linear_9"
    model:compile { loss = "mse", optimizer = ml.optim.sgd {}, batch = 1, memory = "6MiB" }
    local away = model:plan().away
    model:fit(ml.data.tensors(x, x), { keep_best = true, quiet = true })
    assert.is_true(away > 0)
    assert.is_true(model:plan().away >= away) -- more leave, to make room for the copy
  end)

  it("let a saved swap folder that is gone be replaced", function()
    local model, swap = ml.model { input = { 2 }, nn.linear { units = 1 } }, support.folder()
    model:compile { memory = "1MiB", swap = swap }
    model:save(folder)
    assert(os.remove(swap))
    support.fails("ml.load takes the option 'swap'", ml.load, folder)
    assert.same({ 1, 1 }, ml.load(folder, { swap = "" }):predict(ml.ones { 1, 2 }):shape())
  end)
end)
