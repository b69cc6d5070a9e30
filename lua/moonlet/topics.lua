-- Every public call with its description and options, for help, completion and type definitions.
local core = require "moonlet.core"
local manual = require "moonlet.manual"
local ml = require "moonlet"

---@class moonlet.OptionRow a row of an option table; one from the manual has only a name and a doc
---@field name string
---@field doc? string
---@field type? string
---@field required? boolean
---@field default? string
---@field min? number
---@field max? number
---@field choices? string[]

---@class moonlet.Topic
---@field name string such as "nn.conv2d", "ml.optim.adam" or "model:fit"
---@field kind? table from core.kinds
---@field passage? moonlet.Passage
---@field options moonlet.OptionRow[]

local topics = {}

---Prefix, as the manual writes it, to the table that holds those calls.
---@type table<string, table>
topics.namespaces = { ["ml."] = ml }
for name, value in pairs(ml) do
  if type(value) == "table" then
    topics.namespaces[name == "nn" and "nn." or "ml." .. name .. "."] = value
  end
end

-- What the manual calls an object of each type.
local RECEIVERS = {
  ["data set"] = "data:",
  ["language model"] = "lm:",
  layer = "layer:",
  loss = "loss:",
  model = "model:",
  optimizer = "optimizer:",
  schedule = "schedule:",
  tensor = "t:",
}
for type_name, methods in pairs(core.methods()) do
  if RECEIVERS[type_name] then
    topics.namespaces[RECEIVERS[type_name]] = methods
  end
end
topics.namespaces["lm:"] = require("moonlet.lm.init").methods

local kinds = {}
for _, group in ipairs {
  { "functions", "ml.", "t:", "nn." },
  { "layers", "nn." },
  { "losses", "ml.loss." },
  { "optimizers", "ml.optim." },
  { "schedules", "ml.schedule." },
} do
  for _, kind in ipairs(core.kinds(group[1])) do
    for position = 2, #group do
      kinds[group[position] .. kind.name] = kind
    end
  end
end

---@type table<any, string>
local names = {}
for prefix, namespace in pairs(topics.namespaces) do
  for key, value in pairs(namespace) do
    if type(value) == "function" then
      names[value] = prefix .. key
    end
  end
end

---@param value any
---@return string? name if it is a public function or a table of them
function topics.name_of(value)
  for prefix, namespace in pairs(topics.namespaces) do
    if rawequal(namespace, value) then
      return prefix
    end
  end
  return names[value]
end

---@param object any
---@return string? prefix of its methods
function topics.prefix_of(object)
  local metatable = debug.getmetatable(object)
  return RECEIVERS[metatable and rawget(metatable, "__name")]
end

---@param name string
---@return moonlet.OptionRow[]
local function options_of(name)
  local kind = kinds[name]
  local lists
  if kind then
    lists = { kind.options, name:find "^nn%." and core.option_table "layer" or nil }
  else
    local has_table, rows = pcall(core.option_table, name:match "[%w_]+$")
    lists = { has_table and rows or {}, manual.options(name) }
  end
  local options, seen = {}, {}
  for _, list in ipairs(lists) do
    for _, option in ipairs(list) do
      options[#options + 1] = not seen[option.name] and option or nil
      seen[option.name] = true
    end
  end
  return options
end

---@param name string
---@return moonlet.Topic
function topics.describe(name)
  local kind = kinds[name]
  local passage = not kind and manual.passage(name) or nil
  return { name = name, kind = kind, passage = passage, options = options_of(name) }
end

---@param number number
---@return string
local function plain(number)
  return tostring(math.abs(number) < 2 ^ 31 and math.tointeger(number) or ("%g"):format(number))
end

---@param option moonlet.OptionRow
---@return string? values such as "integer, 1 or more"; nil for a choice
function topics.range(option)
  if option.type == "choice" or not option.type then
    return nil
  elseif option.max and option.max < 2 ^ 24 then
    return ("%s, %s to %s"):format(option.type, plain(option.min), plain(option.max))
  elseif option.min and option.min > -2 ^ 24 then
    return ("%s, %s or more"):format(option.type, plain(option.min))
  end
  return option.type
end

---@param kind table a function from the catalogue
---@return string[] its inputs' names; those that may be left out end in "?"
function topics.inputs(kind)
  if kind.max_inputs > 16 then
    return { "list" }
  end
  local inputs = {}
  for position = 1, kind.max_inputs do
    inputs[position] = (kind.max_inputs == 1 and "x" or "x" .. position)
      .. (position > kind.min_inputs and "?" or "")
  end
  return inputs
end

return topics
