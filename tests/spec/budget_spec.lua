local budgets = require "support.budgets"
local ml = require "moonlet"
local random_graph = require "support.random_graph"
local support = require "support"
local nn = ml.nn

local TRIALS = tonumber(os.getenv "MOONLET_TRIALS") or 40
local SEED_WITH_GAPS = 280 -- its step is planned twice, and the second plan is harder to place

local function stack(depth, width, middle)
  local layers = { input = { width } }
  for i = 1, depth do
    table.insert(layers, nn.linear { name = "fc" .. i, units = width, activation = "gelu" })
    table.insert(layers, middle and middle() or nn.dropout { rate = 0.2 })
  end
  table.insert(layers, nn.linear { name = "head", units = 4 })
  return ml.model(layers)
end

local function training(batch, more)
  local optimizer = ml.optim.sgd { lr = 0.02, momentum = 0.9 }
  return budgets.with({ loss = "cross_entropy", optimizer = optimizer, batch = batch }, more or {})
end

-- Trains a twin without a budget beside the model, on full batches and a smaller one.
local function check_same_training(model, make_settings, limits, x, y)
  local twin = model:clone()
  twin:compile(make_settings())
  model:compile(budgets.with(make_settings(), limits))
  local loss, gradients = model:gradients(x, y)
  local expected_loss, expected = twin:gradients(x, y)
  support.close(loss, expected_loss)
  assert.is_true(budgets.distance(gradients, expected) < 2e-4)
  for _, count in ipairs { #x, #x - 1, #x, #x } do
    local some_x, some_y = x:slice(1, 1, count), y:slice(1, 1, count)
    support.close(model:step(some_x, some_y), twin:step(some_x, some_y), 1e-4)
  end
  assert.is_true(budgets.distance(model:weights(), twin:weights()) < 1e-4)
  support.close(model:predict(x), twin:predict(x), 1e-3)
  local data = ml.data.tensors(x, y)
  support.close(model:evaluate(data).loss, twin:evaluate(data).loss, 1e-4)
end

describe("a memory budget", function()
  it("holds on random graphs, with no overlap and the same results", function()
    local folder, used = support.folder(), {}
    for trial = 0, TRIALS do
      local seed = trial > 0 and trial or SEED_WITH_GAPS
      local graph = random_graph(seed, { nodes = 14, batch = 12, mixes_samples = seed % 3 > 0 })
      local function settings()
        local optimizer = ml.optim.sgd { lr = 1e-3, momentum = 0.5 }
        local clip_norm, accumulate = seed % 5 == 0 and 0.5 or nil, seed % 7 == 0 and 2 or nil
        return {
          loss = "mse",
          optimizer = optimizer,
          batch = 12,
          clip_norm = clip_norm,
          accumulate = accumulate,
        }
      end
      local limits = { swap = seed % 2 == 0 and folder or nil }
      graph.model:compile(settings())
      local most = graph.model:plan().peak
      local least = budgets.smallest(graph.model, budgets.with(settings(), limits))
      limits.memory = least + math.max(0, most - least) * (seed % 4) // 5
      local passed, problem = pcall(function()
        check_same_training(graph.model, settings, limits, graph.x, graph.y)
        budgets.check_layout(graph.model:plan(), limits.memory)
      end)
      assert(
        passed,
        ("seed %d: %s\n%s"):format(
          seed,
          type(problem) == "table" and problem.message or problem,
          graph
        )
      )
      local plan = graph.model:plan()
      used.recomputation = used.recomputation or plan.recomputed > 0
      used.swap = used.swap or plan.written > 0
      used.pieces = used.pieces or plan.micro_batch < 12
    end
    assert.same({ recomputation = true, swap = true, pieces = true }, used)
  end)

  it("is refused with the smallest that works, and leaves the model as it was", function()
    local model, x, y = stack(4, 64), ml.randn { 50, 64 }, ml.randint(4, { 50 })
    model:compile(training(50))
    local before = model:plan().peak
    local message = support.fails(
      "the memory budget of 10.0 KiB cannot be met",
      model.compile,
      model,
      training(50, { memory = "10KiB" })
    )
    assert.matches("weights .*optimizer .*batch .*arena ", message)
    assert.equal(before, model:plan().peak)
    assert.is_number(model:step(x, y))
    local least, text = budgets.smallest(model, training(50))
    model:compile(training(50, { memory = text }))
    budgets.check_layout(model:plan(), least)
    support.fails(
      "cannot be met",
      model.compile,
      model,
      training(50, { memory = least * 97 // 100 })
    )
  end)

  it("is refused with a word on threads if their scratch takes much of it", function()
    local model, threads = require "moonlet.models.lenet"(), ml.threads()
    local function refusal(count)
      ml.threads(count)
      local _, message = pcall(model.compile, model, training(64, { memory = 1 }))
      ml.threads(threads)
      return message
    end
    assert.matches("fewer threads than 16", refusal(16))
    assert.not_matches("threads", refusal(1))
  end)

  it("costs nothing when there is room", function()
    local model = stack(4, 64)
    model:compile(training(50, { memory = "1GiB", swap = support.folder() }))
    local plan = model:plan()
    assert.same({ 0, 0, 0, 50 }, { plan.recomputed, plan.written, plan.away, plan.micro_batch })
  end)

  it("draws the same dropout masks and counts the same labels in micro-batches", function()
    local model, x, y = stack(5, 32), ml.randn { 300, 32 }, ml.randint(4, { 300 })
    for i = 1, 120 do
      y[i] = -100
    end
    local least = budgets.smallest(model, training(300))
    check_same_training(model, function()
      return training(300)
    end, { memory = least + 20000 }, x, y)
    assert.is_true(model:plan().micro_batch < 100)
    y[290] = 9
    local before = model:weights()
    support.fails("sample 290", model.step, model, x, y)
    support.same(model:weights(), before)
  end)

  it("never cuts a batch across an op that mixes samples", function()
    local function centre()
      return function(x)
        return x - x:mean(1)
      end
    end
    for _, middle in ipairs { nn.batch_norm, centre } do
      local model = stack(5, 32, middle)
      check_same_training(
        model,
        function()
          return training(300)
        end,
        { memory = budgets.smallest(model, training(300)) },
        ml.randn { 300, 32 },
        ml.randint(4, { 300 })
      )
      assert.equal(300, model:plan().micro_batch)
      assert.is_true(model:plan().recomputed > 0)
    end
  end)

  it("never cuts an evaluation across a loss that mixes samples", function()
    local model = stack(2, 64)
    local data = ml.data.tensors(ml.randn { 32, 64 }, ml.randn { 32, 4 })
    local settings = { batch = 32 }
    function settings.loss(output, label)
      return (output - output:mean(1) - label):square()
    end
    local expected = model:compile(settings):evaluate(data).loss
    model:compile(budgets.with(settings, { memory = budgets.smallest(model, settings) }))
    support.close(model:evaluate(data).loss, expected)
  end)

  it("keeps weights and optimizer state in the swap file, through saving and cloning", function()
    local folder, saved = support.folder(), support.folder()
    local model, x, y = stack(8, 128), ml.randn { 16, 128 }, ml.randint(4, { 16 })
    check_same_training(model, function()
      return training(16)
    end, { memory = "500KiB", swap = folder }, x, y)
    assert.is_true(model:plan().away > 500 * 1024)
    assert.equal("", (support.shell("ls -A " .. support.quote(folder))))
    model:save(saved)
    local copies = { ml.load(saved), model:clone(), ml.load(saved, { memory = 0, swap = "" }) }
    assert.is_true(copies[1]:plan().peak <= 500 * 1024 and copies[2]:plan().peak <= 500 * 1024)
    assert.equal(0, copies[3]:plan().away)
    model:step(x, y)
    for _, copy in ipairs(copies) do
      copy:step(x, y)
      support.same(copy:weights(), model:weights())
    end
    model:set_weights { ["fc3.weight"] = ml.ones { 128, 128 } }
    model:compile(training(16))
    assert.equal(0, model:plan().away)
    support.same(model:weights()["fc3.weight"], ml.ones { 128, 128 })
  end)

  it("drops its look-ahead when a step fails, and goes on", function()
    local model, x, y = stack(8, 128), ml.randn { 16, 128 }, ml.randint(4, { 16 })
    model:compile(training(16, { memory = "700KiB", swap = support.folder() }))
    local twin = model:clone()
    support.fails("NaN", model.step, model, x / 0, y)
    assert.equal(twin:step(x, y), model:step(x, y))
    support.same(model:weights(), twin:weights())
  end)

  it("reads frozen weights from their own file, without swap", function()
    local path = support.folder() .. "/weights.safetensors"
    stack(10, 512):save_weights(path)
    local model, x, y = stack(10, 512), ml.randn { 8, 512 }, ml.randint(4, { 8 })
    model:load_weights(path)
    model:freeze "^fc[2-9]"
    check_same_training(model, function()
      return training(8)
    end, { memory = "8MiB" }, x, y)
    local plan = model:plan()
    assert.is_true(plan.away >= 5 * 2 ^ 20 and plan.written == 0)
    model:unfreeze "."
    support.fails("cannot be met", model.step, model, x, y)
  end)

  it("has the room of a frozen table that stays in its file", function()
    local function network()
      local ids = ml.input({ 256 }, "i32")
      local x = nn.embedding { name = "table", vocab = 40000, units = 64 }(ids)
      for _ = 1, 4 do
        x = nn.linear { units = 64, activation = "gelu" }(x)
      end
      return ml.model { inputs = ids, outputs = x }
    end
    local path = support.folder() .. "/weights.safetensors"
    network():save_weights(path)
    local function plan_within(memory)
      local model = network():load_weights(path):freeze "^table"
      return model:compile(training(4, { loss = "mse", memory = memory })):plan()
    end
    local roomy = plan_within "1GiB"
    assert.is_true(roomy.away > 2 * roomy.peak)
    local tight = plan_within(roomy.peak)
    assert.same({ roomy.peak, 0, 4 }, { tight.peak, tight.recomputed, tight.micro_batch })
  end)

  it("keeps few of a deep stack's activations, and recomputes no more than it must", function()
    local blocks, activation = 150, 1024 * 16 * 4
    local input = ml.input { 1024, 16 }
    local x = input
    for _ = 1, blocks do
      x = x + nn.linear { units = 16, activation = "tanh" }(nn.layer_norm()(x))
    end
    local model, settings = ml.model { inputs = input, outputs = x }, training(1, { loss = "mse" })
    local function plan_within(memory)
      return model:compile(budgets.with(settings, { memory = memory })):plan()
    end
    local roomy = plan_within "1GiB"
    assert.is_true(roomy.arena > 3 * blocks * activation)
    assert.is_true(plan_within((budgets.smallest(model, settings))).arena < roomy.arena / 5)
    for _, dropped in ipairs { 1, 77, 200 } do
      local plan = plan_within(roomy.peak - dropped * activation)
      assert.is_true(plan.recomputed <= (dropped + 2) * activation)
    end
  end)

  it("swaps out all of a deep stack's many small weights", function()
    local layers = { input = { 256, 32 } }
    for i = 1, 300 do
      layers[i] = nn.linear { units = 32, activation = "tanh" }
    end
    local model = ml.model(layers)
    local settings = { loss = "mse", optimizer = ml.optim.adam {}, batch = 1 }
    settings.swap = support.folder()
    settings.memory = budgets.smallest(model, settings)
    assert.is_true(model:compile(settings):plan().arena < 8 * 256 * 32 * 4)
  end)

  it("names a swap folder that cannot be used, and needs a longest length", function()
    local model = stack(1, 8)
    local missing = support.folder() .. "/missing"
    support.fails(missing, model.compile, model, training(4, { memory = "1MiB", swap = missing }))
    model = ml.model { input = { -1, 3 }, nn.gru { units = 4 } }
    support.fails("max_length", model.compile, model, training(4, { memory = "1MiB" }))
  end)

  it("holds for the whole process over 1,000 steps of mixed lengths", function()
    local script = [[
      local ml = require "moonlet"
      local nn = ml.nn
      local model = ml.model {
        input = { -1 },
        nn.embedding { vocab = 50, units = 16 },
        nn.multi_head_attention { heads = 2, causal = true },
        nn.linear { units = 128, activation = "gelu" },
        nn.linear { units = 50 },
      }
      local settings = { loss = "cross_entropy", batch = 2, max_length = 96, memory = "500KiB" }
      settings.optimizer = ml.optim.adam {}
      model:compile(settings)
      local ids = ml.randint(50, { 2, 96 })
      local status = dofile "tests/spec/support/status.lua"
      for step = 1, 1000 do
        local x = ids:slice(2, 1, step * 37 % 96 + 1)
        model:step(x, x)
        if step % 500 == 0 then
          collectgarbage()
          print(status "VmRSS")
        end
      end
    ]]
    local output, status = support.run({ "-" }, script)
    assert(status == 0, output)
    local halfway, last = output:match "(%d+)\n(%d+)"
    -- The sanitizer holds freed blocks back.
    assert.is_true(last - halfway < 512 or os.getenv "ASAN_OPTIONS" ~= nil)
  end)

  it("keeps the process within the stated peak, whatever the order of lengths", function()
    local script = [[
      local ml = require "moonlet"
      local status = dofile "tests/spec/support/status.lua"
      local function trained(longest, steps)
        local nn, settings = ml.nn, { loss = "cross_entropy", batch = 1, max_length = longest }
        local model = ml.model { input = { -1 }, nn.embedding(4, 2048), ml.tanh, nn.linear(4) }
        settings.optimizer = ml.optim.sgd()
        model:compile(settings)
        for step = 1, steps do
          local x = ml.randint(4, { 1, step * 37 % longest + 1 })
          model:step(x, x)
        end
        return model:plan().peak
      end
      trained(16, 16) -- brings in the code
      local before, peak = status "VmRSS", trained(1024, 60)
      print(1024 * (status "VmHWM" - before) / peak)
    ]]
    local output = support.run({ "-" }, script)
    assert(tonumber(output) < 1.15 or os.getenv "ASAN_OPTIONS", output)
  end)

  it("holds for the whole process while gradients are put in the order that users see", function()
    local script = [[
      local ml = require "moonlet"
      local status = dofile "tests/spec/support/status.lua"
      local model = ml.model { input = { 512, 3, 3 }, ml.nn.conv2d { filters = 512, kernel = 3 } }
      model:compile { loss = "mse", optimizer = ml.optim.sgd {}, batch = 1, memory = "19MiB" }
      local x, y = ml.ones { 1, 512, 3, 3 }, ml.ones { 1, 512, 1, 1 }
      model:step(x, y)
      local before = status "VmHWM"
      local _, gradients = model:gradients(x, y)
      print(status "VmHWM" - before - gradients["conv2d_1.weight"]:nbytes() // 1024)
    ]]
    local output, status = support.run({ "-" }, script)
    assert(status == 0, output)
    assert.is_true(tonumber(output) < 4096 or os.getenv "ASAN_OPTIONS" ~= nil)
  end)
end)

describe("precision", function()
  local function gradients_at(precision, model, scale, x, y)
    model:compile {
      loss = ml.loss.mse { weight = scale },
      batch = #x,
      optimizer = ml.optim.sgd {},
      precision = precision,
    }
    local loss, gradients = model:gradients(x, y)
    return loss, gradients, model:plan()
  end

  it("halves what waits for the backward pass, and leaves the forward pass exact", function()
    ml.seed(2)
    local model, x, y = stack(12, 64), ml.randn { 200, 64 }, ml.randn { 200, 4 }
    local exact_loss, exact, wide = gradients_at("f32", model, 1, x, y)
    for precision, tolerance in pairs { f16 = 1e-3, bf16 = 1e-2 } do
      local loss, gradients, plan = gradients_at(precision, model, 1, x, y)
      local distance = budgets.distance(gradients, exact)
      assert.equal(exact_loss, loss)
      assert.is_true(distance > 0 and distance < tolerance)
      assert.is_true(plan.narrowed > 0 and plan.arena < 0.65 * wide.arena)
    end
  end)

  it("neither overflows nor underflows in f16", function()
    ml.seed(3)
    local layers = { input = { 64 } }
    for i = 1, 5 do
      layers[i] = nn.linear { units = 64, bias = false, activation = "relu" }
    end
    local model = ml.model(layers)
    for magnitude, scale in pairs { [1e8] = 1e-12, [1e-9] = 1e12, [1] = 1e-10 } do
      local x, y = ml.randn { 100, 64 } * magnitude, ml.randn { 100, 64 } * magnitude
      local _, exact = gradients_at("f32", model, scale, x, y)
      local _, gradients = gradients_at("f16", model, scale, x, y)
      assert.is_true(budgets.distance(gradients, exact) < 1e-3)
    end
  end)

  it("works with recomputation and swap", function()
    ml.seed(4)
    local model, x, y = stack(8, 64, nn.batch_norm), ml.randn { 200, 64 }, ml.randint(4, { 200 })
    model:compile(training(200))
    local _, exact = model:gradients(x, y)
    for _, swap in ipairs { "", support.folder() } do
      local settings = training(200, { precision = "f16", swap = swap })
      settings.memory = budgets.smallest(model, settings) + 100000
      model:compile(settings)
      budgets.check_layout(model:plan(), settings.memory)
      assert.is_true(budgets.distance(select(2, model:gradients(x, y)), exact) < 5e-3)
    end
  end)
end)
