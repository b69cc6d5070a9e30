-- Calls that copy a model's weights or a caller's tensors stay within the budget.
local budgets = require "support.budgets"
local ml = require "moonlet"
local support = require "support"
local nn = ml.nn

-- How many KiB `measured` adds to the peak that `setup` left, in a process of its own.
local function assert_grows_under(most, setup, measured)
  local peak = 'dofile "tests/spec/support/status.lua" "VmHWM"'
  local script = 'local ml = require "moonlet"\n%s\nlocal before = %s\n%s\nprint(%s - before)'
  local output, status = support.run({ "-" }, script:format(setup, peak, measured, peak))
  assert(status == 0, output)
  assert(tonumber(output) < most or os.getenv "ASAN_OPTIONS", output)
end

describe("keep_best under a budget", function()
  local function new_model()
    ml.seed(1)
    return ml.model { input = { 64 }, nn.linear { units = 256 }, nn.linear { units = 64 } }
  end

  local function settings(more)
    return budgets.with({ loss = "mse", optimizer = ml.optim.sgd { lr = 1 }, batch = 4 }, more)
  end

  -- The validation loss rises from the first epoch on.
  local function fitted(model, more)
    local x = ml.ones { 4, 64 } * 0.1
    local options =
      { epochs = 3, validation = ml.data.tensors(x, -x), keep_best = true, quiet = true }
    assert.equal(1, model:fit(ml.data.tensors(x, x), budgets.with(options, more or {})).best)
    return model:weights()
  end

  it("is counted, and refused before any step if it does not fit", function()
    local model, during = new_model(), nil
    model:compile(settings { memory = budgets.smallest(model, settings {}) })
    support.fails("with a copy of the best weights: the memory budget", fitted, model)
    assert.equal(0, model:optimizer():state().updates)
    local plain = model:compile(settings { memory = "1MiB" }):plan()
    fitted(model, {
      on_epoch = function()
        during = model:plan()
      end,
    })
    assert.equal(plain.optimizer + plain.weights, during.optimizer)
    assert.equal(plain.peak, model:plan().peak)
  end)

  it("waits in the swap folder, and comes back from a checkpoint", function()
    local expected = fitted(new_model():compile(settings {}))
    local swapping, folder = settings { swap = support.folder() }, support.folder()
    swapping.memory = budgets.smallest(new_model(), swapping) + 2048 -- the biases stay in memory
    for epochs = 2, 3 do
      swapping.optimizer = settings({}).optimizer
      local model = new_model():compile(swapping)
      support.close(fitted(model, { epochs = epochs, checkpoint = folder }), expected)
    end
  end)

  it("adds nothing to the process when it waits there", function()
    local setup = [[
      local layers = { input = { 512 } }
      for i = 1, 12 do layers[i] = ml.nn.linear { units = 512 } end
      local model, x = ml.model(layers), ml.ones { 2, 512 }
      local sgd = ml.optim.sgd {}
      model:compile { loss = "mse", optimizer = sgd, memory = "6MiB", swap = %q, batch = 2 }
      model:fit(ml.data.tensors(x, x), { quiet = true })
    ]]
    local fit = "model:fit(ml.data.tensors(x, x), { keep_best = true, quiet = true })"
    assert_grows_under(4096, setup:format(support.folder()), fit)
  end)
end)

describe("apply", function()
  it("takes the gradients of filters as step would, whatever their layout or dtype", function()
    local x, y = ml.randn { 2, 3, 4, 4 }, ml.randn { 2, 5, 2, 2 }
    local model =
      ml.model { input = { 3, 4, 4 }, nn.conv2d { name = "c", filters = 5, kernel = 3 } }
    model:compile { loss = "mse", optimizer = ml.optim.sgd { lr = 0.1 }, clip_norm = 0.5 }
    local _, gradients = model:gradients(x, y)
    local stepped, filters = model:clone(), gradients["c.weight"]
    stepped:step(x, y)
    for _, given in ipairs {
      filters,
      filters:transpose(1, 4):clone():transpose(1, 4),
      filters:to "f16",
    } do
      local twin = model:clone()
      twin:apply { ["c.weight"] = given, ["c.bias"] = gradients["c.bias"] }
      support.close(twin:weights(), stepped:weights(), 1e-4)
    end
  end)

  it("reorders one of them at a time", function()
    local setup = [[
      local layers, gradients, filters = { input = { 192, 1, 1 } }, {}, ml.ones { 192, 192, 3, 3 }
      for i = 1, 12 do
        layers[i] = ml.nn.conv2d { name = "c" .. i, filters = 192, kernel = 3, padding = 1 }
        gradients["c" .. i .. ".weight"] = filters
      end
      local model, x = ml.model(layers), ml.ones { 1, 192, 1, 1 }
      model:compile { loss = "mse", optimizer = ml.optim.sgd {}, batch = 1, memory = "20MiB" }
      model:step(x, x)
    ]]
    assert_grows_under(4096, setup, "model:apply(gradients)")
  end)
end)

describe("predict on an input that is not contiguous", function()
  it("gives what it gives on a copy", function()
    local model = ml.model { input = { 3 }, nn.linear { units = 2 } }:compile { batch = 4 }
    local x = ml.randn { 4, 12 }:transpose(1, 2):slice(1, 2, 11):slice(2, 2, 4)
    support.same(model:predict(x), model:predict(x:clone()))
  end)

  it("packs a chunk at a time", function()
    local setup = [[
      local model = ml.model { input = { 2048 }, ml.nn.linear { units = 1 } }
      local x = ml.ones { 2048, 2048 }
      model:compile { batch = 16, memory = "1MiB" }:predict(x)
    ]]
    assert_grows_under(4096, setup, "model:predict(x:transpose(1, 2))")
  end)
end)
