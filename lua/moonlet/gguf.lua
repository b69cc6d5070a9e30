-- GGUF metadata as Lua values. The runtime moves each as a u8 tensor: its type, then its bytes.
local check = require "moonlet.check"
local core = require "moonlet.core"

local ml = core.ml
local M = {}

-- In the order of their numbers in a file, which start at 0.
local NAMES =
  { "u8", "i8", "u16", "i16", "u32", "i32", "f32", "bool", "string", "array", "u64", "i64", "f64" }
local FORMATS = { "I1", "i1", "I2", "i2", "I4", "i4", "f", "I1", "s8", "I4I8", "I8", "i8", "d" }
local NUMBER_OF, FORMAT_OF = {}, {}
for position, name in ipairs(NAMES) do
  NUMBER_OF[name], FORMAT_OF[name] = position - 1, "<" .. FORMATS[position]
end

local LARGEST_DECODED_AT_ONCE = 4096

-- The type of the items of each list that was read.
local item_types = setmetatable({}, { __mode = "k" })

---@param bytes string
---@param at integer
---@param kind string
---@return any value
---@return integer after
local function decode(bytes, at, kind)
  if kind ~= "array" then
    local value, after = string.unpack(FORMAT_OF[kind], bytes, at)
    if kind == "bool" then
      return value ~= 0, after
    end
    return value, after
  end
  local number, count, after = string.unpack(FORMAT_OF.array, bytes, at)
  local list = {}
  item_types[list] = NAMES[number + 1]
  for position = 1, count do
    list[position], after = decode(bytes, after, NAMES[number + 1])
  end
  return list, after
end

--- A large value, such as a vocabulary, is decoded when it is first used.
---@param encoded table<string, moonlet.Value>
---@return table<string, any>
function M.decode_metadata(encoded)
  local about = { types = {}, waiting = encoded }

  function about.__index(metadata, key)
    if encoded[key] then
      local bytes = encoded[key]:tobytes()
      about.types[key] = NAMES[string.unpack("<I4", bytes) + 1]
      metadata[key] = decode(bytes, 5, about.types[key])
    end
    return rawget(metadata, key)
  end

  function about.__newindex(metadata, key, value)
    encoded[key] = nil
    rawset(metadata, key, value)
  end

  function about.__pairs(metadata)
    for key in pairs(encoded) do
      about.__index(metadata, key)
    end
    return next, metadata, nil
  end

  local metadata = setmetatable({}, about)
  for key, tensor in pairs(encoded) do
    if tensor:nbytes() <= LARGEST_DECODED_AT_ONCE then
      about.__index(metadata, key)
    end
  end
  return metadata
end

---@param value any
---@return string
local function usual_type(value)
  if math.type(value) == "integer" then
    if value < 0 then
      return value >= -2 ^ 31 and "i32" or "i64"
    end
    return value < 2 ^ 32 and "u32" or "u64"
  end
  local kinds = { number = "f32", boolean = "bool", string = "string", table = "array" }
  return kinds[type(value)] or error("a " .. ml.type(value) .. " cannot be stored", 0)
end

---@param list any[]
---@return string
local function usual_item_type(list)
  if type(list[1] or 0) ~= "number" then
    return usual_type(list[1])
  end
  for _, item in ipairs(list) do
    if math.type(item) ~= "integer" then
      return usual_type(item)
    end
  end
  return "i32"
end

---@param value any
---@param kind string
---@param item_kind? string of a list
---@return string
local function encode(value, kind, item_kind)
  local wanted = ({ array = "table", bool = "boolean", string = "string" })[kind] or "number"
  if type(value) ~= wanted then
    error(("a %s cannot be stored as %s"):format(ml.type(value), kind), 0)
  elseif kind == "bool" then
    value = value and 1 or 0
  elseif kind == "array" then
    if #value == 0 and next(value) then
      error("a table must be a list, or have a 'type' and a 'value'", 0)
    end
    item_kind = item_kind or item_types[value] or usual_item_type(value)
    local parts = { string.pack(FORMAT_OF.array, NUMBER_OF[item_kind], #value) }
    for position = 1, #value do
      parts[position + 1] = encode(value[position], item_kind)
    end
    return table.concat(parts)
  end
  local fits, bytes = pcall(string.pack, FORMAT_OF[kind], value)
  return fits and bytes or error(("%s does not fit %s"):format(value, kind), 0)
end

---@param value any
---@param kind_as_read? string
---@return moonlet.Value
local function encode_field(value, kind_as_read)
  local stated
  if type(value) == "table" and value.type then
    stated, value = value.type, value.value
    if not NUMBER_OF[stated] then
      error(("no type '%s'; the types are %s"):format(stated, table.concat(NAMES, ", ")), 0)
    end
  end
  local kind = type(value) == "table" and "array" or stated or kind_as_read or usual_type(value)
  return ml.frombytes(string.pack("<I4", NUMBER_OF[kind]) .. encode(value, kind, stated), "u8")
end

---@param metadata table<string, any>
---@return table<string, moonlet.Value>
local function encode_metadata(metadata)
  local about, encoded = getmetatable(metadata) or {}, {}
  for key, tensor in pairs(about.waiting or {}) do
    encoded[key] = tensor
  end
  for key, value in next, metadata do
    local good, result = pcall(encode_field, value, about.types and about.types[key])
    encoded[key] = good and result or check.fail("write: metadata '%s': %s", key, result)
  end
  return encoded
end

local DEFERRED = {
  dtype = { "string", required = true },
  shape = { "table", required = true },
  make = { "function", required = true },
}

---@param name any
---@param given any
---@return { name: string, dtype: string, shape: integer[], make: function }
local function header_of(name, given)
  check.type(name, "string", "write: a tensor's name")
  local what = ("write: '%s'"):format(name)
  if type(given) == "table" and given[1] == nil then
    local header = check.options(what, DEFERRED, given)
    return { name = name, dtype = header.dtype, shape = header.shape, make = header.make }
  end
  local tensor = ml.type(given) == "tensor" and given or ml.tensor(given)
  local function make()
    return tensor
  end
  return { name = name, dtype = tensor:dtype(), shape = tensor:shape(), make = make }
end

---@param path string
---@param tensors table<string, any>
---@param metadata? table<string, any>
function M.write_with_metadata(path, tensors, metadata)
  check.type(tensors, "table", "write: tensors")
  check.type(metadata or {}, "table", "write: metadata")
  local headers = {}
  for name, given in pairs(tensors) do
    headers[#headers + 1] = header_of(name, given)
  end
  core.in_c_locale(table.sort)(headers, function(a, b)
    return a.name < b.name
  end)
  core.write_gguf(path, headers, encode_metadata(metadata or {}))
end

return M
