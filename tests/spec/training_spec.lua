local ml = require "moonlet"
local support = require "support"

local close, same, fails, nn = support.close, support.same, support.fails, ml.nn

local function net(options)
  ml.seed(1)
  local model = ml.model {
    input = { 4 },
    nn.linear { name = "a", units = 8 },
    nn.batch_norm { name = "bn" },
    nn.dropout { rate = 0.25 },
    nn.linear { name = "b", units = 3 },
  }
  options.loss, options.optimizer = "cross_entropy", ml.optim.adam { lr = 0.1 }
  return model:compile(options)
end

ml.seed(2)
local x, ids = ml.randn { 6, 4 }, ml.randint(3, { 6 })

local WAYS_TO_UPDATE = { {}, { clip_norm = 0.5 }, { accumulate = 2 } }

-- Expects `disturb` to leave no trace in the weights, statistics, moments, dropout or sums.
local function check_no_trace(disturb)
  for _, options in ipairs(WAYS_TO_UPDATE) do
    local model, untouched = net(options), net(options)
    for _ = 1, 4 do
      disturb(model)
      same(model:step(x, ids), untouched:step(x, ids))
    end
    same(model:weights(), untouched:weights())
    same(model:optimizer():state(), untouched:optimizer():state())
  end
end

describe("the model stays as it was after", function()
  it("a step that fails", function()
    check_no_trace(function(model)
      fails("sample 6 has the label 3", model.step, model, x, { 0, 0, 0, 0, 0, 3 })
      fails("the loss is NaN", model.step, model, x * (0 / 0), ids)
      fails("input 1 must be ?x4", model.step, model, ml.ones { 6, 5 }, ids)
      fails("compiled with batch = 32", model.step, model, ml.ones { 33, 4 }, ml.randint(3, { 33 }))
    end)
  end)

  it("gradients that cannot be applied", function()
    check_no_trace(function(model)
      local given = { ["a.bias"] = ml.ones { 8 }, ["b.bias"] = ml.ones { 3 } / 0 }
      fails("'b.bias' is not finite", model.apply, model, given)
    end)
  end)

  it("a compile that fails", function()
    check_no_trace(function(model)
      fails("cannot be met", model.compile, model, { loss = "mse", memory = 1 })
    end)
  end)

  it("gradients, predict, evaluate, plan and profile", function()
    check_no_trace(function(model)
      model:gradients(x, ids)
      model:predict(x)
      model:evaluate(ml.data.tensors(x, ids))
      model:plan()
      model:profile { repeats = 1 }
      model:profile(x, ids, { repeats = 1 })
    end)
  end)
end)

describe("a gradient that is not finite under a finite loss", function()
  local zeros, y = ml.zeros { 2, 2 }, ml.ones { 2, 1 }

  local function rooted(clip_norm)
    local model = ml.model {
      input = { 2 },
      nn.linear { name = "a", units = 2, bias = false },
      ml.sqrt,
      nn.linear { name = "b", units = 1 },
    }
    return model:compile { loss = "mse", optimizer = ml.optim.sgd {}, clip_norm = clip_norm }
  end

  it("is never applied, and a half-updated model replaces no file", function()
    local model, folder = rooted(), support.folder()
    local before = model:weights()
    model:save(folder)
    model:save_weights(folder .. "/alone.safetensors")
    fails("had updated some weights", model.step, model, zeros, y)
    same(model:weights()["a.weight"], before["a.weight"])
    for _, broken in ipairs { model, model:clone() } do
      assert.has_error(function()
        broken:save(folder)
      end)
      assert.has_error(function()
        broken:save_weights(folder .. "/alone.safetensors")
      end)
    end
    same(ml.load(folder):weights(), before)
    model:set_weights(before)
    model:save(folder)
  end)

  it("changes nothing with clip_norm", function()
    local model = rooted(1)
    local before = model:weights()
    fails("'a.weight' is not finite, so nothing was updated", model.step, model, zeros, y)
    same(model:weights(), before)
  end)
end)

describe("gradients and then apply", function()
  local function check_like_step(model, inputs, labels)
    local stepper = model:clone()
    for _ = 1, 3 do
      model:gradients(inputs * 2, labels)
      local loss, gradients = model:gradients(inputs, labels)
      model:apply(gradients)
      close(loss, stepper:step(inputs, labels))
    end
    close(model:weights(), stepper:weights())
  end

  it("are a step, running statistics and dropout included", function()
    check_like_step(net({}):compile { loss = "cross_entropy", optimizer = ml.optim.sgd {} }, x, ids)
  end)

  it("carry a recurrent state on", function()
    local model = ml.model { input = { 2, 2 }, nn.gru { units = 3, stateful = true } }
    model:compile { loss = "cross_entropy", optimizer = ml.optim.sgd {} }
    check_like_step(model, x:reshape { 6, 2, 2 }, ids)
  end)

  it("write statistics once, and none that have been frozen since", function()
    local model = net {}
    local function apply_some()
      model:apply { ["b.bias"] = ml.ones { 3 } }
      return model:weights()["bn.running_mean"]
    end
    model:gradients(x, ids)
    local once = apply_some()
    same(apply_some(), once)
    model:gradients(x, ids)
    model:freeze "^bn"
    same(apply_some(), once)
  end)
end)

describe("frozen parts", function()
  it("cost no backward steps, activations or optimizer state", function()
    local function plan_with(depth)
      local layers = { input = { 64 } }
      for i = 1, depth do
        layers[i] = nn.linear { name = "body" .. i, units = 64, activation = "tanh" }
      end
      layers[depth + 1] = nn.linear { units = 3 }
      local model = ml.model(layers):freeze "^body"
      local plan = model:compile({ loss = "mse", optimizer = ml.optim.adam {} }):plan()
      local later_steps = 0
      for _, step in ipairs(plan.steps) do
        later_steps = later_steps + (step.phase == "forward" and 0 or 1)
      end
      assert.is_true(later_steps > 0)
      return { later_steps, plan.lower_bound, plan.optimizer }
    end
    assert.same(plan_with(2), plan_with(8))
  end)

  it("keep their weights and statistics, and batch norm uses those", function()
    local model = net {}
    model:step(x, ids)
    local before = model:freeze({ "^a", "^bn" }):weights()
    model:step(x, ids)
    for name, weight in pairs(model:weights()) do
      assert.equal(name:find "^b%." ~= nil, (weight - before[name]):abs():max():item() > 0)
    end
    local normalised = ml.model { input = { 4 }, nn.batch_norm(), nn.linear { units = 3 } }
    normalised:freeze("^batch_norm"):compile { loss = "cross_entropy" }
    close(normalised:gradients(x, ids), normalised:evaluate(ml.data.tensors(x, ids)).loss)
  end)

  it("must leave a step something to change", function()
    for _, options in ipairs(WAYS_TO_UPDATE) do
      local model = net(options):freeze()
      fails("no weight would change", model.step, model, x, ids)
      assert.same({}, select(2, model:gradients(x, ids)))
    end
  end)
end)

describe("keep_best", function()
  it("also takes back weights that were unfrozen after the best epoch", function()
    for _, callback in ipairs { "on_step", "on_epoch" } do
      local model, best = net({ batch = 3 }):freeze "^a", nil
      local options = { epochs = 3, keep_best = true, quiet = true }
      options[callback] = function(event)
        best = event.epoch == 1 and model:weights() or best
        if event.epoch == 2 then
          model:unfreeze():optimizer():set { lr = 100 }
        elseif event.epoch == 1 and event.batch ~= 1 then
          model:optimizer():set { lr = 100 }
        end
      end
      assert.equal(1, model:fit(ml.data.tensors(x, ids), options).best)
      same(model:weights(), best)
    end
  end)
end)

describe("cached plans", function()
  it("serve more sizes than are kept, in any order", function()
    local model = net { batch = 12 }
    for _, size in ipairs { 2, 12, 3, 11, 4, 10, 5, 9, 6, 8, 7, 2, 12, 7 } do
      local inputs, labels = ml.randn { size, 4 }, ml.randint(3, { size })
      local unplanned = model:clone()
      same(model:step(inputs, labels), unplanned:step(inputs, labels))
      same(model:predict(inputs), unplanned:predict(inputs))
    end
  end)

  it("notice a freeze through another model, and new momentum", function()
    local inner = ml.model { input = { 4 }, nn.linear { units = 3 } }
    local outer = ml.model { input = { 4 }, inner }
    outer:compile { loss = "cross_entropy", optimizer = ml.optim.sgd { lr = 0.1 } }
    outer:step(x, ids)
    local before = inner:freeze("bias"):weights()
    outer:optimizer():set { momentum = 0.9 }
    local unplanned = outer:clone()
    for _ = 1, 3 do
      same(outer:step(x, ids), unplanned:step(x, ids))
    end
    same(inner:weights()["linear_1.bias"], before["linear_1.bias"])
  end)
end)

describe("predict in chunks", function()
  local many = ml.randn { 300, 2 }

  local function check_whole(forward)
    local model = ml.model { input = { 2 }, forward }
    close(model:predict(many), forward(many), 1e-4)
    close(model:compile({ batch = 7 }):predict(many), forward(many), 1e-4)
  end

  it("joins outputs that have several rows for a sample", function()
    check_whole(function(rows)
      return rows:reshape { rows:size(1) * 2, 1 }:tanh()
    end)
  end)

  it("never parts samples that the model mixes", function()
    for _, name in ipairs { "softmax", "cumsum", "flip", "mean" } do
      check_whole(function(rows)
        return rows + rows[name](rows, 1)
      end)
    end
    check_whole(function(rows)
      return ml.concat({ rows, -rows }, 1)
    end)
  end)

  it("never hides the size of the batch from a model that computes with it", function()
    check_whole(function(rows)
      return rows * (rows:size(1) - 1)
    end)
    check_whole(function(rows)
      return rows + ml.arange(rows:size(1)):unsqueeze(2)
    end)
  end)

  it("is not put off by the size of another open axis", function()
    local model = ml.model {
      input = { -1 },
      function(rows)
        return (rows * (1 / rows:size(2))):softmax(2)
      end,
    }
    model:compile { batch = 64, max_length = 256, memory = "100KiB" }
    assert.is_true(model:plan().micro_batch < 64)
  end)
end)

describe("accumulation", function()
  it("divides by all the labels of an update, however they are spread", function()
    local tokens, labels = ml.randint(5, { 8, 8 }), ml.randint(5, { 8, 8 })
    for sample = 1, 7 do
      labels[sample]:slice(1, sample + 1, 8):fill(-100)
    end
    local function trained(batch)
      ml.seed(3)
      local model = ml.model { input = { 8 }, nn.embedding { vocab = 5, units = 5 } }
      local optimizer = ml.optim.sgd { lr = 1 }
      model:compile {
        loss = "cross_entropy",
        optimizer = optimizer,
        batch = batch,
        accumulate = 8 // batch,
      }
      model:fit(ml.data.tensors(tokens, labels), { quiet = true })
      return model:weights()
    end
    close(trained(1), trained(8))
  end)

  it("makes an update, and a step of the schedule, from an epoch's leftover batches", function()
    local model = net { batch = 2, accumulate = 4 }
    model:optimizer():set { lr = ml.schedule.linear { lr = 1, to = 0, steps = 4 } }
    model:fit(ml.data.tensors(ml.randn { 10, 4 }, ml.randint(3, { 10 })), { quiet = true })
    local state = model:optimizer():state()
    assert.same({ 2, 0.5 }, { state.updates, state.lr })
  end)
end)

describe("buffer reuse", function()
  it("spares a gradient that two branches share", function()
    local input = ml.input { 4 }
    local trunk = nn.linear { units = 3 }(input)
    local model =
      ml.model { inputs = input, outputs = trunk:sigmoid():softmax(2) + trunk:relu() + trunk }
    local function gradients(reuse)
      model:compile { loss = "cross_entropy", optimizer = ml.optim.sgd {}, reuse = reuse }
      return { model:gradients(x, ids) }, model:plan().arena
    end
    local shared, small = gradients(true)
    local separate, large = gradients(false)
    same(shared, separate)
    assert.is_true(small < large)
  end)

  it("gives each weight its own sum, though they share a gradient or parts of one", function()
    local layer = nn.define {
      name = "offsets",
      forward = function(self, input)
        local twins = self:weight("a", { 4 }) + self:weight("b", { 4 })
        local halves = ml.concat({ self:weight("c", { 2 }), self:weight("d", { 2 }) }, 1)
        return input * twins + halves * 2
      end,
    }
    local function trained(options, repeats)
      ml.seed(4)
      options.loss, options.optimizer = "cross_entropy", ml.optim.sgd { lr = 1 }
      local model = ml.model { input = { 4 }, layer() }
      model:compile(options)
      for _ = 1, 2 * repeats do
        model:step(x, ids)
      end
      return model:weights()
    end
    close(trained({ clip_norm = 1e9 }, 1), trained({}, 1))
    close(trained({ accumulate = 2 }, 2), trained({}, 1))
  end)
end)
