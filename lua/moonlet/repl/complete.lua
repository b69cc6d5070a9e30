-- What Tab does. It reads variables and fields, but never runs the user's code.
local terminal = require "moonlet.terminal"
local text = require "moonlet.text"
local topics = require "moonlet.topics"

local KEYWORDS = [[and break do else elseif end false for function goto if in local nil not or
  repeat return then true until while]]

---@param value any
---@return table<any, any> members its fields, and those of its class
local function members_of(value)
  local members, seen = {}, {}
  local source = topics.namespaces[topics.prefix_of(value)] or value
  while source ~= nil and not seen[source] and source == source do
    seen[source] = true
    for key, member in next, type(source) == "table" and source or {} do
      members[key] = members[key] == nil and member or members[key]
    end
    local metatable = debug.getmetatable(source)
    source = metatable and rawget(metatable, "__index")
  end
  return members
end

---@param path string such as "ml.optim" or "model:fit"
---@param variables table
---@return any
local function follow(path, variables)
  local value = variables
  for name in path:gmatch "[%w_]+" do
    value = members_of(value)[name]
  end
  return value
end

---@class moonlet.Bracket one that is still open
---@field mark string
---@field before string the code before it

---@param code string
---@return moonlet.Bracket[] brackets from the outermost
---@return integer? quote where a string starts that is still open
local function open_brackets(code)
  local brackets, quote, position = {}, nil, 1
  while position <= #code do
    local mark = code:sub(position, position)
    if quote then
      position = position + (mark == "\\" and 1 or 0)
      quote = mark ~= code:sub(quote, quote) and quote or nil
    elseif mark == '"' or mark == "'" then
      quote = position
    elseif code:find("^%-%-", position) then
      position = code:find("\n", position) or #code
    elseif mark:find "[({[]" then
      brackets[#brackets + 1] = { mark = mark, before = code:sub(1, position - 1) }
    elseif mark:find "[)}%]]" then
      brackets[#brackets] = nil
    end
    position = position + 1
  end
  return brackets, quote
end

---@param code string
---@param pattern string for the reversed code
---@return string ending what it captures, the right way round
local function ending(code, pattern)
  return (code:reverse():match(pattern) or ""):reverse()
end

---The options of the call whose table the innermost bracket opens.
---@param brackets moonlet.Bracket[]
---@param variables table
---@return table<string, moonlet.OptionRow>
local function options_here(brackets, variables)
  local depth, prefix, options = #brackets, "", {}
  if depth == 0 or brackets[depth].mark ~= "{" then
    return options
  elseif depth > 1 and brackets[depth].before:find "=%s*$" then
    prefix, depth = ending(brackets[depth].before, "^%s*=%s*([%w_]*)") .. ".", depth - 1
  end
  if depth > 1 and brackets[depth - 1].mark == "(" and brackets[depth].before:find "[(,]%s*$" then
    depth = depth - 1
  end
  local name = topics.name_of(follow(ending(brackets[depth].before, "^%s*([%w_.:]*)"), variables))
  for _, option in ipairs(name and not name:find "[.:]$" and topics.describe(name).options or {}) do
    if option.name:sub(1, #prefix) == prefix then
      options[option.name:match("[^.]*", #prefix + 1)] = option
    end
  end
  return options
end

---@param option? moonlet.OptionRow
---@return string[]
local function choices_of(option)
  if option and option.name == "loss" then
    return text.sorted_keys(topics.namespaces["ml.loss."])
  end
  return option and option.choices or {}
end

---@param code string
---@param variables table
---@return string word the part of it that is typed
---@return table<any, string> candidates each with what follows it
local function find_candidates(code, variables)
  local brackets, quote = open_brackets(code)
  local options, candidates = options_here(brackets, variables), {}
  if quote then
    local option = options[ending(code:sub(1, quote - 1), "^%s*=%s*([%w_]*)")]
    for _, choice in ipairs(choices_of(option)) do
      candidates[choice] = code:sub(quote, quote)
    end
    return code:sub(quote + 1), candidates
  end
  local word = ending(code, "^[%w_]*")
  local before = code:sub(1, #code - #word)
  local is_member = before:find "[.:]$" and not before:find "%.%.$"
  if before:find "[{,;]%s*$" then
    for name in pairs(options) do
      candidates[name] = name:sub(1, #word) == word and " = " or nil
    end
  end
  if next(candidates) then
    return word, candidates
  end
  local path = ending(before, "^.([%w_.]*)"):gsub("^.*%.%.", "")
  if is_member and not path:find "^[%a_]" then
    return word, candidates
  end
  for name, value in pairs(is_member and members_of(follow(path, variables)) or variables) do
    candidates[name] = (type(value) == "function" or not before:find ":$") and "" or nil
  end
  for keyword in (is_member and "" or KEYWORDS):gmatch "%a+" do
    candidates[keyword] = ""
  end
  return word, candidates
end

---@param code string the input so far, up to the cursor
---@param variables table
---@return string insertion
---@return string? listing
return function(code, variables)
  local word, candidates = find_candidates(code, variables)
  if ("\n" .. code):find "\n[ \t]*$" then -- pasted code is often indented with tabs
    return "  "
  end
  local matches = {}
  for name in pairs(candidates) do
    local hidden = type(name) ~= "string" or name:find "[^%w_]" or word == "" and name:find "^_"
    matches[#matches + 1] = not hidden and name:sub(1, #word) == word and name or nil
  end
  table.sort(matches)
  if #matches <= 1 then
    return matches[1] and matches[1]:sub(#word + 1) .. candidates[matches[1]] or ""
  end
  local shared = matches[1]
  while matches[#matches]:sub(1, #shared) ~= shared do
    shared = shared:sub(1, -2)
  end
  return shared:sub(#word + 1), shared == word and terminal.grid(matches) or nil
end
