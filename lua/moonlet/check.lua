-- Option tables for the parts written in Lua, checked as those in C are.
local core = require "moonlet.core"

local check = {}

---@class moonlet.OptionSpec
---@field [1] string a type, or several as in "string|table"
---@field required? boolean
---@field default? any
---@field min? number
---@field max? number
---@field choices? string[]
---@field doc? string

---@alias moonlet.OptionSpecs table<string, moonlet.OptionSpec>

---Raises an error at the user's line.
---@param format string
---@param ... any
function check.fail(format, ...)
  core.raise(format:format(...))
end

---Sets each field of `source` in `target`, and gives that.
---@param target table
---@param source? table
---@return table
function check.merge(target, source)
  for key, value in pairs(source or {}) do
    target[key] = value
  end
  return target
end

---@generic T
---@param list T[]
---@return table<T, true>
function check.set_of(list)
  local set = {}
  for _, item in ipairs(list) do
    set[item] = true
  end
  return set
end

---@param value any
---@param wanted string a name that ml.type gives
---@param what string
function check.type(value, wanted, what)
  if core.ml.type(value) ~= wanted then
    check.fail("%s: expected a %s, got %s", what, wanted, core.ml.type(value))
  end
end

---@param value any
---@param types string
---@return any value as one of the types, or nil
local function convert(value, types)
  for name in types:gmatch "[^|]+" do
    if name == "integer" and type(value) == "number" and math.tointeger(value) then
      return math.tointeger(value)
    elseif name == "any" or name == core.ml.type(value) and value == value then
      return value
    end
  end
end

---@param what string
---@param name string
---@param spec moonlet.OptionSpec
---@param given any
---@return any
function check.option(what, name, spec, given)
  local value = convert(given, spec[1])
  if value == nil then
    local got = type(given) == "number" and given or core.ml.type(given)
    check.fail(
      "%s: option '%s' must be of type %s, got %s",
      what,
      name,
      spec[1]:gsub("|", " or "),
      got
    )
  elseif type(value) == "number" and spec.min and value < spec.min then
    check.fail("%s: option '%s' must be at least %s, got %s", what, name, spec.min, value)
  elseif type(value) == "number" and spec.max and value > spec.max then
    check.fail("%s: option '%s' must be at most %s, got %s", what, name, spec.max, value)
  elseif spec.choices and not check.set_of(spec.choices)[value] then
    core.unknown(
      ("%s: option '%s' cannot be"):format(what, name),
      value,
      check.set_of(spec.choices)
    )
  end
  return value
end

---Checks options and fills in defaults. Those that are rows of `c_table` are left for C to check.
---@param what string
---@param specs moonlet.OptionSpecs
---@param given? table
---@param c_table? string a name that core.option_table takes
---@return table own
---@return table for_c
function check.options(what, specs, given, c_table)
  if given ~= nil and type(given) ~= "table" then
    check.fail("%s: expected a table of options, got %s", what, core.ml.type(given))
  end
  local known, own, for_c = {}, {}, {}
  for _, row in ipairs(c_table and core.option_table(c_table) or {}) do
    known[row.name] = true
  end
  for name, spec in pairs(specs) do
    known[name], own[name] = true, spec.default
  end
  for name, value in pairs(given or {}) do
    if specs[name] then
      own[name] = check.option(what, name, specs[name], value)
    elseif known[name] then
      for_c[name] = value
    elseif type(name) == "string" then
      core.unknown(what .. ": no option", name, known)
    else
      check.fail("%s: options go by name, as in { name = value }", what)
    end
  end
  for name, spec in pairs(specs) do
    if spec.required and own[name] == nil then
      check.fail("%s: option '%s' is required", what, name)
    end
  end
  return own, for_c
end

---@param list table which may have holes
---@return integer
function check.last_position(list)
  local last = 0
  for key in pairs(list) do
    last = math.type(key) == "integer" and math.max(last, key --[[@as integer]]) or last
  end
  return last
end

return check
