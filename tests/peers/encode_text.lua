-- Answers the JSON request on standard input: see test_tokenizers.py.
local chat = require "moonlet.lm.chat"
local json = require "moonlet.json"
local ml = require "moonlet"

local request = assert(json.decode(io.read "a"))
local tokenizer, answers = require("moonlet.lm.tokenizer").load(request.path), {}

if request.export then
  local metadata = tokenizer:gguf_metadata(tokenizer.size + 5)
  metadata["general.architecture"] = "llama"
  ml.write(request.export, {}, metadata)
end

for position, hex in ipairs(request.texts or {}) do
  local text = hex:gsub("..", function(digits)
    return string.char(tonumber(digits, 16))
  end)
  local ids, plain = tokenizer:encode(text), tokenizer:encode(text, { special = false })
  local decoded = tokenizer:decode(ids)
  answers[position] = { ids = ids, plain = plain, decoded = decoded }
end

for position, case in ipairs(request.chats or {}) do
  local options = { template = case.template, generate = case.generate }
  local ok, ids, mask = pcall(chat.encode, tokenizer, case.messages, options)
  answers[position] = ok and { ids = ids, mask = mask } or { error = ids }
end

io.write(json.encode(answers))
