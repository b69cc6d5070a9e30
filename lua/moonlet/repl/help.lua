-- help() at the prompt.
local core = require "moonlet.core"
local terminal = require "moonlet.terminal"
local text = require "moonlet.text"
local topics = require "moonlet.topics"

local OVERVIEW = [[
This is Lua 5.4, with the module as ml and its layers as nn. To train a first model:

  data = ml.data.tensors({ { 0, 0 }, { 0, 1 }, { 1, 0 }, { 1, 1 } }, { 0, 1, 1, 0 })
  model = ml.model { input = { 2 }, nn.linear { units = 16 }, nn.tanh(), nn.linear { units = 2 } }
  model:compile { loss = "cross_entropy", optimizer = ml.optim.adam { lr = 0.05 } }
  model:fit(data, { epochs = 50 })

  help(nn.conv2d)    a call and its options; also help(model.fit) or help "fit"
  help(nn)           what a table or an object offers; also ml, ml.data, ml.optim, a model...
  Tab                completes names, methods, options and their values
  Up, Ctrl-R         earlier lines
  Ctrl-C             stops the running call, or drops the line
  Ctrl-D             leaves]]

---@param words string
---@param indent integer
---@return string
local function paragraph(words, indent)
  local margin = (" "):rep(indent)
  local width = math.max(math.min(terminal.width(), 100) - indent - 1, 20)
  return margin .. table.concat(text.wrap(words:gsub("`", ""), width), "\n" .. margin)
end

---@param option moonlet.OptionRow
---@return string
local function facts(option)
  local values = { topics.range(option) }
  for _, choice in ipairs(option.choices or {}) do
    values[#values + 1] = ('"%s"'):format(choice)
  end
  local default = option.default and option.default ~= "nan" and "; default " .. option.default
  local known = table.concat(values, ", ") .. (option.required and "; required" or default or "")
  return known ~= "" and " (" .. known .. ")" or ""
end

---@param topic moonlet.Topic
---@return string
local function signature(topic)
  local kind, name = topic.kind, topic.name
  if not kind then
    return topic.passage and topic.passage.head:find(name, 1, true) and topic.passage.head or name
  elseif not (name:find "^t:" or name:find "^ml%.[^.]*$") then
    return name .. " { ... }"
  end
  local arguments = topics.inputs(kind)
  for _, option in ipairs(kind.options) do
    arguments[#arguments + 1] = option.name .. (option.required and "" or "?")
  end
  return ("%s(%s)"):format(name, table.concat(arguments, ", ", name:find "^t:" and 2 or 1))
end

---@param name string
---@return string
local function describe_call(name)
  local topic = topics.describe(name)
  local lines = { terminal.paint(paragraph(signature(topic), 0), "1") }
  local about = topic.kind and topic.kind.doc or topic.passage and topic.passage.body or ""
  lines[2] = about ~= "" and paragraph(about, 2) or nil
  local widest = 0
  for _, option in ipairs(topic.options) do
    widest = math.max(widest, option.doc and #option.name or 0)
  end
  lines[#lines + 1] = widest > 0 and "" or nil
  for _, option in ipairs(topic.options) do
    if option.doc then
      local meaning = paragraph(option.doc .. facts(option), widest + 4)
      lines[#lines + 1] = "  " .. terminal.paint(option.name, "1") .. meaning:sub(#option.name + 3)
    end
  end
  lines[#lines + 1] = topic.passage and "\nMore is in docs/" .. topic.passage.page .. "." or nil
  return table.concat(lines, "\n")
end

---@param prefix string
---@return string
local function describe_namespace(prefix)
  local names = text.sorted_keys(topics.namespaces[prefix])
  return ('%s\n\nhelp "%s%s" describes one.'):format(terminal.grid(names), prefix, names[1])
end

---@param word string a whole name, or its last part
---@return string
local function describe_word(word)
  local found, known = {}, {}
  for _, prefix in ipairs(text.sorted_keys(topics.namespaces)) do
    if word == prefix:sub(1, -2) then
      return describe_namespace(prefix)
    end
    for key in pairs(topics.namespaces[prefix]) do
      local name = prefix .. key
      known[word:find "[.:]" and name or key] = true
      if key == word or name == word then
        table.insert(found, (prefix == "nn." or prefix == "model:") and 1 or #found + 1, name)
      end
    end
  end
  if #found == 0 then
    core.unknown("help: nothing is called", word, known)
  elseif #found > 1 then
    return describe_call(found[1]) .. "\n\nSee also " .. table.concat(found, ", ", 2) .. "."
  end
  local namespace = topics.namespaces[found[1] .. "."]
  return namespace and describe_namespace(found[1] .. ".") or describe_call(found[1])
end

---@param subject any
---@return string
local function describe(subject)
  if subject == nil then
    return OVERVIEW
  elseif type(subject) == "string" then
    return describe_word(subject)
  elseif core.ml.type(subject) == "layer" and rawget(core.ml.nn, subject:kind()) then
    return describe_call("nn." .. subject:kind())
  end
  local name = topics.prefix_of(subject) or topics.name_of(subject)
  if topics.namespaces[name] then
    return describe_namespace(name --[[@as string]])
  elseif name and type(subject) == "function" then
    return describe_call(name)
  end
  return ("This %s is no part of Moonlet; help() shows what is."):format(type(subject))
end

return {
  ---@param subject? any
  help = function(subject)
    print(describe(subject))
  end,
}
