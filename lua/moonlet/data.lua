-- The parts of ml.data that are easier in Lua.
local check = require "moonlet.check"
local core = require "moonlet.core"

local M = {}

local CSV = {
  label = { "string|integer" },
  categorical = { "string|table", default = {} },
  ignore = { "string|table", default = {} },
}

local SPLIT = { shuffle = { "boolean", default = true }, seed = { "integer" } }

---@param given string|(string|integer)[]
---@return string[]
local function column_names(given)
  local names = {}
  for position, name in ipairs(type(given) == "table" and given or { given }) do
    names[position] = math.type(name) == "integer" and tostring(name) or name
  end
  return names
end

---@param path string
---@param given? table
---@return any data
function M.csv(path, given)
  local options, settings = check.options("data.csv", CSV, given, "csv")
  settings.label = options.label and tostring(options.label)
  return core.csv(path, settings, column_names(options.categorical), column_names(options.ignore))
end

---@param sizes any[] shares below 1, or counts
---@param total integer
---@return integer[] ends of the parts, the last of which takes what is left
local function part_ends(sizes, total)
  local ends, reached = {}, 0
  for position, size in ipairs(sizes) do
    if type(size) ~= "number" or not (size > 0 and size < 1 or size >= 1 and size % 1 == 0) then
      check.fail("split: expected a share between 0 and 1, or a count; got %s", size)
    end
    reached = reached + (size < 1 and size * total or size)
    ends[position] = math.floor(reached + 0.5)
  end
  if reached > total * (1 + 1e-9) then
    check.fail("split: the parts add up to more than the %d samples", total)
  elseif reached < total * (1 - 1e-9) or #ends == 1 then
    ends[#ends + 1] = total
  end
  return ends
end

---@param data any
---@param ... number|table the size of each part, and perhaps options
---@return any ...
function M.split(data, ...)
  check.type(data, "data set", "split")
  local sizes, parts = { ... }, {}
  local given = type(sizes[#sizes]) == "table" and table.remove(sizes) or nil
  local options = check.options("split", SPLIT, given)
  if #sizes == 0 then
    check.fail "split: give the size of the first part, as in data:split(0.8)"
  end
  local ends = part_ends(sizes, #data)
  data = options.shuffle and data:shuffle(options.seed) or data
  for position, last in ipairs(ends) do
    local first = ends[position - 1] or 0
    if first == last then
      check.fail("split: part %d would have none of the %d samples", position, #data)
    end
    parts[position] = core.slice_data(data, first, last - first)
  end
  return table.unpack(parts)
end

---@param owner any a data set or a model
---@return table
function M.schema(owner)
  return (core.decode_json(core.schema_json(owner)))
end

---@param owner any a data set or a model
---@return string[]
function M.classes(owner)
  return M.schema(owner).classes or {}
end

return M
