-- Values as the prompt shows them.
local ml = require "moonlet"
local terminal = require "moonlet.terminal"
local text = require "moonlet.text"

local MOST_ENTRIES, DEEPEST, SMALL_TENSOR = 100, 4, 8

---@param value any
---@return boolean
local function is_bare_table(value)
  local metatable = type(value) == "table" and debug.getmetatable(value)
  return type(value) == "table" and not (metatable and rawget(metatable, "__tostring"))
end

---@param value any no bare table
---@return string
local function brief(value)
  if type(value) == "string" then
    return (("%q"):format(value):gsub("\\\n", "\\n"))
  elseif type(value) == "function" then
    return "function"
  elseif ml.type(value) == "tensor" and pcall(value.shape, value) then
    local small = value:rank() <= 1 and (value:rank() == 0 or #value <= SMALL_TENSOR)
    if not small then
      return ("tensor %s %s"):format(value:dtype(), text.shape(value:shape()))
    end
    return (tostring(value):gsub("%s*\n%s*", " "))
  end
  return tostring(value)
end

---@param value table
---@return any[] keys positions first, then the rest in order
---@return integer positions
local function ordered_keys(value)
  local keys, others = {}, {}
  while rawget(value, #keys + 1) ~= nil do
    keys[#keys + 1] = #keys + 1
  end
  local positions = #keys
  for key in next, value do
    if math.type(key) ~= "integer" or key < 1 or key > positions then
      others[#others + 1] = key
    end
  end
  table.sort(others, function(a, b)
    if type(a) == "number" and type(b) == "number" then
      return a < b
    end
    return type(a) .. tostring(a) < type(b) .. tostring(b)
  end)
  return table.move(others, 1, #others, positions + 1, keys), positions
end

---@param entries string[]
---@param indent string
---@param packed boolean whether entries may share lines
---@return string
local function lay_out(entries, indent, packed)
  local room, line = terminal.width() - #indent - 4, table.concat(entries, ", ")
  if #line <= room - #indent * 4 and not line:find "\n" then
    return #entries == 0 and "{}" or "{ " .. line .. " }"
  end
  local lines = {}
  for _, entry in ipairs(entries) do
    if packed and #lines > 0 and #lines[#lines] + #entry < room and not line:find "\n" then
      lines[#lines] = lines[#lines] .. " " .. entry .. ","
    else
      lines[#lines + 1] = indent .. "  " .. entry .. ","
    end
  end
  return "{\n" .. table.concat(lines, "\n") .. "\n" .. indent .. "}"
end

---@param value any
---@param depth integer
---@param open table<table, boolean> the tables that hold it
---@return string
local function nested(value, depth, open)
  local indent = ("  "):rep(depth)
  if not is_bare_table(value) then
    return (brief(value):gsub("\n", "\n  " .. indent))
  elseif open[value] or depth >= DEEPEST then
    return "{...}"
  end
  open[value] = true
  local entries, keys, positions = {}, ordered_keys(value)
  for position = 1, math.min(#keys, MOST_ENTRIES) do
    local key = keys[position]
    local name = type(key) == "string" and key:find "^[%a_][%w_]*$" and key
    local label = position <= positions and "" or (name or ("[%s]"):format(brief(key))) .. " = "
    entries[position] = label .. nested(rawget(value, key), depth + 1, open)
  end
  if #keys > MOST_ENTRIES then
    entries[#entries + 1] = ("... %s more"):format(text.count(#keys - MOST_ENTRIES))
  end
  open[value] = nil
  return lay_out(entries, indent, positions == #keys)
end

---@param value any
---@return string
local function show(value)
  if ml.type(value) == "model" and pcall(value.inputs, value) then
    return tostring(value:summary())
  elseif type(value) == "function" or is_bare_table(value) then
    local name = require("moonlet.topics").name_of(value)
    if name then
      return ('%s; help "%s" describes it'):format(type(value), name:gsub("[.:]$", ""))
    end
  end
  return is_bare_table(value) and nested(value, 0, {}) or tostring(value)
end

---@param value any
---@return string
return function(value)
  local is_report = type(value) == "table" and not is_bare_table(value) -- pictures have colours
  return is_report and tostring(value) or text.plain(show(value), "\n\t")
end
