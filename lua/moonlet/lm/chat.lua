-- Conversations as token ids, and which of those the assistant says.
local check = require "moonlet.check"
local template = require "moonlet.lm.template"

local chat = {}

---@class moonlet.Message
---@field role string
---@field content string

---@alias moonlet.Template string|fun(messages: moonlet.Message[], generate: boolean): string

---@class moonlet.ChatOptions
---@field template? moonlet.Template in place of the tokenizer's own
---@field generate? boolean end with the start of the assistant's turn
---@field mask? boolean false skips the search for the assistant's turns
---@field variables? table<string, any> more for the template, such as `enable_thinking`

local OPTIONS = {
  template = { "string|function" },
  generate = { "boolean", default = false },
  mask = { "boolean", default = true },
  variables = { "table" },
}
local ROLES = check.set_of { "system", "user", "assistant", "tool", "developer", "ipython" }
local DEEPEST = 32
-- An excerpt serves so many messages, and has a few more after them so that none is the last.
local EXCERPT, AFTERWARDS = 8, 4
-- Takes the place of a message's content, to show where the template puts that.
local STAND_IN = "\u{FDD0}content\u{FDD1}"

---@param format string
---@param ... any
---@return any, any
local function reject(format, ...)
  error(format:format(...), 0)
end

---@param tokenizer moonlet.Tokenizer
---@param value any
---@param position integer of the message
---@param depth integer
---@return any copy in which no string spells a special token
local function escaped(tokenizer, value, position, depth)
  if type(value) == "string" then
    local valid, byte = utf8.len(value)
    if not valid then
      reject("message %d is not valid UTF-8, at byte %d of a string", position, byte)
    end
    return tokenizer:escape(value)
  elseif type(value) ~= "table" then
    return value
  elseif depth == DEEPEST then
    reject("message %d is nested more than %d deep", position, DEEPEST)
  end
  local copy = {}
  for key, item in pairs(value) do
    copy[escaped(tokenizer, key, position, depth)] = escaped(tokenizer, item, position, depth + 1)
  end
  return copy
end

---@param message any
---@param position integer
local function check_message(message, position)
  if type(message) ~= "table" then
    reject("message %d is a %s, not a table with a role and a content", position, type(message))
  elseif not ROLES[message.role or false] then
    local role = message.role == nil and "no role" or ("the role '%s'"):format(message.role)
    reject("message %d has %s; use system, user, assistant or tool", position, role)
  elseif message.content == nil and not message.tool_calls then
    reject("message %d has no content", position)
  elseif message.content ~= nil and type(message.content) ~= "string" then
    reject("message %d has a %s as its content, not a string", position, type(message.content))
  end
end

---@param tokenizer moonlet.Tokenizer
---@param messages any
---@return moonlet.Message[]
local function prepare(tokenizer, messages)
  if type(messages) ~= "table" or messages[1] == nil then
    reject "expected a list of messages, each with a role and a content"
  end
  local prepared = {}
  for position = 1, check.last_position(messages) do
    check_message(messages[position], position)
    prepared[position] = escaped(tokenizer, messages[position], position, 0)
  end
  return prepared
end

local compiled = setmetatable({}, { __mode = "v" })

---@param tokenizer moonlet.Tokenizer
---@param options moonlet.ChatOptions
---@return fun(messages: moonlet.Message[], generate: boolean): string
local function renderer(tokenizer, options)
  ---@type any
  local source = options.template or tokenizer.template
  if type(source) == "function" then
    return function(messages, generate)
      local text = source(messages, generate)
      if type(text) ~= "string" then
        reject("the template function must return a string, not %s", type(text))
      end
      return text
    end
  elseif not source then
    reject("%s has no chat template; pass its text or a Lua function as 'template'", tokenizer.path)
  elseif not source:find "{[{%%]" then
    reject "'template' must be the text of a Jinja template or a Lua function, not a name or a path"
  end
  local render = compiled[source] or template.compile(source)
  compiled[source] = render
  ---@type table<string, any>
  local variables = { tools = template.none, documents = template.none }
  for name, field in pairs { bos = "bos", eos = "eos", unk = "unknown", pad = "padding" } do
    variables[name .. "_token"] = tokenizer[field] and tokenizer:spelling(tokenizer[field])
  end
  check.merge(variables, options.variables)
  return function(messages, generate)
    variables.messages, variables.add_generation_prompt = messages, generate
    return render(variables)
  end
end

---The length of the longest start that two strings share.
---@param a string
---@param b string
---@return integer
local function shared_bytes(a, b)
  local low, high = 0, math.min(#a, #b)
  while low < high do
    local middle = (low + high + 1) // 2
    if a:sub(low + 1, middle) == b:sub(low + 1, middle) then
      low = middle
    else
      high = middle - 1
    end
  end
  return low
end

---How many ids at the start of both lists are the same.
---@param a integer[]
---@param b integer[]
---@return integer
function chat.shared_ids(a, b)
  local count = 0
  while a[count + 1] and a[count + 1] == b[count + 1] do
    count = count + 1
  end
  return count
end

---@class moonlet.Conversation
---@field tokenizer moonlet.Tokenizer
---@field render fun(messages: moonlet.Message[], generate: boolean): string
---@field messages moonlet.Message[]
---@field generate boolean
---@field text string
---@field ids integer[]
---@field skipped? integer of an excerpt: the messages that it leaves out after the first few
---@field turns table<integer, integer[]> the first and last token of those found so far
local Conversation = {}
Conversation.__index = Conversation

---@param from { tokenizer: moonlet.Tokenizer, render: function, generate: boolean }
---@param messages moonlet.Message[]
---@return moonlet.Conversation
local function new_conversation(from, messages)
  local self = setmetatable({ messages = messages, turns = {} }, Conversation)
  self.tokenizer, self.render, self.generate = from.tokenizer, from.render, from.generate
  self.text = self.render(messages, self.generate)
  self.ids = self:encode(self.text)
  return self
end

---@param text string
---@return integer[] ids with at most one BOS at their start
function Conversation:encode(text)
  local ids, bos = self.tokenizer:encode_escaped(text), self.tokenizer.bos
  local first = 1
  while bos and ids[first] == bos and ids[first + 1] == bos do
    first = first + 1
  end
  return first == 1 and ids or table.move(ids, first, #ids, 1, {})
end

---@param bytes integer
---@return integer count of the tokens that lie wholly within so many bytes of the text
function Conversation:tokens_within(bytes)
  while self.text:find("^[\x80-\xBF]", bytes + 1) do
    bytes = bytes - 1
  end
  return chat.shared_ids(self.ids, self:encode(self.text:sub(1, bytes)))
end

---@param count integer
---@param generate boolean
---@return integer shared bytes that the text of the first few messages has in common with the whole
---@return boolean all whether those are all of its bytes
function Conversation:compare_start(count, generate)
  local text = self.render(table.move(self.messages, 1, count, 1, {}), generate)
  local shared = shared_bytes(self.text, text)
  return shared, shared == #text
end

---@param position integer
---@return integer? bytes before that message's content, if the text has it
function Conversation:find_content(position)
  local messages = table.move(self.messages, 1, #self.messages, 1, {})
  if not messages[position] then
    return nil
  end
  local stand_in = check.merge({}, messages[position])
  messages[position], stand_in.content = stand_in, STAND_IN
  local text = self.render(messages, self.generate)
  return text ~= self.text and shared_bytes(self.text, text) or nil
end

---Mostly the text of the first few messages starts the whole text. Some templates write a turn
---differently once others follow it; then the turn is found by what changes with the contents.
---@param position integer of a message of the assistant
---@return integer first token
---@return integer last token
function Conversation:find_turn(position)
  local start, found = 0, false
  if position > 1 then
    start, found = self:compare_start(position - 1, true)
  end
  start = found and start or self:find_content(position) or math.maxinteger
  local stop, whole = self:compare_start(position, false)
  local limit = whole and stop or self:find_content(position + 1) or #self.text
  if start <= limit then
    local first, last = self:tokens_within(start) + 1, self:tokens_within(limit)
    -- The content's own special tokens are text, so the first that ends a turn is the template's.
    for token = first, last do
      if self.tokenizer.stop_ids[self.ids[token]] then
        return first, token
      end
    end
    if start < stop or whole then
      return first, self:tokens_within(stop)
    end
  end
  return reject("message %d cannot be found in what the chat template writes", position)
end

---@param position integer
---@return integer first token
---@return integer last token
function Conversation:turn(position)
  local turn = self.turns[position] or { self:find_turn(position) }
  self.turns[position] = turn
  return turn[1], turn[2]
end

---Templates treat the first messages specially, and some want the roles to alternate.
---@param from integer
---@param to integer
---@return moonlet.Conversation
function Conversation:excerpt(from, to)
  local skipped = math.max(0, from - 4) // 2 * 2
  local kept = table.move(self.messages, 1, 2, 1, {})
  table.move(self.messages, 3 + skipped, math.min(to + AFTERWARDS, #self.messages), 3, kept)
  local excerpt = new_conversation(self, kept)
  excerpt.skipped = skipped
  return excerpt
end

---Finding a turn costs as much as all the text before it, so long conversations are searched in
---excerpts. One is believed only if it has the same ids from the turn before through to this one.
---@param previous integer the position of the turn before, which has been found
---@param position integer
---@param excerpts table<integer, moonlet.Conversation>
function Conversation:find_in_excerpt(previous, position, excerpts)
  local part = (position - 1) // EXCERPT
  excerpts[part] = excerpts[part] or self:excerpt(previous, (part + 1) * EXCERPT)
  excerpts[part - 1] = nil
  local excerpt = excerpts[part]
  local anchor = excerpt:turn(previous - excerpt.skipped)
  local first, last = excerpt:turn(position - excerpt.skipped)
  local shift = self:turn(previous) - anchor
  for token = anchor, last + 1 do
    if excerpt.ids[token] ~= self.ids[token + shift] then
      return
    end
  end
  self.turns[position] = { first + shift, last + shift }
end

---@return boolean[]
function Conversation:mask()
  local mask, excerpts, previous = {}, {}, nil
  for token = 1, #self.ids do
    mask[token] = false
  end
  for position, message in ipairs(self.messages) do
    if message.role == "assistant" then
      if previous and position > 2 * EXCERPT then
        local ok, problem = pcall(self.find_in_excerpt, self, previous, position, excerpts)
        -- If the template refuses an excerpt, the whole conversation decides.
        if not ok and not tostring(problem):find "the chat template" then
          error(problem, 0)
        end
      end
      local first, last = self:turn(position)
      for token = first, last do
        mask[token] = true
      end
      previous = position
    end
  end
  return mask
end

---Checks the template once, for many conversations. Errors are plain text, with no position.
---@param tokenizer moonlet.Tokenizer
---@param options moonlet.ChatOptions
---@return fun(messages: any): integer[], boolean[]?
function chat.encoder(tokenizer, options)
  local shared = { tokenizer = tokenizer, generate = options.generate or false }
  shared.render = renderer(tokenizer, options)
  return function(messages)
    local self = new_conversation(shared, prepare(tokenizer, messages))
    return self.ids, options.mask ~= false and self:mask() or nil
  end
end

---Gives the ids of transformers' apply_chat_template, except that special tokens spelled inside a
---message stay text, and for each id whether it is part of an assistant's turn or ends one.
---@param tokenizer moonlet.Tokenizer
---@param messages moonlet.Message[]
---@param options? moonlet.ChatOptions
---@return integer[] ids
---@return boolean[]? mask
function chat.encode(tokenizer, messages, options)
  local own = check.options("chat", OPTIONS, options)
  local ok, ids, mask = pcall(function()
    return chat.encoder(tokenizer, own)(messages)
  end)
  if not ok then
    check.fail("chat: %s", ids)
  end
  return ids, mask
end

return chat
