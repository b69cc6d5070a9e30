-- Generating text, and scoring it.
local Decoder = require "moonlet.lm.decoder"
local Stream = require "moonlet.lm.stream"
local check = require "moonlet.check"
local ml = require "moonlet"
local network = require "moonlet.lm.network"
local sample = require "moonlet.lm.sample"

local M = {}

local IGNORED = -100

local GENERATE = {
  max_tokens = { "integer", default = 256, min = 0 },
  temperature = { "number", min = 0, max = 1e6 },
  top_k = { "integer", min = 1 },
  top_p = { "number", min = 0, max = 1 },
  stop = { "boolean|string|table", default = true },
  on_token = { "function" },
  template = { "string|function" },
}

local PERPLEXITY = {
  context = { "integer", min = 2 },
  skip = { "integer", default = 0, min = 0 },
}

---@param lm moonlet.LanguageModel
---@param given any text, or ids as a list or a tensor
---@param what string
---@return integer[]
local function ids_of(lm, given, what)
  if type(given) == "string" then
    local ids, tokenizer = lm:encode(given), lm.tokenizer
    if tokenizer.add_bos and ids[1] ~= tokenizer.bos then
      table.insert(ids, 1, tokenizer.bos)
    end
    given = ids
  elseif ml.type(given) == "tensor" then
    given = (given:rank() == 2 and #given == 1 and given[1] or given):totable()
  end
  if type(given) == "table" and given.role then
    check.fail("%s: a message goes in a list, as in { { role = ..., content = ... } }", what)
  elseif type(given) == "table" and type(given[1]) == "table" then
    check.fail("%s: it takes one sequence of ids, not a list of %d", what, #given)
  elseif type(given) ~= "table" or #given == 0 then
    check.fail("%s: expected text or a list of ids, with at least one token", what)
  end
  local ids, vocabulary = {}, lm.source.config.vocab_size
  for position, id in ipairs(given) do
    ids[position] = type(id) == "number" and math.tointeger(id)
    if not ids[position] or id < 0 or id >= vocabulary then
      check.fail("%s: item %d is %s, but ids go from 0 to %d", what, position, id, vocabulary - 1)
    end
  end
  return ids
end

---@param lm moonlet.LanguageModel
---@param count integer
---@param what string
---@return integer room that is left
local function check_length(lm, count, what)
  local most = lm.source.config.max_position_embeddings
  if count > most then
    check.fail("%s: there are %d tokens, but the model's context holds %d", what, count, most)
  end
  return most - count
end

---@param lm moonlet.LanguageModel
---@param stop boolean|string|table
---@return table<integer, true> ids, string[] texts
local function read_stops(lm, stop)
  local ids, texts, ends = {}, {}, lm.source.config.eos_token_id
  if stop then
    ids = check.set_of(type(ends) == "table" and ends or { ends })
    for id in pairs(lm.tokenizer and lm.tokenizer.stop_ids or {}) do
      ids[id] = true
    end
  end
  local given = type(stop) == "string" and { stop } or stop
  for _, item in ipairs(type(given) == "table" and given or {}) do
    if math.type(item) == "integer" then
      ids[item] = true
    elseif type(item) == "string" and item ~= "" then
      table.insert(texts, item)
    else
      check.fail "generate: 'stop' takes ids, and strings that are not empty"
    end
  end
  return ids, texts
end

---@param lm moonlet.LanguageModel
---@param given integer tokens in the prompt
---@param wanted integer
---@return moonlet.Decoder
local function new_decoder(lm, given, wanted)
  local made, result = pcall(Decoder.new, lm.parts, given + wanted, lm:make_room())
  local shortfall = not made and tostring(result):match "the memory budget of .- can is [^:]*"
  if shortfall then
    check.fail(
      "generate: with the keys and values of %d tokens of prompt and max_tokens = %d, %s",
      given,
      wanted,
      shortfall
    )
  end
  return made and result or error(result, 0)
end

---@param lm moonlet.LanguageModel
---@param ids integer[]
---@param options table
---@param stop_ids table<integer, true>
---@param take fun(id: integer): boolean? true to stop
local function decode(lm, ids, options, stop_ids, take)
  local count = math.min(options.max_tokens, check_length(lm, #ids, "generate") + 1)
  if count == 0 then
    return
  end
  -- It is taken from the model meanwhile, in case `take` generates too.
  local decoder = lm.decoder
  lm.decoder = nil
  if not decoder or decoder.capacity < #ids + count then
    local _ <close> = decoder and decoder.model
    decoder = new_decoder(lm, #ids, count)
  end
  local logits = decoder:start(ids)
  for made = 1, count do
    local row <close> = logits[1]
    local id = sample(row, options)
    logits:close()
    if stop_ids[id] or take(id) or made == count then
      break
    end
    logits = decoder:append(id)
  end
  lm:keep_decoder(decoder)
end

---@param lm moonlet.LanguageModel
---@param prompt string|table text, messages or ids
---@param given? table
---@return string|integer[] continuation
function M.generate(lm, prompt, given)
  local options = check.options("generate", GENERATE, given)
  options.temperature = options.temperature or (options.top_k or options.top_p) and 1 or 0
  options.top_p = options.top_p or 1
  local stop_ids, stop_texts = read_stops(lm, options.stop)
  local is_chat = type(prompt) == "table" and type(prompt[1]) == "table"
  if not is_chat and type(prompt) ~= "string" then
    if #stop_texts > 0 then
      check.fail "generate: a prompt of ids stops only at ids"
    end
    local made = {}
    decode(lm, ids_of(lm, prompt, "generate"), options, stop_ids, function(id)
      table.insert(made, id)
      return options.on_token and options.on_token(id) == "stop"
    end)
    return made
  end
  local tokenizer, stream = lm:need_tokenizer "generate", Stream.new(stop_texts, options.on_token)
  if is_chat then
    prompt = require("moonlet.lm.chat").encode(
      tokenizer,
      prompt --[[@as table]],
      { template = options.template, generate = true, mask = false }
    )
  end
  local begins = is_chat
  decode(lm, ids_of(lm, prompt, "generate"), options, stop_ids, function(id)
    local piece = tokenizer:piece(id)
    -- SentencePiece marks the start of a text with a space, which is no part of it.
    if begins and piece:find "^ " and piece == " " .. tokenizer:decode { id } then
      piece = piece:sub(2)
    end
    begins = false
    return stream:add(piece)
  end)
  return stream:finish()
end

---@param lm moonlet.LanguageModel
---@param inputs moonlet.Value[]
---@param output moonlet.Value
---@param length integer
---@return moonlet.Model
local function scorer(lm, inputs, output, length)
  local model, settings = ml.model { inputs = inputs, outputs = output }, lm:make_room()
  settings.batch, settings.max_length = 1, length
  return model:compile(settings)
end

---@param lm moonlet.LanguageModel
---@param given any
---@return moonlet.Value logits T x V
function M.logits(lm, given)
  local ids, input = ids_of(lm, given, "logits"), ml.input({ -1 }, "i32")
  check_length(lm, #ids, "logits")
  local model <close> = scorer(lm, { input }, network.logits(lm.parts, input), #ids)
  return model:predict(ml.tensor({ ids }, "i32"))[1]
end

---@param lm moonlet.LanguageModel
---@param text any
---@param given? table
---@return number
function M.perplexity(lm, text, given)
  local options, ids =
    check.options("perplexity", PERPLEXITY, given), ids_of(lm, text, "perplexity")
  local context = options.context or math.min(512, lm.source.config.max_position_embeddings)
  check_length(lm, context, "perplexity")
  local x, y = ml.input({ -1 }, "i32"), ml.input({ -1 }, "i32")
  local model <close> =
    scorer(lm, { x, y }, ml.cross_entropy(network.logits(lm.parts, x), y), math.min(context, #ids))
  local all, total, scored = ml.tensor({ ids }, "i32"), 0, 0
  for first = 1, #ids - 1 - options.skip, context do
    local last = math.min(#ids, first + context - 1)
    local count, labels = last - first - options.skip, all:slice(2, first + 1, last):clone()
    if count > 0 then
      if options.skip > 0 then
        labels:slice(2, 1, options.skip):fill(IGNORED)
      end
      total = total + count * model:predict({ all:slice(2, first, last - 1), labels }):item()
      scored = scored + count
    end
  end
  if scored == 0 then
    check.fail("perplexity: of %d tokens, none is left to predict", #ids)
  end
  return math.exp(total / scored)
end

return M
