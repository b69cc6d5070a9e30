-- Each feature that holds state, stopped at every step and resumed in a new model.
local lfs = require "lfs"
local ml = require "moonlet"
local support = require "support"

local fails, nn = support.fails, ml.nn
local STEPS = 8

local penalized = nn.define {
  name = "penalized",
  forward = function(self, x)
    local y = ml.linear(x, self:weight("weight", { 3, x:size(-1) }))
    self:add_loss(y * y)
    return y
  end,
}

local function compile(model, settings)
  settings.batch, settings.accumulate = settings.batch or 3, 3
  settings.loss, settings.optimizer = settings.loss or "mse", settings.optimizer or ml.optim.adam {}
  return model:compile(settings)
end

local function two_heads(loss)
  local x = ml.input { 4 }
  local hidden = penalized()(x)
  local outputs = { nn.linear { units = 2 }(hidden), nn.linear { units = 2 }(hidden) }
  local data = ml.data.tensors(ml.randn { 11, 4 }, { ml.randn { 11, 2 }, ml.randn { 11, 2 } })
  return compile(ml.model { inputs = x, outputs = outputs }, { loss = loss }), data
end

local function partly_frozen(settings)
  local model = ml.model {
    input = { 4 },
    nn.linear { name = "base", units = 4, trainable = false },
    nn.linear { name = "head", units = 2 },
  }
  return compile(model, settings or {}), ml.data.tensors(ml.randn { 11, 4 }, ml.randn { 11, 2 })
end

-- `case` gives a model and its data; `change(model, step)` is called after each step.
local function fit(case, change, folder, last_step)
  ml.seed(1)
  local model, data = case()
  local function on_step(event)
    if change then
      change(model, event.step)
    end
    return event.step == last_step and "stop"
  end
  local history =
    model:fit(data, { epochs = 2, quiet = true, checkpoint = folder, on_step = on_step })
  return model, { history[1].loss, history[2] and history[2].loss }
end

local function assert_resumes(case, change)
  local whole, whole_losses = fit(case, change)
  local folder, model, losses = support.folder(), nil, nil
  for step = 1, STEPS do
    model, losses = fit(case, change, folder, step)
  end
  support.same(model:weights(), whole:weights())
  assert.same(whole_losses, losses)
end

describe("a run resumes to the same bits", function()
  local function difference(outputs, labels)
    return (outputs[1] - labels[1]) ^ 2 + (outputs[2] * labels[2]):abs()
  end

  for name, loss in pairs {
    ["a loss for each output"] = { "mse", ml.loss.huber { weight = 0.5 } },
    ["one kind of loss for several outputs"] = "mse",
    ["one function of several outputs"] = difference,
  } do
    it("with an added term and " .. name, function()
      assert_resumes(function()
        return two_heads(loss)
      end)
    end)
  end

  it("when a callback sets frozen weights", function()
    assert_resumes(partly_frozen, function(model, step)
      if step == 2 then
        model:set_weights { ["base.weight"] = model:weights()["base.weight"] / 2 }
      end
    end)
  end)

  it("when a callback changes the rate, freezes and unfreezes amid an update", function()
    assert_resumes(partly_frozen, function(model, step)
      if step == 1 then
        model:unfreeze "^base"
        model:optimizer():set { lr = ml.schedule.cosine { lr = 0.1, steps = 9 } }
      elseif step == 5 then
        model:freeze "^head"
      end
    end)
  end)
end)

describe("a checkpoint", function()
  local function rate(updates)
    return 0.1 / (1 + updates)
  end

  for text, settings in pairs {
    ["batch = 2, but this one has 3"] = function()
      return { batch = 2 }
    end,
    ['optimizer = "adamw", but this one has "adam"'] = function()
      return { optimizer = ml.optim.adamw {} }
    end,
    ["a function as its learning rate"] = function()
      return { optimizer = ml.optim.adam { lr = rate } }
    end,
  } do
    it("asks for what a callback compiled: " .. text, function()
      local function change(model, step)
        return step == 4 and compile(model, settings())
      end
      local folder = support.folder()
      fit(partly_frozen, change, folder, 5)
      fails(text, fit, partly_frozen, change, folder)
      local model = fit(function()
        return partly_frozen(settings())
      end, change, folder)
      support.same(model:weights(), fit(partly_frozen, change):weights())
    end)
  end

  it("leaves out frozen weights that only moved to the swap file", function()
    local folder, layers = support.folder(), { input = { 256 } }
    for position = 1, 6 do
      layers[position] = nn.linear { units = 256, trainable = position == 6 }
    end
    local model = compile(ml.model(layers), {})
    local function on_epoch()
      compile(model, { memory = "2MiB", swap = folder })
      assert.is_true(model:plan().away > 0)
    end
    local data = ml.data.tensors(ml.randn { 3, 256 }, ml.randn { 3, 256 })
    model:fit(data, { epochs = 2, quiet = true, checkpoint = folder, on_epoch = on_epoch })
    assert.equal(2, #require("moonlet.json").read(folder .. "/checkpoint.json").weights)
  end)

  it("is refused before the first step if its folder has become read-only", function()
    local folder = support.folder()
    local script = ([[
      local ml = require "moonlet"
      local model = ml.model { input = { 1 }, ml.nn.linear(1) }
      model:compile { loss = "mse", optimizer = ml.optim.sgd() }
      local data = ml.data.tensors(ml.ones { 1, 1 }, ml.ones { 1, 1 })
      model:fit(data, { checkpoint = %q, quiet = true })
      os.execute("chmod a-w " .. %q)
      model:fit(data, { checkpoint = %q, epochs = 2, on_step = error })]]):format(
      folder,
      folder,
      folder
    )
    local AS_USER = "setpriv --bounding-set -dac_override "
    local prefix = support.shell "id -u" == "0\n" and AS_USER or ""
    if select(2, support.shell(prefix .. "true")) ~= 0 then
      pending "root cannot give up its power to write here"
    end
    local output = support.shell(
      ("%s%s/moonlet -e %s; chmod u+w %s"):format(
        prefix,
        support.build,
        support.quote(script),
        folder
      )
    )
    assert.matches(folder .. ": cannot write: Permission denied", output, 1, true)
  end)

  it("may lie behind a symbolic link, and be moved", function()
    local parent = support.folder()
    assert(lfs.mkdir(parent .. "/real") and lfs.link("real", parent .. "/link", true))
    fit(partly_frozen, nil, parent .. "/link", 3)
    assert(os.rename(parent .. "/real", parent .. "/moved"))
    local model = fit(partly_frozen, function(_, step)
      assert.is_true(step > 3)
    end, parent .. "/moved")
    support.same(model:weights(), fit(partly_frozen):weights())
  end)
end)
