-- Prints library/moonlet.lua, the definitions for the Lua language server. `make docs` runs it.
local text = require "moonlet.text"
local topics = require "moonlet.topics"

local CLASSES = {
  ["data:"] = "Data",
  ["layer:"] = "Layer",
  ["lm:"] = "LanguageModel",
  ["loss:"] = "Loss",
  ["model:"] = "Model",
  ["optimizer:"] = "Optimizer",
  ["schedule:"] = "Schedule",
  ["t:"] = "Tensor",
}

local HEADERS = {
  Layer = { "@overload fun(...: any): moonlet.Tensor" },
  LanguageModel = { "@field [string] any" },
  Model = { "@overload fun(...: any): moonlet.Tensor" },
  Tensor = { "@field [integer] any", "@operator unm: moonlet.Tensor", "@operator len: integer" },
}
for operator in ("add sub mul div pow mod idiv"):gmatch "%a+" do
  table.insert(HEADERS.Tensor, ("@operator %s(any): moonlet.Tensor"):format(operator))
end

local TYPES = {
  integers = "integer|table",
  path = "string",
  position = "integer",
  positions = "integer|integer[]",
  size = "integer|string",
}

-- What calls give: by prefix, or by name where they are not from the catalogue.
local RESULTS = {
  Data = "ml.data. data:augment data:normalize data:shuffle data:split",
  LanguageModel = "ml.lm.load",
  Layer = "nn.",
  Loss = "ml.loss.",
  Model = "ml.load ml.model ml.nntrainer.load model:clone model:compile model:freeze "
    .. "model:unfreeze",
  Optimizer = "ml.optim. model:optimizer",
  Schedule = "ml.schedule.",
  Tensor = "ml.arange ml.frombytes ml.full ml.input ml.ones ml.quantized ml.rand ml.randint "
    .. "ml.randn ml.tensor ml.zeros model:predict t:clone t:fill t:to",
}
local result_of = { ["nn.define"] = "function", ["nn.time_distributed"] = "function" }
for class, names in pairs(RESULTS) do
  for name in names:gmatch "%S+" do
    result_of[name] = "moonlet." .. class
  end
end

---@param option moonlet.OptionRow
---@return string
local function type_of(option)
  if option.name == "lr" then
    return "number|moonlet.Schedule|function"
  end
  local types = { option.type ~= "choice" and (TYPES[option.type] or option.type or "any") or nil }
  for _, choice in ipairs(option.choices or {}) do
    types[#types + 1] = ('"%s"'):format(choice)
  end
  return table.concat(types, "|")
end

---@param class string
---@param options moonlet.OptionRow[]
---@param parent? string
local function print_options(class, options, parent)
  local seen = {}
  print(("\n---@class %s%s"):format(class, parent and ": " .. parent or ""))
  for _, option in ipairs(options) do
    local name, nested = option.name:match "^([^.]*)(%.?)"
    if not seen[name] then
      local mark = option.required and nested == "" and "" or "?"
      local default = option.default and option.default ~= "nan" and " Default: " .. option.default
      local doc = nested == "" and (option.doc or "") .. (default or "") or ""
      local line = ("---@field %s%s %s"):format(
        name,
        mark,
        nested == "" and type_of(option) or "table"
      )
      print(doc ~= "" and line .. " # " .. doc or line)
    end
    seen[name] = true
  end
end

local common = require("moonlet.core").option_table "layer"

---@param topic moonlet.Topic
---@return string? class of its options
local function declare_options(topic)
  local class = "moonlet.options." .. topic.name:gsub("^ml%.", ""):gsub(":", ".")
  if topic.name:find "^nn%." and topic.kind then
    if #topic.kind.options == 0 then
      return "moonlet.options.layer"
    end
    print_options(class, topic.kind.options, "moonlet.options.layer")
  elseif #topic.options > 0 then
    print_options(class, topic.options)
  else
    return nil
  end
  return class
end

---Every parameter may be left out, since the manual's brackets are for people.
---@param topic moonlet.Topic
---@return string[][] parameters each a name and a type
local function parameters_of(topic)
  local parameters = {}
  if topic.kind and (topic.name:find "^t:" or topic.name:find "^ml%.[^.]*$") then
    for position, input in ipairs(topics.inputs(topic.kind)) do
      parameters[position] = { input:match "%w+", "any" }
    end
    for _, option in ipairs(topic.options) do
      parameters[#parameters + 1] = { option.name, "any", option.doc }
    end
    return { table.unpack(parameters, topic.name:find "^t:" and 2 or 1) }
  end
  local class, passage = declare_options(topic), topic.passage
  local call = "`" .. topic.name:gsub("%p", "%%%0") .. "([( ][^`]*)`"
  local written = passage and (passage.head .. passage.body):match(call)
    or topic.kind and "{}"
    or ""
  for word in written:gsub("%b{}", "options"):gsub('%b""', "text"):gmatch "[%a_][%w_]*" do
    parameters[#parameters + 1] = {
      word,
      word == "options" and class and class .. (topic.kind and "|number|string" or "") or "any",
    }
  end
  return parameters
end

---@param prefix string
---@param key string
local function print_call(prefix, key)
  local topic, names, seen = topics.describe(prefix .. key), {}, {}
  local parameters = parameters_of(topic)
  local doc = topic.kind and topic.kind.doc or topic.passage and topic.passage.body or ""
  print(doc ~= "" and "\n---" .. doc or "")
  for _, parameter in ipairs(parameters) do
    local name, type_name, meaning = table.unpack(parameter)
    if not seen[name] and load("local " .. name) then
      print(("---@param %s? %s%s"):format(name, type_name, meaning and " # " .. meaning or ""))
      names[#names + 1], seen[name] = name, true
    end
  end
  names[#names + 1] = "..."
  local result = result_of[topic.name] or result_of[prefix] or topic.kind and "moonlet.Tensor"
  print(("---@return %s\n---@return any ..."):format(result or "any"))
  local owner = CLASSES[prefix] and CLASSES[prefix] .. ":" or prefix:gsub("^nn", "ml.nn")
  print(("function %s%s(%s) end"):format(owner, key, table.concat(names, ", ")))
end

print [[
---@meta moonlet
-- Definitions for the Lua language server, which `make docs` generates. Add this folder to the
-- setting workspace.library.

---@class moonlet
local ml = {}]]
print_options("moonlet.options.layer", common)
for _, prefix in ipairs(text.sorted_keys(topics.namespaces)) do
  local class, namespace = CLASSES[prefix], topics.namespaces[prefix]
  if class then
    print("\n---@class moonlet." .. class)
    for _, line in ipairs(HEADERS[class] or {}) do
      print("---" .. line)
    end
    print(("local %s = {}"):format(class))
  elseif prefix:find "%.$" and prefix ~= "ml." then
    print(("\nml.%s = {}"):format(prefix:match "(%w+)%.$"))
  end
  for _, key in ipairs((class or prefix:find "%.$") and text.sorted_keys(namespace) or {}) do
    if type(namespace[key]) == "function" and load("local " .. key) then
      print_call(prefix, key)
    end
  end
end
print "\nreturn ml"
