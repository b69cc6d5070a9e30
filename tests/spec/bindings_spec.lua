local ml = require "moonlet"
local support = require "support"

local fails, nn = support.fails, ml.nn

local function compiled(lr)
  local model = ml.model { input = { 2 }, nn.linear { units = 2 } }
  return model:compile { loss = "mse", optimizer = ml.optim.sgd { lr = lr or 0.1 }, batch = 4 }
end

local x, y = ml.ones { 4, 2 }, ml.zeros { 4, 2 }

describe("errors", function()
  it("suggest the nearest name", function()
    local function get(table, key)
      return table[key]
    end
    fails("did you mean 'zeros'", get, ml, "zeroes")
    fails("did you mean 'conv2d'", get, nn, "conv2")
    fails("did you mean 'adamw'", get, ml.optim, "adamW")
    fails("tensor: no method 'reshap'; did you mean 'reshape'", get, x, "reshap")
    fails("did you mean 'predict'", get, compiled(), "perdict")
    fails("did you mean 'units'", nn.linear, { unit = 3 })
    fails("did you mean 'lora.rank'", nn.linear, { units = 3, lora = { rnak = 1 } })
    fails("did you mean 'optimizer'", compiled().compile, compiled(), { optimiser = 1 })
    fails("did you mean 'weights'", compiled().step, compiled(), x, y, { weight = x })
  end)

  it("point at the caller's line, also through the module's Lua", function()
    for _, call in ipairs {
      "ml.zeros 'a'",
      "ml.zeros { 2 } + ml.zeros { 3 }",
      "ml.model { input = { 2 }, ml.nn.conv2d { filters = 1, kernel = 1 } }",
      "model:compile { loss = 'mes' }",
      "model:fit(ml.data.tensors(ml.zeros { 2, 3 }, ml.zeros { 2, 2 }))",
      "model:fit(nil, { epoch = 1 })",
      "ml.loss.huber { delt = 1 }",
    } do
      local chunk = assert(load("local ml, model = ...\nreturn " .. call, "=script"))
      assert.matches("^script:2: ", select(2, pcall(chunk, ml, compiled())))
    end
  end)

  it("name the sample, the value and the range of a bad label", function()
    local model = compiled():compile { loss = "cross_entropy", optimizer = ml.optim.sgd() }
    fails("sample 3 has the label 2, outside 0 to 1", model.step, model, x, { 0, 1, 2, 1 })
  end)

  it("are all that wrong arguments cause", function()
    local closed = ml.zeros { 1 }
    closed:close()
    local values = { 0, -1.5, {}, { x, "" }, { name = {} }, true, print, io.stdout, closed, x }
    table.move({ ml.input { 2 }, nn.relu(), compiled(), ml.optim.sgd() }, 1, 4, #values + 1, values)
    local calls = {}
    for _, namespace in ipairs { ml, nn, ml.loss, ml.optim, ml.schedule, ml.data, ml.planner } do
      for _, call in pairs(namespace) do
        calls[#calls + 1] = type(call) == "function" and call ~= ml.threads and call or nil
      end
    end
    for name, method in pairs(require("moonlet.core").model_methods) do
      calls[#calls + 1] = name ~= "close" and method or nil
    end
    for _, call in ipairs(calls) do
      for _, first in ipairs(values) do
        for _, second in ipairs(values) do
          local succeeded, message = pcall(call, first, second)
          if not succeeded and not message:find "bindings_spec.lua:%d+: " then
            error(message)
          end
        end
      end
    end
  end)
end)

describe("closing", function()
  it("makes every kind of object refuse further use", function()
    local uses = {
      [ml.zeros { 1 }] = ml.exp,
      [nn.relu()] = function(layer)
        layer(x)
      end,
      [ml.schedule.constant { lr = 1 }] = function(schedule)
        schedule(0)
      end,
      [ml.optim.sgd()] = function(optimizer)
        optimizer:state()
      end,
      [ml.loss.mse()] = function(loss)
        compiled():compile { loss = loss }
      end,
      [compiled()] = function(model)
        model:predict(x)
      end,
      [ml.data.tensors(x, y)] = function(data)
        compiled():evaluate(data)
      end,
    }
    for object, use in pairs(uses) do
      do
        local _ <close> = object
        use(object)
      end
      object:close()
      fails("is closed", use, object)
      assert.is_string(tostring(object))
    end
  end)

  it("frees a model's weights and optimizer state at once", function()
    local script = [[
      local ml = require "moonlet"
      local status = dofile "tests/spec/support/status.lua"
      local layers = { input = { 1024 }, ml.nn.linear { units = 1024 } }
      local model = ml.model(layers):compile { loss = "mse", optimizer = ml.optim.adam {} }
      model:step(ml.ones { 1, 1024 }, ml.ones { 1, 1024 })
      layers = nil
      local before = status "VmRSS"
      model:close()
      print(before - status "VmRSS" - 4 * 4096)
    ]]
    local output, status = support.run({ "-" }, script)
    assert(status == 0, output)
    assert.is_true(tonumber(output) > -1024 or os.getenv "ASAN_OPTIONS" ~= nil)
  end)

  it("leaves a model whole when its parts go", function()
    local layer, optimizer = nn.linear { units = 2 }, ml.optim.sgd { lr = 0.1 }
    local model = ml.model({ input = { 2 }, layer }):compile { loss = "mse", optimizer = optimizer }
    layer:close()
    optimizer:close()
    assert.is_true(model:step(x, y) > model:step(x, y))
    assert.equal(2, model:optimizer():state().updates)
  end)

  it("is noticed when it comes from the metamethod of a list that is being read", function()
    local core = require "moonlet.core"
    local data = core.token_data(4)
    local function close()
      data:close()
    end
    fails("is closed", core.add_tokens, data, { 1, 2 }, setmetatable({}, { __index = close }), 2)
  end)

  it("waits for a call that uses the object", function()
    local input = ml.ones { 4, 2 }
    local model
    model = compiled(function()
      model:close()
      input:close()
      collectgarbage()
      return 0.1
    end)
    assert.is_number(model:step(input, y))
    fails("is closed", model.step, model, x, y)

    local layer
    layer = nn.define {
      forward = function(_, symbol)
        layer:close()
        collectgarbage()
        return symbol * 2
      end,
    }()
    assert.same({ -1, 2 }, layer(ml.input { 2 }):shape())

    local fitted = compiled()
    local function on_step()
      fitted:close()
    end
    local data = ml.data.tensors(ml.ones { 8, 2 }, ml.ones { 8, 2 })
    fails("is closed", fitted.fit, fitted, data, { quiet = true, on_step = on_step })
  end)
end)

describe("a generator", function()
  local core = require "moonlet.core"

  local function run_with(interfere)
    local run
    local data = ml.data.generator(function()
      local _ = run and interfere(run)
      return { 1, 1 }, { 0, 0 }
    end, 4)
    run = core.run(compiled(), data, true)
    return run
  end

  it("cannot enter the run that called it", function()
    local run = run_with(function(run)
      run:next {}
    end)
    fails("the run is in the middle of a batch", run.next, run, {})
  end)

  it("cannot free that run by calling its finalizer", function()
    local run = run_with(function(run)
      debug.getmetatable(run).__gc(run)
    end)
    assert.is_false(run:next {})
    fails("is closed", run.next, run, {})
  end)
end)

describe("a schedule's function", function()
  it("lives as long as any model that uses it", function()
    local counts = {}
    local clone = compiled(function(updates)
      counts[updates] = true
      return 0.1
    end):clone()
    clone:optimizer():close()
    collectgarbage()
    collectgarbage()
    clone:step(x, y)
    clone:step(x, y)
    assert.is_true(counts[0] and counts[1])
  end)

  it("does not keep its own model alive", function()
    local seen = setmetatable({}, { __mode = "v" })
    coroutine.wrap(function()
      local model
      model = compiled(function()
        return model and 0.1
      end)
      model:step(x, y)
      seen[1] = model
    end)()
    collectgarbage()
    assert.is_nil(seen[1])
  end)

  it("leaves the model as it was when it fails, yields or re-enters", function()
    local misbehave
    local model = compiled(function()
      return misbehave()
    end)
    local before = model:weights()
    for message, action in pairs {
      boom = function()
        error "boom"
      end,
      yield = coroutine.yield,
      ["a rate of 0 or more, got nil"] = function() end,
      ["cannot use a model"] = function()
        return model:step(x, y)
      end,
    } do
      misbehave = action
      fails(message, coroutine.wrap(model.step), model, x, y)
    end
    local thrown = {}
    function misbehave()
      error(thrown)
    end
    assert.equal(thrown, select(2, pcall(model.step, model, x, y)))
    support.same(model:weights(), before)
  end)
end)

describe("the collector", function()
  it("does not free a tensor that a finalizer revived while a call is reading it", function()
    local script = [[
      local ml = require "moonlet"
      local revived
      collectgarbage("incremental", 100, 100, 1)
      collectgarbage()
      collectgarbage "stop"
      do
        local tensor = ml.ones { 400, 400 }
        for _ = 1, 100 do
          setmetatable({}, { __gc = function() end })
        end
        setmetatable({}, { __gc = function() revived = tensor end })
      end
      repeat collectgarbage("step", 0) until revived
      collectgarbage "restart"
      print(revived:totable()[400][400], pcall(revived.sum, revived))]]
    assert.matches("^1.0\tfalse\t.*is closed", (support.run({ "-" }, script)))
  end)

  local function growth_in_mib(mode, work)
    local output = support.run(
      { "-" },
      ([[
      local ml = require "moonlet"
      local status = dofile "tests/spec/support/status.lua"
      collectgarbage(%q)
      local before, recent = status "VmHWM", {}
      %s
      print((status "VmHWM" - before) / 1024)]]):format(mode, work)
    )
    return assert(tonumber(output), output)
  end

  for _, mode in ipairs { "incremental", "generational" } do
    it("feels tensors and models in " .. mode .. " mode", function()
      -- Each lives long enough to grow old. Together they are 800 and 400 MB.
      local tensors = "for i = 1, 200 do recent[i % 4] = ml.ones { 1000, 1000 } end"
      local models = [[for i = 1, 50 do
        recent[i % 4] = ml.model { input = { 2000 }, ml.nn.linear { units = 1000, init = "ones" } }
        recent[i % 4]:predict(ml.zeros { 1, 2000 })
      end]]
      assert.is_true(growth_in_mib(mode, tensors) < 150)
      assert.is_true(growth_in_mib(mode, models) < 200)
    end)
  end

  it("frees a discarded result before the next one is made", function()
    local work = [[
      local x = ml.ones { 3000, 1000 }
      before = status "VmHWM"
      for _ = 1, 20 do x:relu() end]]
    -- The sanitizer holds freed blocks back.
    assert.is_true(growth_in_mib("generational", work) < 18 or os.getenv "ASAN_OPTIONS" ~= nil)
  end)

  it("bounds tensors of 4 MB that are discarded at once #soak", function()
    local count = support.soak_count(200, 10000)
    local work = ("for _ = 1, %d do ml.ones { 1000, 1000 } end"):format(count)
    assert.is_true(growth_in_mib("generational", work) < 100)
    support.soak_report(count, "tensors discarded")
  end)

  it("gets no garbage from a step", function()
    local model = compiled():compile { loss = ml.sub, optimizer = ml.optim.sgd() }
    local function step()
      model:step(x, y)
      return collectgarbage "count"
    end
    collectgarbage "stop"
    step()
    local before, after = step(), step()
    collectgarbage "restart"
    assert.equal(before, after)
  end)
end)
