-- Python's values as a template sees them. Undefined is nil, None is `values.none`, a table with
-- string keys is a dictionary and any other is a list.
local json = require "moonlet.json"

local values = {}

values.none = setmetatable({}, { __name = "None" })
values.DEEPEST = 64

local BYTES_PER_STEP, LONGEST_ESCAPE = 32, 6
local CHARACTER = "[^\x80-\xBF][\x80-\xBF]*"

---Stops at something that the template may mean, but that cannot be reproduced here.
---@param format string
---@param ... any
---@return any
function values.refuse(format, ...)
  local advice = "; pass a Lua function as the option 'template' instead"
  error("the chat template cannot be used: " .. format:format(...) .. advice, 0)
end

---@return table dictionary which remembers the order of its keys
function values.dictionary()
  return setmetatable({}, { order = {} })
end

---@param dictionary table from values.dictionary
---@param key any
---@param value any
function values.put(dictionary, key, value)
  if type(key) ~= "string" then
    values.refuse "a dictionary has a key that is not a string"
  elseif dictionary[key] == nil then
    table.insert(getmetatable(dictionary).order, key)
  end
  dictionary[key] = value == nil and values.none or value
end

---@param value any
---@return "undefined"|"none"|"list"|"dictionary"|type
function values.kind(value)
  if value == nil or value == values.none then
    return value and "none" or "undefined"
  elseif type(value) ~= "table" then
    return type(value)
  end
  return (getmetatable(value) or type(next(value)) == "string") and "dictionary" or "list"
end

---@param value any
---@param kind string
---@param what string
---@return any value
function values.need(value, kind, what)
  if values.kind(value) ~= kind or kind == "number" and math.type(value) ~= "integer" then
    values.refuse("%s needs a %s, not this %s", what, kind, values.kind(value))
  end
  return value
end

---@param value any
---@return boolean
function values.truth(value)
  if type(value) == "table" then
    return next(value) ~= nil
  end
  return value ~= nil and value ~= false and value ~= 0 and value ~= ""
end

---The characters of a string, the keys of a dictionary or the items of a list, paid for.
---@param value any
---@return any[]
function values.items(value)
  local kind, items = values.kind(value), {}
  if kind == "string" then
    values.spend(1 + #value)
    for character in value:gmatch(CHARACTER) do
      items[#items + 1] = character
    end
  elseif kind == "dictionary" then
    local order = getmetatable(value) and getmetatable(value).order
    for key in pairs(order and {} or value) do
      items[#items + 1] = type(key) == "string" and key or nil
    end
    table.sort(items)
    return values.sized(order or items)
  elseif kind ~= "undefined" then
    return values.sized(values.need(value, "list", "a loop or a filter"))
  end
  return items
end

---@param depth? integer
local function check_depth(depth)
  if depth == values.DEEPEST then
    values.refuse("a value is nested more than %d deep", depth)
  end
end

---@param a any
---@param b any
---@param depth? integer
---@return boolean
function values.equal(a, b, depth)
  values.sized(type(a) == "string" and a)
  if a == b or type(a) ~= "table" or values.kind(a) ~= values.kind(b) then
    return a == b
  end
  check_depth(depth)
  for key, item in pairs(a) do
    values.spend(1)
    if not values.equal(item, b[key], (depth or 0) + 1) then
      return false
    end
  end
  return #values.items(a) == #values.items(b)
end

local WORDS = { [true] = "True", [false] = "False", [values.none] = "None" }

---@param value any
---@return string
function values.text(value)
  if type(value) == "string" or value == nil then
    return value or ""
  elseif type(value) == "number" then
    return json.encode(value)
  end
  return WORDS[value] or values.refuse("it prints a %s", values.kind(value))
end

local SHORT_ESCAPES = { ["\\u0008"] = "\\b", ["\\u000c"] = "\\f", ["\\u000d"] = "\\r" }

---As Python's json.dumps writes it.
---@param value any
---@param indent? integer
---@param depth integer
---@return string
function values.json(value, indent, depth)
  local kind = values.kind(value)
  if kind == "function" then
    values.refuse "it prints a function"
  elseif kind ~= "list" and kind ~= "dictionary" then
    values.spend(kind == "string" and LONGEST_ESCAPE * #value // BYTES_PER_STEP or 1)
    return kind == "none" and "null" or json.encode(value):gsub("\\[\\u]0*%x?", SHORT_ESCAPES)
  end
  check_depth(depth)
  local parts, open, close = {}, kind == "list" and "[" or "{", kind == "list" and "]" or "}"
  for position, item in ipairs(values.items(value)) do
    parts[position] = values.json(item, indent, depth + 1)
    if kind == "dictionary" then
      parts[position] = parts[position] .. ": " .. values.json(value[item], indent, depth + 1)
    end
  end
  if not indent or #parts == 0 then
    return open .. values.join(parts, ", ") .. close
  end
  values.spend(math.abs(indent + 0.0) * (depth + 1))
  local outer, inner = "\n" .. (" "):rep(indent * depth), "\n" .. (" "):rep(indent * (depth + 1))
  return open .. inner .. values.join(parts, "," .. inner) .. outer .. close
end

local SPACES = {}
for _, range in ipairs {
  { 9, 13 },
  { 28, 32 },
  { 0x85 },
  { 0xA0 },
  { 0x1680 },
  { 0x2000, 0x200A },
  { 0x2028, 0x2029 },
  { 0x202F },
  { 0x205F },
  { 0x3000 },
} do
  for code = range[1], range[2] or range[1] do
    SPACES[utf8.char(code)] = true
  end
end

---@param text string
---@param at integer
---@param set? table<string, true> of characters; by default, Python's spaces
---@return integer at of the first character that is not in the set
function values.skip_spaces(text, at, set)
  while true do
    local character = text:match("^" .. CHARACTER, at)
    if not (set or SPACES)[character or ""] then
      return at
    end
    at = at + #character
  end
end

---@param text string
---@param left boolean
---@param right boolean
---@param set? table<string, true>
---@return string
function values.strip(text, left, right, set)
  local first, last = left and values.skip_spaces(text, 1, set) or 1, #text
  while right and last >= first do
    local start = last
    while start > first and text:find("^[\x80-\xBF]", start) do
      start = start - 1
    end
    if not (set or SPACES)[text:sub(start, last)] then
      break
    end
    last = start - 1
  end
  return text:sub(first, last)
end

-- Rendering never yields or calls out, so one allowance serves. Making or searching text is paid
-- for before it is done, which bounds memory as well as time.
local allowed, steps_left = 0, 0

---@param steps number
function values.allow(steps)
  allowed, steps_left = steps, steps
end

---@param steps number
function values.spend(steps)
  steps_left = steps_left - steps
  if steps_left < 0 then
    values.refuse("it takes too many steps or makes too much text (the limit is %d steps)", allowed)
  end
end

---Pays for passing once over a value.
---@generic T
---@param value T
---@return T
function values.sized(value)
  if type(value) == "string" then
    values.spend(1 + #value // BYTES_PER_STEP)
  elseif type(value) == "table" then
    values.spend(1 + #value)
  end
  return value
end

---@param parts string[]
---@param separator string
---@return string
function values.join(parts, separator)
  local bytes = 0
  for _, part in ipairs(parts) do
    bytes = bytes + #part + #separator
  end
  values.spend(bytes // BYTES_PER_STEP)
  return table.concat(parts, separator)
end

return values
