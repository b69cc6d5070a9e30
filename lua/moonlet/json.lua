-- JSON files and text.
local check = require "moonlet.check"
local core = require "moonlet.core"

local json = {}

local LARGEST_MIB = 64

---Gives the value, in which null is nil; or nil and what is wrong.
---@param text string
---@return any, string?
function json.decode(text)
  return core.decode_json(text)
end

---@param path string
---@return boolean
function json.exists(path)
  return core.same_file(path, path)
end

---@param path string of a file that holds an object or a list
---@return table
function json.read(path)
  local file <close>, problem = io.open(path, "rb")
  if file and file:read(0) and (file:seek "end" or 0) > LARGEST_MIB * 2 ^ 20 then
    check.fail("%s: it takes more than the limit of %d MiB", path, LARGEST_MIB)
  end
  local text = file and file:seek "set" and file:read "a"
  if not text then
    check.fail("%s", problem or path .. ": it cannot be read")
  end
  local value, flaw = json.decode(text)
  if type(value) ~= "table" then
    check.fail("%s: %s", path, flaw or "it does not hold a JSON object")
  end
  return value
end

local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\t"] = "\\t" }

---@param character string
---@return string
local function escape(character)
  return ESCAPES[character] or ("\\u%04x"):format(character:byte())
end

---@param number number
---@return string
local function encode_number(number)
  if number - number ~= 0 then
    return "null"
  end
  local short = tostring(number)
  return tonumber(short) == number and short or ("%.17g"):format(number)
end

---@param value any
---@return string
local function encode(value)
  if type(value) == "string" then
    return '"' .. value:gsub('[%z\1-\31"\\]', escape) .. '"'
  elseif type(value) == "number" then
    return encode_number(value)
  elseif type(value) ~= "table" then
    return value == nil and "null" or tostring(value)
  end
  local parts = {}
  for key, item in pairs(value) do
    parts[#parts + 1] = type(key) == "string" and encode(key) .. ":" .. encode(item) or nil
  end
  if #parts > 0 then
    table.sort(parts)
    return "{" .. table.concat(parts, ",") .. "}"
  end
  for position, item in ipairs(value) do
    parts[position] = encode(item)
  end
  return "[" .. table.concat(parts, ",") .. "]"
end

---On one line, with keys in order. A table without string keys is a list; NaN and inf are null.
---@type fun(value: any): string
json.encode = core.in_c_locale(encode)

return json
