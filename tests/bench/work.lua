-- Builds the functions that the benchmarks time on Moonlet's side.
local ml = require "moonlet"

local work = {}

-- A field is { shape } of floats, or { shape, low, high } of ids.
local function random(field, draw)
  if not field.high then
    return draw(field.shape)
  end
  local low = field.low or 0
  return (ml.randint(field.high - low, field.shape) + low):to "i32"
end

local function batch_of(net, count)
  local shape = { count, table.unpack(net.sample) }
  local x = random({ shape = shape, high = net.takes_ids and net.classes }, ml.randn)
  return x, random { shape = net.takes_ids and shape or { count }, high = net.classes }
end

local function build(net)
  return require("moonlet.models." .. net.name)(net.options)
end

local function compiled(net)
  local settings = net.settings
  settings.loss, settings.batch = "cross_entropy", net.batch
  settings.optimizer = ml.optim.adam { lr = net.lr }
  return build(net):compile(settings)
end

function work.plan(net)
  return compiled(net):plan()
end

function work.step(net)
  local model, x, y = compiled(net), batch_of(net, net.batch)
  return function()
    model:step(x, y)
  end
end

function work.first_step(net)
  local x, y = batch_of(net, net.batch)
  return function()
    local model <close> = compiled(net)
    model:step(x, y)
  end
end

function work.predict(net)
  local model, x = build(net), batch_of(net, net.batch)
  return function()
    model:predict(x)
  end
end

function work.epoch(net, samples, epochs)
  local model, data = compiled(net), ml.data.tensors(batch_of(net, samples))
  return function()
    model:fit(data, { epochs = epochs, quiet = true })
  end
end

function work.ini(path)
  local model = ml.nntrainer.load(path)
  local data, epochs = ml.nntrainer.data(model), ml.nntrainer.settings(model).epochs
  return function()
    model:fit(data, { epochs = epochs, quiet = true })
  end
end

function work.files(net, action, folder)
  local model, x = compiled(net), batch_of(net, 1)
  local whole, weights = folder .. "/model", folder .. "/weights.safetensors"
  model:step(batch_of(net, net.batch))
  local actions = {
    save = function()
      model:save(whole)
    end,
    load = function()
      local loaded <close> = ml.load(whole)
      loaded:predict(x)
    end,
    save_weights = function()
      model:save_weights(weights)
    end,
    load_weights = function()
      model:load_weights(weights)
      model:predict(x)
    end,
  }
  actions[action:gsub("load", "save")]()
  return actions[action]
end

local add_offset = ml.nn.define {
  name = "offset",
  forward = function(self, x)
    return x + self:weight("offset", { x:size(-1) }, { value = 0 })
  end,
}

local function channels_last(x)
  return #x:shape() == 4 and x:permute { 1, 3, 4, 2 } or x
end

-- Images come and go channels-last, as they do between layers.
local function layer_model(case)
  local xs, inputs, arguments = {}, {}, {}
  for i, field in ipairs(case.inputs) do
    local x = channels_last(random(field, ml.randn))
    xs[i] = ml.zeros(x:shape(), x:dtype()) + x
    inputs[i] = ml.input({ table.unpack(x:shape(), 2) }, x:dtype())
    local value = case.train and not field.high and add_offset()(inputs[i]) or inputs[i]
    arguments[i] = #field.shape == 4 and value:permute { 1, 4, 2, 3 } or value
  end
  local output = case.build and channels_last((case.build(table.unpack(arguments))))
  return ml.model { inputs = inputs, outputs = output or arguments[1] }, xs
end

function work.layer(case, rate)
  local model, xs = layer_model(case)
  if not case.train then
    return function()
      model:predict(xs)
    end
  end
  local y = random(case.label or { shape = model:predict(xs):shape() }, ml.rand)
  model:compile { loss = case.loss, optimizer = ml.optim.sgd { lr = rate }, batch = #xs[1] }
  return function()
    model:step(xs, y)
  end
end

return work
