-- Training text as a data set of ids and next ids.
local chat = require "moonlet.lm.chat"
local check = require "moonlet.check"
local core = require "moonlet.core"
local records = require "moonlet.lm.records"
local text = require "moonlet.text"

local dataset = {}

---@class moonlet.DatasetReport
---@field samples integer
---@field tokens integer that the model reads
---@field trained_tokens integer that carry loss
---@field longest integer
---@field truncated integer samples that lost some of their trained tokens to the context's limit
---@field dropped integer records that were left with none
---@field first_truncated? string such as "line 3"
---@field first_dropped? string

local OPTIONS = {
  context = { "integer", default = 512, min = 1, max = 16777216 },
  template = { "string|function|boolean" },
}
local NO_LOSS = -100
local SHAREGPT_ROLES = { human = "user", gpt = "assistant" }

---@param format string
---@param ... any
local function reject(format, ...)
  error(format:format(...), 0)
end

---@class moonlet.DatasetBuilder
---@field tokenizer moonlet.Tokenizer
---@field options { context: integer, template: any }
---@field data any
---@field report moonlet.DatasetReport
---@field source? moonlet.Records
---@field window integer[] of the text that is being cut
---@field encode_chat? fun(messages: any): integer[], boolean[]?
local Builder = {}
Builder.__index = Builder

---@param what "truncated"|"dropped"
function Builder:count(what)
  self.report[what] = self.report[what] + 1
  self.report["first_" .. what] = self.report["first_" .. what] or self.source.place
end

---@param ids integer[]
---@param mask boolean[]
function Builder:add(ids, mask)
  local report, count, kept, lost = self.report, math.min(#ids, self.options.context + 1), 0, 0
  for position = 2, #ids do
    kept = kept + (mask[position] and position <= count and 1 or 0)
    lost = lost + (mask[position] and position > count and 1 or 0)
  end
  if kept == 0 then
    return self:count "dropped"
  elseif lost > 0 then
    self:count "truncated"
  end
  core.add_tokens(self.data, ids, mask, count)
  report.samples, report.tokens = report.samples + 1, report.tokens + count - 1
  report.trained_tokens = report.trained_tokens + kept
  report.longest = math.max(report.longest, count - 1)
end

local EVERY_TOKEN = setmetatable({}, {
  __index = function()
    return true
  end,
})

---Cuts a text into windows, so that each of its tokens is predicted once. A window starts with
---BOS if the model expects one, and else with the last token of the window before.
---@param ids integer[]
function Builder:extend_text(ids)
  local window, bos = self.window, self.tokenizer.add_bos and self.tokenizer.bos
  for _, id in ipairs(ids) do
    if #window == 0 and bos and id ~= bos then
      window[1] = bos
    elseif #window > self.options.context then
      self:add(window, EVERY_TOKEN)
      window = { bos or window[#window] }
    end
    window[#window + 1] = id
  end
  self.window = window
end

function Builder:end_text()
  if #self.window > 0 and self.window[#self.window] ~= self.tokenizer.eos then
    self:extend_text { self.tokenizer.eos }
  end
  self:add(self.window, EVERY_TOKEN)
  self.window = {}
end

---@param messages any
function Builder:add_messages(messages)
  self.encode_chat = self.encode_chat
    or chat.encoder(self.tokenizer, { template = self.options.template })
  local ids, mask = self.encode_chat(messages)
  for _, message in ipairs(messages) do
    if message.role == "assistant" then
      return self:add(ids, mask --[[@as boolean[] ]])
    end
  end
  reject "no message is the assistant's, so there is nothing to learn"
end

---@param prompt string
---@param completion string
function Builder:add_plain_completion(prompt, completion)
  local tokenizer, mask = self.tokenizer, {}
  local ids = tokenizer:encode(prompt .. completion, { special = false })
  local given = chat.shared_ids(ids, tokenizer:encode(prompt, { special = false }))
  if tokenizer.add_bos then
    table.insert(ids, 1, tokenizer.bos)
    given = given + 1
  end
  ids[#ids + 1] = tokenizer.eos
  for position = 1, #ids do
    mask[position] = position > given
  end
  self:add(ids, mask)
end

---@param prompt any
---@param completion any
function Builder:add_completion(prompt, completion)
  local kind, template = type(prompt), self.options.template
  if kind ~= type(completion) or kind ~= "string" and kind ~= "table" then
    reject "a prompt and its completion must be both strings, or both lists of messages"
  elseif kind == "table" then
    self:add_messages(table.move(completion, 1, #completion, #prompt + 1, prompt))
  elseif template or template == nil and self.tokenizer.template then
    self:add_messages {
      { role = "user", content = prompt },
      { role = "assistant", content = completion },
    }
  else
    self:add_plain_completion(prompt, completion)
  end
end

---@param turns any
---@return any messages with ShareGPT's `from` and `value` renamed
local function as_messages(turns)
  for _, turn in ipairs(type(turns) == "table" and turns or {}) do
    if type(turn) == "table" and turn.role == nil and turn.from then
      turn.role, turn.content = SHAREGPT_ROLES[turn.from] or turn.from, turn.value
      turn.from, turn.value = nil, nil
    end
  end
  return turns
end

---@param record table
local function reject_keys(record)
  local keys = {}
  for key in pairs(record) do
    keys[#keys + 1] = type(key) == "string" and "'" .. key .. "'" or nil
  end
  table.sort(keys)
  reject(
    "expected 'messages', 'prompt' and 'completion', or 'text'; its keys: %s",
    text.list(keys, 8)
  )
end

---@param record any
function Builder:add_record(record)
  if type(record) ~= "table" or record[1] ~= nil then
    reject "expected a JSON object with 'messages', 'prompt' and 'completion', or 'text'"
  elseif record.messages or record.conversations then
    self:add_messages(as_messages(record.messages or record.conversations))
  elseif record.prompt and record.completion then
    self:add_completion(record.prompt, record.completion)
  elseif type(record.instruction) == "string" and record.output then
    local input = type(record.input) == "string" and record.input ~= "" and "\n\n" .. record.input
    self:add_completion(record.instruction .. (input or ""), record.output)
  elseif type(record.text) == "string" then
    self:extend_text(self.tokenizer:encode(record.text))
    self:end_text()
  elseif record.text then
    reject "'text' must be a string"
  else
    reject_keys(record)
  end
end

---@param path string
function Builder:read(path)
  local source <close> = records.open(path)
  self.source = source
  if source.format == "text" then
    source:each_stretch(function(stretch, first)
      -- Such a tokenizer puts back the space that the stretch starts with.
      local prefixed = not first and self.tokenizer.space_prefix
      self:extend_text(self.tokenizer:encode(prefixed and stretch:sub(2) or stretch))
    end)
    return #self.window > 0 and self:end_text()
  end
  local each = source.format == "lines" and source.each_line or source.each_item
  each(source, function(record)
    self:add_record(record)
  end)
end

local Report = {}

---@param report moonlet.DatasetReport
---@return string
function Report.__tostring(report)
  local line = ("%s samples, %s tokens, %s of them trained"):format(
    text.count(report.samples),
    text.count(report.tokens),
    text.count(report.trained_tokens)
  )
  for _, what in ipairs { "truncated", "dropped" } do
    local first = report["first_" .. what]
    if first then
      line = ("%s; %s %s (first at %s)"):format(line, text.count(report[what]), what, first)
    end
  end
  return line
end

---@param tokenizer moonlet.Tokenizer
---@param path string of plain text, JSON Lines or a JSON array
---@param options? { context?: integer, template?: moonlet.Template|false }
---@return any data
---@return moonlet.DatasetReport report which can be printed
function dataset.load(tokenizer, path, options)
  check.type(path, "string", "dataset")
  local own = check.options("dataset", OPTIONS, options)
  if own.template == true then
    check.fail "dataset: option 'template' must be a template's text, a function or false"
  end
  local report =
    { samples = 0, tokens = 0, trained_tokens = 0, longest = 0, truncated = 0, dropped = 0 }
  local builder =
    setmetatable({ tokenizer = tokenizer, options = own, report = report, window = {} }, Builder)
  builder.data = core.token_data(own.context)
  local ok, problem = pcall(builder.read, builder, path)
  if not ok then
    local place = builder.source and builder.source.place
    check.fail("%s: %s%s", path, place and place .. ": " or "", problem)
  elseif report.samples == 0 and report.dropped > 0 then
    check.fail(
      "%s: none of its %d samples has a token to learn within a context of %d",
      path,
      report.dropped,
      own.context
    )
  elseif report.samples == 0 then
    check.fail("%s: it holds no text", path)
  end
  return builder.data, setmetatable(report, Report)
end

---A sample as text, with the parts that carry loss between «these» marks.
---@param tokenizer moonlet.Tokenizer
---@param data any
---@param position integer
---@return string
function dataset.show(tokenizer, data, position)
  local x, y = data:get(position)
  local ids, labels = x:totable(), y:totable()
  local parts, inside = { tokenizer:piece(ids[1]) }, false
  for at, label in ipairs(labels) do
    if inside ~= (label ~= NO_LOSS) then
      parts[#parts + 1], inside = inside and "»" or "«", not inside
    end
    local id = inside and label or ids[at + 1]
    parts[#parts + 1] = id and tokenizer:piece(id) or ""
  end
  return table.concat(parts) .. (inside and "»" or "")
end

return dataset
