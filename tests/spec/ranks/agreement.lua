-- agreement.lua FOLDER: what ranks refuse, and what they settle. Every rank checks for itself.
package.path = "tests/spec/?.lua;" .. package.path
local compare = require "support.compare"
local core = require "moonlet.core"
local ml = require "moonlet"

local nn, fails, folder = ml.nn, compare.fails, ...
local rank, ranks = ml.info().rank, ml.info().ranks
local last = rank == ranks - 1

local function same_on_all(value)
  local bytes =
    core.checksum(ml.type(value) == "tensor" and tostring(value) or ("%a"):format(value))
  assert(core.first_rank_has(bytes) == bytes)
end

local function compiled(layers, settings)
  settings, layers.input = settings or {}, layers.input or { 4 }
  settings.loss, settings.batch = settings.loss or "cross_entropy", settings.batch or 6
  settings.optimizer = ml.optim.sgd { lr = settings.lr or 0.1 }
  settings.lr = nil
  return ml.model(layers):compile(settings)
end

local function classifier(settings)
  return compiled({ nn.linear { name = "fc", units = 3 }, nn.batch_norm() }, settings)
end

local function batch()
  ml.seed(1)
  return ml.randn { 6, 4 }, ml.randint(3, { 6 })
end

do -- without a seed, and with a seed for each rank
  same_on_all(ml.rand { 3 })
  same_on_all(math.random())
  ml.seed(rank)
  local model = classifier()
  ml.seed(0)
  local alone = classifier()
  same_on_all(model:step(batch()))
  alone:step(batch())
  compare.same(model:weights(), alone:weights())
  model:set_weights { ["fc.bias"] = ml.full({ 3 }, rank) }
  model:step(batch())
  same_on_all(model:weights()["fc.bias"])
  model:apply { ["fc.bias"] = ml.full({ 3 }, rank) }
  model:step(batch())
  same_on_all(model:weights()["fc.bias"])
end

do -- one rank's bad sample is the same error on all, and changes nothing
  local model = compiled({
    input = { 2 },
    nn.embedding { vocab = 5, units = 4 },
    nn.flatten(),
    nn.batch_norm(),
    nn.linear { units = 3 },
  })
  local ids, y = ml.randint(5, { 6, 2 }), select(2, batch())
  model:step(ids, y)
  local before = model:weights()
  ids[6][1] = 9
  fails("sample 6", model.step, model, ids, y)
  ids[6][1] = 0
  fails(
    "the loss is NaN, so nothing was updated",
    model.step,
    model,
    ids,
    y,
    { weights = { 1, 1, 1, 1, 1, 0 / 0 } }
  )
  fails(("rank %d: input 1 must be"):format(ranks - 1), model.step, model, last and y or ids, y)
  compare.same(model:weights(), before)
  model:step(ids, y)
end

do -- a gradient that is not finite on one rank
  local model = compiled {
    nn.linear { name = "fc", units = 3, bias = false },
    function(x)
      return x:abs():sqrt()
    end,
  }
  local x, y = batch()
  x[6]:fill(0)
  fails(
    "the gradient of 'fc.weight' is not finite, so nothing was updated",
    model.step,
    model,
    x,
    y
  )
  model:step(batch())
end

do -- data that differs only by rounding, as what another CPU has predicted would
  local x, y = batch()
  local rounded = x * (1 + ml.randn(x:shape()) * 3e-7 * rank)
  local model = classifier()
  model:step(rounded, y)
  model:fit(ml.data.tensors(rounded, y), { epochs = 2, quiet = true })
  same_on_all(model:weights()["fc.weight"])
  for _, other in ipairs { x * 1.01, x:flip(1) } do
    fails("have different data", model.step, model, last and other or x, y)
    fails("have different data", model.fit, model, ml.data.tensors(last and other or x, y))
  end
end

do -- ranks that disagree
  local x, y = batch()
  local model = classifier()
  fails("have different data", model.step, model, last and x + 1 or x, y)
  y[3] = last and (y[3] + 1) % 3 or y[3]
  fails("have different data", model.fit, model, ml.data.tensors(x, y))
  model = classifier { lr = last and 0.2 or 0.1 }
  fails("have different settings", model.step, model, batch())
  model = classifier {
    lr = function()
      return last and 0.2 or 0.1
    end,
  }
  fails("have different settings", model.step, model, batch())
  model = compiled { nn.linear { units = last and 4 or 3 } }
  fails("have different models", model.step, model, batch())
  model = classifier()
  fails("out of step", last and core.any_rank or model.step, model, batch())
end

do -- what cannot be shared
  local function refuses(text, layers, settings)
    local model = compiled(layers, settings)
    fails(text, model.step, model, ml.zeros { 6, table.unpack(layers.input) }, (select(2, batch())))
  end
  refuses(
    "'memory': it carries a state",
    { input = { 2, 4 }, nn.gru { name = "memory", units = 3, stateful = true } }
  )
  refuses("'mean' mixes the samples", {
    nn.linear { units = 3 },
    function(x)
      return x - x:mean(1)
    end,
  })
  refuses("the loss mixes the samples of a batch in 'sqrt'", { nn.linear { units = 1 } }, {
    loss = function(output, label)
      return (output:sum(2) - label):square():mean():sqrt()
    end,
  })
end

do -- one rank stops them all
  local history = classifier():fit(ml.data.tensors(batch()), {
    epochs = 5,
    quiet = true,
    on_step = function(event)
      return last and event.step == 2 and "stop" or nil
    end,
  })
  assert(#history == 2)
end

do -- the plan
  local plan = compiled({
    nn.linear { units = 300 },
    nn.linear { units = 300 },
    nn.linear { units = 3 },
  }):plan()
  local sums, backward_after = 0, false
  for _, step in ipairs(plan.steps) do
    sums = sums + (step.op == "all_reduce" and step.shape[1] or 0)
    backward_after = backward_after or sums > 0 and step.phase == "backward"
  end
  assert(sums == 5 * 300 + 301 * 300 + 301 * 3 and backward_after)
  assert(math.abs(plan.sent - 8 * sums * (ranks - 1) / ranks) < 4)
  assert(tostring(plan):find "sent" and plan.share == 6 // ranks)
end

do -- rank 0 saves, and any rank may save or evaluate alone
  local model, data = classifier(), ml.data.tensors(batch())
  local together = model:evaluate(data).loss
  for lone = 0, 1 do
    if rank == lone then
      model:save(folder .. "/lone" .. lone)
      compare.close(model:evaluate(data).loss, together)
    end
    model:save(folder .. "/model")
    compare.same(ml.load(folder .. "/model"):weights(), model:weights())
    core.any_rank()
  end
  ml.load(folder .. "/lone1")
  ml.write(folder .. "/rank", { rank = ml.tensor { rank } })
  assert(ml.read(folder .. "/rank").rank:item() == 0)
  fails("cannot write", model.save_weights, model, folder .. "/missing/weights")
end

do -- federated averaging, against each rank's steps done by hand
  local function line(settings)
    ml.seed(3)
    settings.loss, settings.batch = "mse", 4
    return compiled({ nn.linear { name = "fc", units = 1, bias = false } }, settings)
  end
  local function samples_of(owner)
    ml.seed(100 + owner)
    return ml.randn { 3 + 7 * owner, 4 }, ml.randn { 3 + 7 * owner, 1 }
  end
  local model = line { average_every = 2 }
  local expected = model:weights()["fc.weight"]
  for first = 1, 3 + 7 * (ranks - 1), 8 do
    local sum, total = 0, 0
    for owner = 0, ranks - 1 do
      local w, x, y = expected, samples_of(owner)
      for from = first, math.min(first + 7, #x), 4 do
        local part, labels =
          x:slice(1, from, math.min(from + 3, #x)), y:slice(1, from, math.min(from + 3, #x))
        w = w - (ml.linear(part, w) - labels):transpose(1, 2):matmul(part) * (0.2 / #part)
      end
      local count = math.max(0, math.min(8, #x - first + 1))
      sum, total = w * count + sum, total + count
    end
    expected = sum / total
  end
  local own = ml.data.tensors(samples_of(rank))
  local options =
    { shuffle = false, quiet = true, validation = own, checkpoint = folder .. "/own" .. rank }
  local record = model:fit(own, options)[1]
  compare.close(model:weights()["fc.weight"], expected)
  same_on_all(record.loss)
  same_on_all(record.val_loss)
  options.checkpoint = rank == 0 and options.checkpoint or folder .. "/new" .. rank
  local resumed = line { average_every = 2 } -- from a folder that only rank 0 has
  resumed:fit(own, options)
  compare.same(resumed:weights(), model:weights())
  assert(rank == 0 or core.list_folder(options.checkpoint) == "")
  for lone = 0, 1 do -- a save by one rank leaves the next evaluation that of all
    if rank == lone then
      model:save_weights(folder .. "/by" .. lone)
    end
    assert(model:evaluate(own).loss == record.val_loss)
  end
end

do -- federated loops of one's own, with batches of different sizes
  local model = classifier { average_every = 2 }
  local x, y = batch()
  x, y = x:slice(1, 1, 2 + rank) + rank, y:slice(1, 1, 2 + rank)
  model:apply(select(2, model:gradients(x, y)))
  same_on_all(model:step(x, y))
  same_on_all(model:weights()["fc.weight"])
  fails("the loss is NaN", model.step, model, last and x / 0 or x, y)
  model:step(x, y)
  same_on_all(model:flush():weights()["fc.weight"])
end

do -- a program that a rank starts is alone
  local command = ("%s -e 'io.write(require(\"moonlet\").info().ranks)'"):format(arg[-1])
  local child <close> = assert(io.popen(command))
  assert(child:read "a" == "1")
end

io.write "agreed\n"
