local lfs = require "lfs"
local ml = require "moonlet"
local support = require "support"

local fails, nn = support.fails, ml.nn

-- As text, so that the program can run it too.
local SETUP = [[
local ml = require "moonlet"
local nn = ml.nn
return function(changes)
  changes = changes or {}
  ml.seed(changes.data or 1)
  local count = changes.samples or 18
  local data = ml.data.tensors(ml.randn { count, 6 }, ml.randint(3, { count }))
  local held_out = ml.data.tensors(ml.randn { 5, 6 }, ml.randint(3, { 5 }))
  ml.seed(changes.base or 2)
  local base = nn.linear { name = "base", units = 8, trainable = changes.thawed or false }
  ml.seed(changes.seed or 3)
  local model = ml.model {
    input = { 6 }, base,
    nn.linear { name = "hidden", units = changes.units or 8, activation = changes.activation },
    nn.batch_norm {}, nn.dropout { rate = 0.3 },
    nn.linear { name = "head", units = 3, lr_scale = changes.lr_scale },
  }
  local lr = ml.schedule.cosine { lr = 0.05, steps = changes.steps or 20 }
  model:compile {
    loss = changes.loss or "cross_entropy", batch = changes.batch or 4, accumulate = 2,
    optimizer = changes.optimizer or ml.optim.adam { lr = lr },
  }
  return model, data, held_out
end
]]
local setup = load(SETUP)()

local function merged(base, changes)
  for name, value in pairs(changes or {}) do
    base[name] = value
  end
  return base
end

local function fit(options, changes)
  local model, data, held_out = setup(changes)
  return model,
    model:fit(data, merged({ epochs = 3, validation = held_out, quiet = true }, options))
end

local function assert_same_end(model, history, expected_model, expected_history)
  support.same(model:weights(), expected_model:weights())
  assert.same(expected_model:optimizer():state(), model:optimizer():state())
  for _, list in ipairs { history, expected_history } do
    for _, record in ipairs(list) do
      record.seconds = nil
    end
  end
  assert.same(expected_history, history)
end

local function at_step(step, action)
  return function(event)
    return event.step == step and action() or nil
  end
end

local function stop()
  return "stop"
end

local function crash()
  error "power cut"
end

local function files_in(folder)
  local names = {}
  for name in lfs.dir(folder) do
    names[#names + 1] = name:find "^%.%.?$" == nil and name:gsub("%-%x+", "-N") or nil
  end
  table.sort(names)
  return names
end

describe("a checkpoint", function()
  it("resumes to the same bits after a stop or crash at any step, whatever the seed", function()
    local whole, whole_history = fit { keep_best = true }
    for step = 1, 15 do
      local options = { checkpoint = support.folder(), checkpoint_every = 3, keep_best = true }
      options.on_step = at_step(step, step % 2 == 0 and stop or crash)
      assert.equal(step % 2 == 0, (pcall(fit, options)))
      local first
      options.on_step = function(event)
        first = first or event.step
      end
      local model, history = fit(options, { seed = step > 3 and 9 or nil })
      assert_same_end(model, history, whole, whole_history)
      local before = step - 1
      assert.equal(
        1 + (step % 2 == 0 and step or math.max(before // 3 * 3, before // 5 * 5)),
        first
      )
    end
  end)

  it("resumes into the model that ran past it", function()
    local model, data, held_out = setup()
    local options =
      { epochs = 3, validation = held_out, quiet = true, checkpoint = support.folder() }
    options.on_step = at_step(1, stop)
    model:fit(data, options)
    options.on_step = nil
    assert_same_end(model, model:fit(data, options), fit())
  end)

  it("restores a finished run, goes on for more epochs, and keeps one generation", function()
    local folder = support.folder()
    local whole, whole_history = fit { checkpoint = folder }
    local model, history = fit({ checkpoint = folder, on_step = crash }, { seed = 9 })
    assert_same_end(model, history, whole, whole_history)
    model, history = fit { checkpoint = folder, epochs = 4 }
    assert_same_end(model, history, fit { epochs = 4 })
    assert.same(
      { ".checkpoint.lock", "checkpoint-N.safetensors", "checkpoint.json" },
      files_in(folder)
    )
  end)

  it("remembers that patience ran out", function()
    local options = { checkpoint = support.folder(), epochs = 9, patience = 2, min_delta = 100 }
    local whole, whole_history = fit(options)
    local model, history = fit(merged(options, { on_step = crash }))
    assert.same({ 3, true }, { #history, history.stopped })
    assert_same_end(model, history, whole, whole_history)
  end)

  it("keeps what callbacks did to the optimizer and to frozen weights", function()
    local function run(options)
      local model, data = setup()
      local function on_epoch(record)
        model:optimizer():set { lr = 0.1 / record.epoch }
        if record.epoch == 1 then
          model:unfreeze("^base"):freeze "^hidden"
        end
      end
      return model,
        model:fit(data, merged({ epochs = 3, quiet = true, on_epoch = on_epoch }, options))
    end
    local folder = support.folder()
    run { checkpoint = folder, on_step = at_step(8, stop) }
    local model, history = run { checkpoint = folder }
    assert_same_end(model, history, run())
  end)

  it("keeps whatever callbacks add to the history", function()
    local function annotate(record)
      record.bits, record.float, record.large = "8", "f32", math.maxinteger
      record.by_class = { [0] = 0.5, [2] = -math.huge, name = "a", {} }
    end
    local options = { checkpoint = support.folder(), on_epoch = annotate }
    local whole, whole_history = fit(options)
    local model, history = fit(options)
    assert_same_end(model, history, whole, whole_history)
  end)

  it("carries the state of recurrent layers", function()
    local function run(options)
      ml.seed(1)
      local sgd = ml.optim.sgd { lr = 0.1, momentum = 0.9 }
      local data = ml.data.tensors(ml.randn { 8, 3, 2 }, ml.randn { 8, 4 })
      local model = ml.model { input = { 3, 2 }, nn.lstm { units = 4, stateful = true } }
      model:compile { loss = "mse", optimizer = sgd, batch = 2 }
      return model, model:fit(data, merged({ epochs = 2, quiet = true }, options))
    end
    local folder = support.folder()
    run { checkpoint = folder, on_step = at_step(2, stop) }
    local model, history = run { checkpoint = folder }
    assert_same_end(model, history, run())
  end)

  it("resumes on augmented data, and reads a generator only to train", function()
    local function run(options, seed)
      ml.seed(1)
      local data =
        ml.data.tensors(ml.randn { 8, 1, 4, 4 }, ml.randn { 8, 2 }):augment { flip = true }
      ml.seed(seed or 2)
      local model = ml.model { input = { 1, 4, 4 }, nn.flatten(), nn.linear { units = 2 } }
      model:compile { loss = "mse", optimizer = ml.optim.adam {}, batch = 2 }
      return model, model:fit(data, merged({ epochs = 2, quiet = true }, options))
    end
    local folder, calls = support.folder(), 0
    run { checkpoint = folder, on_step = at_step(6, stop) }
    local model, history = run({ checkpoint = folder }, 9)
    assert_same_end(model, history, run())

    local noise = ml.data.generator(function()
      calls = calls + 1
      return ml.randn { 1, 4, 4 }, ml.randn { 2 }
    end, 4)
    folder, calls = support.folder(), 0
    model:fit(noise, { checkpoint = folder, quiet = true })
    model:fit(noise, { checkpoint = folder, quiet = true, epochs = 2 })
    assert.equal(8, calls)
  end)

  it("resumes within a budget that swaps the weights", function()
    local function run(options)
      ml.seed(1)
      local data, layers =
        ml.data.tensors(ml.randn { 8, 256 }, ml.randn { 8, 256 }), { input = { 256 } }
      for position = 1, 6 do
        layers[position] = nn.linear { units = 256 }
      end
      local model = ml.model(layers)
      model:compile {
        loss = "mse",
        optimizer = ml.optim.adam {},
        batch = 2,
        memory = "3MiB",
        swap = support.folder(),
      }
      return model, model:fit(data, merged({ quiet = true }, options))
    end
    local folder = support.folder()
    run { checkpoint = folder, on_step = at_step(2, stop) }
    local model, history = run { checkpoint = folder }
    assert.is_true(model:plan().away > 0 and model:plan().peak <= 3 * 2 ^ 20)
    assert_same_end(model, history, run())
  end)

  it("leaves frozen weights out", function()
    local folder = support.folder()
    fit { checkpoint = folder }
    local name =
      support.read_file(folder .. "/checkpoint.json"):match "checkpoint%-%x+%.safetensors"
    local tensors = ml.read(folder .. "/" .. name)
    assert.is_true(tensors["hidden.weight"] ~= nil and tensors["base.weight"] == nil)
  end)

  it("refuses another run by name, and changes nothing", function()
    local folder = support.folder()
    fit { checkpoint = folder }
    local before = support.read_file(folder .. "/checkpoint.json")
    for text, changes in pairs {
      ["another model: the layers"] = { units = 9 },
      ["layers or their sizes"] = { activation = "relu" },
      ["'base.weight', which is not trained, has other values"] = { base = 7 },
      ["'base.weight' was frozen"] = { thawed = true },
      ["another loss"] = { loss = ml.loss.cross_entropy { label_smoothing = 0.1 } },
      ["other settings for 'head.weight'"] = { lr_scale = 0.5 },
      ["other data"] = { data = 7 },
      ["samples = 18, but this one has 20"] = { samples = 20 },
      ["batch = 4, but this one has 3"] = { batch = 3 },
      ['optimizer = "adam", but this one has "sgd"'] = { optimizer = ml.optim.sgd { lr = 0.1 } },
      ["the lr schedule"] = { steps = 30 },
    } do
      fails(text, fit, { checkpoint = folder }, changes)
    end
    for text, options in pairs {
      ["epochs = 3, but this one has 2"] = { epochs = 2 },
      ["shuffle = true"] = { shuffle = false },
      ["drop_last = none, but this one has true"] = { drop_last = true },
      ["patience = nil"] = { patience = 1 },
      ["other validation data"] = { validation = select(2, setup()) },
    } do
      fails(text, fit, merged({ checkpoint = folder }, options))
    end
    assert.equal(before, support.read_file(folder .. "/checkpoint.json"))
    fails("needs the option 'checkpoint'", fit, { checkpoint_every = 2 })
  end)

  it("refuses a run that starts from another file of weights", function()
    local files = {}
    for seed = 1, 2 do
      files[seed] = support.folder()
      setup({ seed = seed }):save(files[seed]):save_weights(files[seed] .. "/weights")
    end
    local function load_weights(folder)
      return setup():load_weights(folder .. "/weights")
    end
    for _, start in ipairs { ml.load, load_weights } do
      local options, data = { checkpoint = support.folder(), quiet = true }, select(2, setup())
      start(files[1]):fit(data, options)
      local same, other = start(files[1]), start(files[2])
      fails("started from other values of 'hidden.weight'", other.fit, other, data, options)
      for epochs = 2, 3 do
        assert.equal(epochs, #same:fit(data, merged(options, { epochs = epochs })))
      end
      options.checkpoint = support.folder()
      setup():fit(data, options)
      fails("started from other values", other.fit, other, data, options)
    end
  end)

  it("refuses a second writer and damage, and shares a folder with other files", function()
    local folder = support.folder()
    setup():save(folder)
    fit {
      checkpoint = folder,
      on_epoch = function()
        fails("another run is using", fit, { checkpoint = folder })
        ml.load(folder):save(folder)
      end,
    }
    local path = folder .. "/checkpoint.json"
    local binary = folder .. "/" .. support.read_file(path):match "checkpoint%-%x+%.safetensors"
    local bytes = support.read_file(binary)
    support.write_file(binary, bytes:sub(1, -2) .. string.char(255 - bytes:byte(-1)))
    fails("is damaged", fit, { checkpoint = folder })
    support.write_file(path, "{}")
    fails("checkpoint.json: not a Moonlet checkpoint", fit, { checkpoint = folder })
  end)

  it("leaves alone files with names like its own, and keeps its files private", function()
    local folder = support.folder()
    local others = { "checkpoint-0000000000001000", "checkpoint-new", "moonlet-0000000000001000" }
    for _, name in ipairs(others) do
      ml.write(("%s/%s.safetensors"):format(folder, name), { mine = { 7 } })
    end
    fit { checkpoint = folder, epochs = 1 }
    support.shell("chmod 600 " .. folder .. "/checkpoint.json")
    fit({ checkpoint = folder }):save(folder)
    for _, name in ipairs(others) do
      support.same(ml.read(("%s/%s.safetensors"):format(folder, name)), { mine = { 7 } })
    end
    local binary =
      support.read_file(folder .. "/checkpoint.json"):match "checkpoint%-%x+%.safetensors"
    assert.equal("rw-------", lfs.attributes(folder .. "/" .. binary, "permissions"))
    fails("name is empty", fit, { checkpoint = "", on_step = crash })
  end)

  for signals, next_step in pairs {
    INT = 8,
    TERM = 8,
    ["TERM TERM"] = 8,
    ["INT PIPE"] = 8,
    ["INT INT"] = 6,
    KILL = 6,
  } do
    it("resumes after the program gets the signals " .. signals, function()
      local folder = support.folder()
      local script = ([[
        local model, data, held_out = load(%q)()()
        model:fit(data, { epochs = 3, validation = held_out, checkpoint = %q,
        on_step = function(event)
          for signal in (event.step == 7 and %q or ""):gmatch "%%u+" do
            io.popen("kill -" .. signal .. " $PPID"):close()
          end
        end })
      ]]):format(SETUP, folder, signals)
      assert.is_true(select(2, support.run { "-e", script }) ~= 0)
      local first
      local model, history = fit {
        checkpoint = folder,
        on_step = function(event)
          first = first or event.step
        end,
      }
      assert.equal(next_step, first)
      assert_same_end(model, history, fit())
    end)
  end
end)
