-- The arguments that the walk draws from: awkward constants, and whatever calls have given.
local core = require "moonlet.core"
local ml = require "moonlet"

local values = {}

local KEPT_OF_A_KIND, LARGEST_KEPT, OWN_FOLDER = 12, 1 + 2 ^ 14, assert(os.getenv "TMPDIR")

local function pick(list)
  return list[math.random(math.max(#list, 1))]
end
values.pick = pick

-- A size is small, or more than the walk's limit on memory.
local HUGE = { 2 ^ 31 - 1, 2 ^ 31, 2 ^ 32 + 1, 2 ^ 40, 2 ^ 53, 2 ^ 62, math.maxinteger, 1e308 }
local ODD = { 0, -1, -2, -100, 0.5, -0.0, 1e-310, 0 / 0, math.huge, -math.huge, math.mininteger }
local DTYPES = { "f32", "f16", "bf16", "i32", "i64", "u8", "int8", "int4", "q4_0", "q8_0", "q6_k" }
local WORDS = { "", "x", "x.gguf", "x.safetensors", "a\0b", "\xff%s%n", ("long"):rep(2000), "1MiB" }

local kept, kinds = {}, {}
local option_names, choices = { "name" }, {}

function values.small()
  return math.random(4)
end

function values.number()
  local list = pick { HUGE, ODD, { 1, 2, 3 }, { 1, 2, 4, 5, 32, 33 } }
  local number = pick(list)
  return math.random(4) > 1 and math.tointeger(number) or number
end

local function list_of(make)
  local list = {}
  for position = 1, pick { 0, 1, 1, 2, 2, 2, 3, 3, 4, 9, 40 } do
    list[position] = make()
  end
  return list
end

function values.kind_of(value)
  local metatable = type(value) == "table" and getmetatable(value)
  return metatable and tostring(metatable) or ml.type(value)
end

function values.of_kind(kind)
  if kind == "number" then
    return values.number()
  elseif kind == "string" and math.random(2) == 1 then
    return pick(pick { WORDS, DTYPES, choices })
  end
  return pick(kept[kind] or {})
end

function values.option_name()
  return pick(option_names)
end

local function odd_tensor()
  local shape = list_of(math.random(3) == 1 and values.number or values.small)
  shape[math.random(#shape + 3)] = pick { 0, 1, 32 }
  local made, tensor = pcall(pick { ml.ones, ml.zeros, ml.input }, shape, pick(DTYPES))
  return made and tensor or ml.full({ 4, 4 }, pick { 0 / 0, math.huge, -1, 3e38 })
end

local function any_kept()
  return values.of_kind(pick(kinds))
end

local MAKERS = {
  values.number,
  values.number,
  any_kept,
  any_kept,
  any_kept,
  odd_tensor,
  function()
    return pick { true, false, io.stdin, coroutine.create(error), ml.exp, values.callback }
  end,
  function() end,
  function()
    return list_of(pick { values.number, values.small, any_kept })
  end,
  function()
    local loop = {}
    loop[pick { 1, "name", "after" }] = loop
    return loop
  end,
  function()
    local hooks = { __index = values.callback, __len = values.callback }
    return setmetatable(list_of(values.small), hooks)
  end,
}

function values.any()
  return (pick(MAKERS)())
end

-- Any string may come to serve as a path, so none that could leave the folder is kept.
local function is_harmless(value)
  if type(value) == "string" then
    local inside = value:sub(1, 1) ~= "/" or value:find(OWN_FOLDER .. "/", 1, true) == 1
    return inside and not value:find("..", 1, true) and #value < LARGEST_KEPT
  elseif ml.type(value) == "tensor" then
    local open, bytes = pcall(value.nbytes, value)
    return not open or bytes < LARGEST_KEPT
  end
  return value ~= nil and type(value) ~= "function"
end

function values.keep(value)
  if not is_harmless(value) then
    return
  end
  local kind = values.kind_of(value)
  if not kept[kind] then
    kept[kind], kinds[#kinds + 1] = {}, kind
  end
  kept[kind][math.min(#kept[kind] + 1, math.random(KEPT_OF_A_KIND))] = value
end

function values.learn_option(name)
  if type(name) == "string" and not option_names[name] then
    option_names[name], option_names[#option_names + 1] = true, name
  end
end

function values.learn_options(specs)
  for _, spec in ipairs(specs) do
    values.learn_option(spec.name)
    table.move(spec.choices or {}, 1, #(spec.choices or {}), #choices + 1, choices)
  end
end

-- One that the option's own check is likely to let through.
function values.fitting(spec)
  if spec.choices then
    return pick(spec.choices)
  elseif spec.type == "boolean" then
    return math.random(2) == 1
  end
  local number = math.random(5) == 1 and values.number or values.small
  if spec.type == "integers" or spec.type == "positions" then
    return math.random(2) == 1 and list_of(number) or number()
  end
  return spec.type == "number" and math.random(2) == 1 and math.random() or number()
end

for _, name in ipairs { "layer", "compile", "fit", "evaluate", "csv", "images", "audio", "raw" } do
  values.learn_options(core.option_table(name))
end

return values
