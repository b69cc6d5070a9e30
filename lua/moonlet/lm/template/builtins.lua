-- The operators, tests, filters, methods and functions that a template may use. Nothing else of
-- Lua can be reached from one.
local check = require "moonlet.check"
local values = require "moonlet.lm.template.values"

local kind, need, refuse, truth = values.kind, values.need, values.refuse, values.truth
local items_of = values.items

local operators, tests, filters, methods, functions = {}, {}, {}, {}, {}

---The parameters that may be given by name, in their order after the subject.
local keywords = {
  default = { "default_value", "boolean" },
  split = { "sep", "maxsplit" },
  join = { "d" },
  map = { "filter", "attribute" },
  tojson = { "ensure_ascii", "indent" },
}

---@param value any
---@return any value or nil for None
local function given(value)
  if value ~= values.none then
    return value
  end
end

---@param list any[]
---@param change fun(item: any): any
---@return any[]
local function mapped(list, change)
  local result = {}
  for position, item in ipairs(list) do
    local value = change(item)
    result[position] = value == nil and values.none or value
  end
  return result
end

---At worst, a search compares the whole part at every place in the text.
---@param text string
---@param part string
local function pay_for_search(text, part)
  values.spend(#text * #part // 1024)
end

---@param target any
---@param key any
---@return any
local function index(target, key)
  local what = kind(target)
  if what == "undefined" then
    refuse("it reads '%s' of something undefined", values.text(key))
  elseif what == "dictionary" then
    return rawget(target, key == nil or key)
  elseif (what == "list" or what == "string") and math.type(key) == "integer" then
    local items = what == "list" and target or items_of(target)
    return items[key < 0 and #items + key + 1 or key + 1]
  end
end

---@param bound any
---@param count integer
---@param step integer
---@return integer? position from 1, kept within one step of the items
local function clamp(bound, count, step)
  if given(bound) == nil then
    return nil
  end
  bound = need(bound, "number", "a slice") < 0 and bound + count or bound
  local least = step < 0 and -1 or 0
  return math.max(least, math.min(bound, count + least)) + 1
end

---@param target any
---@param first any
---@param stop any
---@param step any
---@return any
local function slice(target, first, stop, step)
  step = need(given(step) or 1, "number", "a slice")
  if step == 0 then
    refuse "a slice has a step of 0"
  end
  local items = items_of(type(target) == "string" and target or need(target, "list", "a slice"))
  local result, forward = {}, step > 0
  first = clamp(first, #items, step) or (forward and 1 or #items)
  stop = clamp(stop, #items, step) or (forward and #items + 1 or 0)
  for position = first, stop + (forward and -1 or 1), step do
    result[#result + 1] = items[position]
  end
  return type(target) == "string" and table.concat(result) or result
end

-- Operators

for symbol, apply in pairs {
  ["-"] = function(a, b)
    return a - b
  end,
  ["*"] = function(a, b)
    return a * b
  end,
  ["/"] = function(a, b)
    return b ~= 0 and a / b or refuse "it divides by zero"
  end,
  ["//"] = function(a, b)
    return b ~= 0 and a // b or refuse "it divides by zero"
  end,
  ["%"] = function(a, b)
    return b ~= 0 and a % b or refuse "it divides by zero"
  end,
  ["+"] = function(a, b)
    return a + b
  end,
  ["<"] = function(a, b)
    return a < b
  end,
  ["<="] = function(a, b)
    return a <= b
  end,
  [">"] = function(a, b)
    return a > b
  end,
  [">="] = function(a, b)
    return a >= b
  end,
} do
  operators[symbol] = function(a, b)
    if type(a) == "number" and type(b) == "number" then
      return apply(a, b)
    elseif symbol == "+" and type(a) == "string" and type(b) == "string" then
      return a .. b
    elseif symbol == "+" and kind(a) == "list" and kind(b) == "list" then
      return table.move(b, 1, #b, #a + 1, table.move(a, 1, #a, 1, {}))
    end
    return refuse("'%s' cannot take this %s and this %s", symbol, kind(a), kind(b))
  end
end

operators["=="] = values.equal

operators["!="] = function(a, b)
  return not values.equal(a, b)
end

operators["~"] = function(a, b)
  return values.text(a) .. values.text(b)
end

operators["in"] = function(item, whole)
  if type(whole) == "string" then
    pay_for_search(whole, need(item, "string", "'in'"))
    return whole:find(item, 1, true) ~= nil
  end
  for _, other in ipairs(items_of(whole)) do
    if values.equal(item, other) then
      return true
    end
  end
  return false
end

-- Tests

for name, kinds in pairs {
  defined = { "function", "none", "boolean", "number", "string", "list", "dictionary" },
  undefined = { "undefined" },
  none = { "none" },
  boolean = { "boolean" },
  number = { "number", "boolean" },
  string = { "string" },
  mapping = { "dictionary" },
  iterable = { "undefined", "string", "list", "dictionary" },
  sequence = { "undefined", "string", "list", "dictionary" },
} do
  local set = check.set_of(kinds)
  tests[name] = function(value)
    return set[kind(value)] == true
  end
end

for name, constant in pairs { ["true"] = true, ["false"] = false } do
  tests[name] = function(value)
    return value == constant
  end
end

for name, remainder in pairs { even = 0, odd = 1 } do
  tests[name] = function(value)
    return need(value, "number", name) % 2 == remainder
  end
end

function tests.equalto(a, b)
  return values.equal(a, b)
end
tests.eq, tests["=="], tests.ne, tests["in"] =
  tests.equalto, tests.equalto, operators["!="], operators["in"]

-- Methods of strings and dictionaries

methods.string, methods.dictionary = {}, {}

for name, sides in pairs { strip = "lr", lstrip = "l", rstrip = "r" } do
  methods.string[name] = function(text, characters)
    local set = given(characters) and check.set_of(items_of(need(characters, "string", name)))
    local result = values.strip(text, sides ~= "r", sides ~= "l", set)
    values.spend(#text - #result)
    return result
  end
end

for name, at_start in pairs { startswith = true, endswith = false } do
  methods.string[name] = function(text, parts)
    for _, part in ipairs(kind(parts) == "list" and parts or { parts }) do
      local length = #values.sized(need(part, "string", name))
      if length == 0 or (at_start and text:sub(1, length) or text:sub(-length)) == part then
        return true
      end
    end
    return false
  end
end

for name, change in pairs {
  upper = string.upper,
  lower = string.lower,
  capitalize = function(text)
    return text:sub(1, 1):upper() .. text:sub(2):lower()
  end,
} do
  methods.string[name] = function(text)
    return text:find "[\x80-\xFF]" and refuse("'%s' works only on ASCII", name) or change(text)
  end
end

function methods.string.title(text)
  return (methods.string.lower(text):gsub("%f[%a]%a", string.upper))
end

function methods.string.split(text, separator, most)
  if need(separator, "string", "'split'") == "" then
    refuse "'split' and 'replace' need some text to look for"
  end
  pay_for_search(text, separator)
  local parts, at = {}, 1
  while #parts ~= most do
    local found = text:find(separator, at, true)
    if not found then
      break
    end
    values.spend(1)
    parts[#parts + 1], at = text:sub(at, found - 1), found + #separator
  end
  parts[#parts + 1] = text:sub(at)
  return parts
end

function methods.string.replace(text, old, new, most)
  return values.join(methods.string.split(text, old, most), need(new, "string", "'replace'"))
end

function methods.string.join(separator, list)
  return values.join(mapped(items_of(list), values.text), separator)
end

function methods.dictionary.get(dictionary, key, fallback)
  local value = index(dictionary, key)
  if value == nil then
    return fallback == nil and values.none or fallback
  end
  return value
end

methods.dictionary.keys = items_of

function methods.dictionary.values(dictionary)
  return mapped(items_of(dictionary), function(key)
    return dictionary[key]
  end)
end

function methods.dictionary.items(dictionary)
  return mapped(items_of(dictionary), function(key)
    return { key, dictionary[key] }
  end)
end

-- Filters

for name, method in pairs {
  trim = "strip",
  upper = "upper",
  lower = "lower",
  capitalize = "capitalize",
  title = "title",
  replace = "replace",
} do
  filters[name] = function(value, ...)
    return methods.string[method](values.text(value), ...)
  end
end

filters.string, filters.safe, filters.list = values.text, values.text, items_of

function filters.length(value)
  return #(kind(value) == "list" and value or items_of(value))
end
filters.count = filters.length

function filters.first(value)
  return index(items_of(value), 0)
end

function filters.last(value)
  return index(items_of(value), -1)
end

function filters.reverse(value)
  return slice(value, nil, nil, -1)
end

function filters.items(value)
  return value == nil and {} or methods.dictionary.items(need(value, "dictionary", "'items'"))
end

function filters.join(list, separator)
  return methods.string.join(values.text(separator), list)
end

function filters.default(value, fallback, if_false)
  if value == nil or truth(if_false) and not truth(value) then
    return fallback == nil and "" or fallback
  end
  return value
end

function filters.tojson(value, ensure_ascii, indent)
  if truth(ensure_ascii) or value == nil then
    refuse "'tojson' needs a defined value, and cannot ensure ASCII"
  end
  return values.json(value, given(indent) and need(indent, "number", "'indent'"), 0)
end

function filters.map(list, filter, attribute)
  if (filter == nil) == (attribute == nil) or filter and not filters[filter] then
    refuse "'map' needs either a known filter or an attribute"
  end
  return mapped(items_of(list), function(item)
    if filter then
      return filters[filter](values.sized(item))
    end
    return index(item, attribute)
  end)
end

for name, wanted in pairs { select = true, reject = false } do
  ---@param subjects any[] what is tested of each item
  local function keep(list, subjects, test, argument)
    ---@type fun(subject: any, argument: any): boolean
    local passes = test == nil and truth or tests[test] or refuse("the test '%s' is unknown", test)
    local kept = {}
    for position, item in ipairs(list) do
      if passes(subjects[position], argument) == wanted then
        kept[#kept + 1] = item
      end
    end
    return kept
  end
  filters[name] = function(list, ...)
    return keep(items_of(list), items_of(list), ...)
  end
  filters[name .. "attr"] = function(list, attribute, ...)
    local subjects = {}
    for position, item in ipairs(items_of(list)) do
      subjects[position] = index(item, attribute)
    end
    return keep(items_of(list), subjects, ...)
  end
end

-- Functions

function functions.raise_exception(message)
  error("the chat template refuses these messages: " .. values.text(message), 0)
end

function functions.range(first, stop, step)
  if stop == nil then
    first, stop = 0, first
  end
  first, stop = need(first, "number", "'range'"), need(stop, "number", "'range'")
  step = step ~= 0 and need(step or 1, "number", "'range'") or refuse "'range' has a step of 0"
  local numbers = {}
  for number = first, stop + (step > 0 and -1 or 1), step do
    values.spend(1)
    numbers[#numbers + 1] = number
  end
  return numbers
end

function functions.strftime_now(format)
  values.spend(#need(format, "string", "'strftime_now'"))
  local ok, date = pcall(os.date, " " .. format)
  return ok and tostring(date):sub(2) or refuse("the date format '%s' is unknown", format)
end

return {
  operators = operators,
  tests = tests,
  filters = filters,
  methods = methods,
  functions = functions,
  keywords = keywords,
  index = index,
  slice = slice,
}
