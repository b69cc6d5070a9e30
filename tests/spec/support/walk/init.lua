-- Calls the whole API at random, and must come to its end: moonlet init.lua SEED CALLS [loose]
--
-- It finds the functions by reflection, and watches the jobs call them for examples to vary. Every
-- callback and some finalizers misbehave. It runs in the folder that TMPDIR names, and writes
-- nowhere else. With WALK_TRACE=1 it names each call on standard error before it makes it.
--
-- A finalizer cuts in at a call's first allocation, so that a seed repeats its walk. With `loose`,
-- it cuts in wherever the collector happens to run, which reaches more places but does not repeat.
local order = require "support.order"
rawset(_G, "pairs", order.pairs) -- for Moonlet's own Lua too
rawset(_G, "next", order.next)

local core = require "moonlet.core"
local ml = require "moonlet"

local jobs = require "support.jobs"
local values = require "support.walk.values"

local seed, total = math.tointeger(arg[1]), math.tointeger(arg[2])
local pick, TRACE = values.pick, os.getenv "WALK_TRACE"
local MOST_EXAMPLES, DEEPEST, MOST_INSTRUCTIONS = 8, 3, 100000
-- These take as long as they are asked to, in C.
local DURATIONS = { repeats = true, seconds = true }

local api, entry_of, running = {}, {}, {}
local made, succeeded, in_finalizer = 0, 0, false
local next_finalizer

local function discover(prefix, namespace)
  for _, key in ipairs((order.keys(namespace))) do
    local value, name = rawget(namespace, key), prefix .. "." .. key
    if type(value) == "function" and not entry_of[value] then
      api[#api + 1] = { name = name, fn = value, examples = {} }
      entry_of[value] = api[#api]
    elseif type(value) == "table" and not entry_of[value] and rawlen(value) == 0 then
      entry_of[value] = {}
      discover(name, value)
    end
  end
end

local function remember(entry, arguments)
  entry.examples[math.min(#entry.examples + 1, math.random(MOST_EXAMPLES))] = arguments
end

local function keep(value)
  if io.type(value) then -- their methods are Lua's, and would reach the walk's own output
    return
  end
  local metatable = type(value) ~= "string" and debug.getmetatable(value)
  if metatable and not entry_of[metatable] and metatable.__index ~= values.callback then
    entry_of[metatable] = {}
    discover(metatable.__name or "object", metatable)
  end
  for _, name in ipairs(type(value) == "table" and order.keys(value) or {}) do
    values.learn_option(name)
  end
  values.keep(value)
end

-- A hook that notes the arguments of each call of the API.
local function watch()
  local called = debug.getinfo(2, "fr")
  local entry, arguments = entry_of[called.func], { n = called.ntransfer }
  for position = 1, entry and called.ntransfer or 0 do
    arguments[position] = select(2, debug.getlocal(2, called.ftransfer + position - 1))
    keep(arguments[position])
  end
  if entry then
    remember(entry, arguments)
    running[1] = ml.type(arguments[1]) ~= "tensor" and arguments or running[1]
  end
end

local function varied(value, depth)
  local dice = math.random(10)
  if type(value) == "table" and not getmetatable(value) and dice > 2 and depth < 3 then
    local copy, keys = {}, order.keys(value)
    for key, item in pairs(value) do
      copy[key] = item
    end
    table.move({ #value + 1, values.option_name() }, 1, 2, #keys + 1, keys)
    local key = pick(keys)
    copy[key] = DURATIONS[key] and pick { -1, 0 / 0, "" } or varied(copy[key], depth + 1)
    return copy
  elseif type(value) == "function" and dice > 2 then
    return values.callback
  end
  return dice > 4 and values.of_kind(values.kind_of(value)) or values.any()
end

-- For a function, layer, loss, optimizer or schedule that has a table of options.
local function fitting_arguments(entry)
  local arguments, options = {}, {}
  for position = 1, entry.takes_inputs and entry.kind.min_inputs + math.random(0, 3) // 3 or 0 do
    arguments[position] = position > 1 and math.random(2) == 1 and arguments[1]
      or values.of_kind(pick { "tensor", "symbol" })
  end
  for _, spec in ipairs(entry.kind.options) do
    if spec.required or math.random(3) == 1 then
      options[spec.name] = values.fitting(spec)
    end
  end
  arguments[#arguments + 1] = next(options) and options or nil
  return table.pack(table.unpack(arguments))
end

local function arguments_for(entry)
  local example = entry.kind and math.random(4) > 1 and fitting_arguments(entry)
    or math.random(8) > 1 and pick(entry.examples)
    or { values.of_kind(entry.receiver or "tensor"), n = 1 }
  local arguments = table.move(example, 1, example.n, 1, { n = example.n })
  for _ = 1, pick { 0, 1, 1, 2 } do
    local position = math.random(arguments.n + 1)
    arguments[position] = varied(arguments[position], 0)
    arguments.n = math.max(arguments.n, position)
  end
  if entry.name == "core.profile" then
    arguments[2] = pick { 1, 0, math.mininteger, "" }
  end
  return arguments
end

local function show(name, arguments)
  local parts = {}
  for position = 1, arguments.n do
    local value = arguments[position]
    local plain = type(value) ~= "table" or not getmetatable(value)
    parts[position] = plain and select(2, pcall(require "moonlet.repl.pretty", value)) or "object"
  end
  local line = table.concat(parts, ", "):gsub("%s+", " "):sub(1, 600)
  io.stderr:write(("  "):rep(#running), name, "(", line, ")\n")
end

local function give_up()
  error "it takes too long"
end

-- In a coroutine, so that a callback can yield, and may never be resumed.
local function call(name, fn, arguments)
  if TRACE then
    show(name, arguments)
  end
  local thread, depth = coroutine.create(fn), #running + 1
  made, running[depth] = made + 1, arguments
  debug.sethook(thread, give_up, "", MOST_INSTRUCTIONS)
  if next_finalizer then
    setmetatable({}, next_finalizer)
    next_finalizer = nil
    collectgarbage "restart" -- in generational mode, the next allocation collects what is young
  end
  local results = table.pack(coroutine.resume(thread, table.unpack(arguments, 1, arguments.n)))
  if math.random(2) == 1 then
    coroutine.close(thread)
  end
  running[depth] = nil
  for position = 2, results[1] and results.n or 0 do
    keep(results[position])
  end
  succeeded = succeeded + (results[1] and 1 or 0)
  return results[1], results[2]
end

local INPUTS = { ml.input { 4 }, ml.input { -1, 4 }, ml.input { 2, 4, 4 }, ml.input({ 4 }, "i32") }

-- What was built is also compiled and trained, where most of the code is.
local function train_through(part)
  local input = pick(INPUTS)
  local output = ml.type(part) == "layer" and part(input) or part
  local model = ml.model { inputs = input, outputs = output }
  local shape = input:shape()
  shape[1], shape[2] = pick { 0, 1, 2, 2 }, math.abs(shape[2])
  local x = ml.ones(shape, input:dtype())
  model:compile { loss = ml.sum, optimizer = ml.optim.sgd(), batch = 2, max_length = 4 }
  values.keep(model)
  return model:predict(x), model:step(x)
end

local function call_at_random(receiver)
  local entry = pick(api)
  for _ = 1, receiver and 200 or 0 do
    local example = entry.examples[1]
    entry = (entry.receiver or example and ml.type(example[1])) == ml.type(receiver) and entry
      or pick(api)
  end
  -- A finalizer that calls another by hand cannot be told from the collector.
  if in_finalizer and entry.name:find "__gc" then
    return
  end
  local arguments = arguments_for(entry)
  arguments[1], arguments.n = receiver or arguments[1], math.max(arguments.n, receiver and 1 or 0)
  local worked, result = call(entry.name, entry.fn, arguments)
  if worked then
    remember(entry, arguments)
  end
  if worked and (ml.type(result) == "layer" or ml.type(result) == "symbol") then
    call("train_through", train_through, { result, n = 1 })
  end
  ml.threads(2)
end

local function reenter()
  local arguments = pick(running) or { n = 0 }
  call_at_random(arguments[math.random(math.max(arguments.n, 1))])
end

local MISCHIEF = { reenter, reenter, reenter, reenter, reenter, reenter, collectgarbage }
MISCHIEF[#MISCHIEF + 1] = function()
  pick { error, coroutine.yield }(values.any())
end

local function meddle()
  if #running <= DEEPEST and math.random(3) == 1 then
    pick(MISCHIEF)()
  end
end

function values.callback(...)
  meddle()
  return math.random(2) == 1 and ... or values.any()
end

local FINALIZED = {
  __gc = function()
    in_finalizer = true
    pcall(#running <= DEEPEST and made < total and reenter or error)
    in_finalizer = false
  end,
}

local function run_job(name, on_callback)
  if TRACE then
    io.stderr:write("job ", name, "\n")
  end
  debug.sethook(watch, "c")
  local finished, problem = pcall(jobs.run, name, nil, on_callback)
  debug.sethook()
  running[1] = nil
  return finished, problem
end

math.randomseed(seed)
ml.seed(seed)
for _, kind in ipairs((order.keys(core.methods()))) do
  local first = #api + 1
  discover(kind, core.methods()[kind])
  for position = first, #api do
    api[position].receiver = kind
  end
end
discover("ml", ml)
discover("core", core)
discover("lm", require("moonlet.lm.init").methods)
for group, namespaces in pairs {
  functions = { ml, ml.nn, core.methods().tensor },
  layers = { ml.nn },
  losses = { ml.loss },
  optimizers = { ml.optim },
  schedules = { ml.schedule },
} do
  for _, kind in ipairs(core.kinds(group)) do
    values.learn_options(kind.options)
    for _, namespace in ipairs(namespaces) do
      local entry = entry_of[namespace[kind.name]]
      entry.kind, entry.takes_inputs = kind, group == "functions" and namespace ~= ml.nn
    end
  end
end
for _, name in ipairs(jobs.names) do
  assert(run_job(name))
end

while made < total do
  local dice = math.random(200)
  if dice <= 2 then
    run_job(dice == 1 and "callbacks" or pick(jobs.names), meddle)
  elseif dice <= 20 then
    keep(pick(INPUTS))
    if arg[3] == "loose" then
      setmetatable({}, FINALIZED)
    else
      next_finalizer = FINALIZED
    end
  end
  call_at_random(dice > 140 and values.of_kind(pick { "model", "model", "data set", "run" }) or nil)
end
print(("%d calls of %d functions, of which %d succeeded"):format(made, #api, succeeded))
