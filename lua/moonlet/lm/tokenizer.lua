-- Text to token ids and back, as a model's own files declare it.
local check = require "moonlet.check"
local core = require "moonlet.core"

---@class moonlet.Tokenizer
---@field size integer
---@field bytes integer of memory that it holds
---@field bos? integer
---@field eos? integer
---@field unknown? integer
---@field padding? integer
---@field add_bos boolean whether the model expects `bos` before a text
---@field stop_ids table<integer, true> every id that ends a turn or a text
---@field template? string
---@field byte_level boolean
---@field space_prefix boolean
---@field family? string GGUF's name for its pre-tokenizer
---@field declared_stops integer[]
---@field path string
---@field handle any
local Tokenizer = {}
Tokenizer.__index = Tokenizer

-- Files often fail to say that these end a turn, so llama.cpp too knows them by their spelling.
local USUAL_ENDS = check.set_of {
  "<|im_end|>",
  "<|eot_id|>",
  "<|eom_id|>",
  "<|end|>",
  "<end_of_turn>",
  "<|endoftext|>",
  "<|end_of_text|>",
}
local UNUSED = 5 -- GGUF's number for that kind of token
local SPECIAL = { special = { "boolean", default = true } }

---Adds no token of its own. With `special = false`, special tokens' spellings stay text.
---@param text string
---@param options? { special: boolean }
---@return integer[]
function Tokenizer:encode(text, options)
  local special = not options or check.options("encode", SPECIAL, options).special
  return self.handle:encode(text, special and "ids" or "text")
end

---With `special = false`, leaves special tokens out.
---@param ids integer[]
---@param options? { special: boolean }
---@return string
function Tokenizer:decode(ids, options)
  local special = not options or check.options("decode", SPECIAL, options).special
  local text = self.handle:pieces(ids, special)
  return self.space_prefix and not self.byte_level and text:match "^ (.*)" or text
end

---The bytes that one token adds to a text, which may be only part of a character.
---@param id integer
---@return string
function Tokenizer:piece(id)
  return self.handle:pieces({ id }, true)
end

---The token as the vocabulary spells it.
---@param id integer
---@return string
function Tokenizer:spelling(id)
  return (self.handle:token(id))
end

---Marks the special tokens' spellings in a text, so that encode_escaped keeps them as text.
---@param text string
---@return string
function Tokenizer:escape(text)
  return self.handle:escape(text)
end

---@param text string with any number of escaped parts
---@return integer[]
function Tokenizer:encode_escaped(text)
  return self.handle:encode(text, "escaped")
end

---@param size integer
---@return string[] spellings
---@return integer[] kinds
---@return number[] scores
function Tokenizer:list_tokens(size)
  local spellings, kinds, scores = {}, {}, {}
  for position = 1, size do
    local spelling, kind, score = self.handle:token(position - 1)
    if spelling == "" then
      spelling, kind = ("[PAD%d]"):format(position - 1), UNUSED
    end
    spellings[position], kinds[position], scores[position] = spelling, kind, score
  end
  return spellings, kinds, scores
end

---@param spellings string[]
---@return string[]
function Tokenizer:list_merges(spellings)
  local merges = {}
  for rank = 0, math.huge do
    local left, right = self.handle:merge(rank)
    if not left then
      break
    end
    merges[rank + 1] = spellings[left + 1] .. " " .. spellings[right + 1]
  end
  return merges
end

---The tokenizer.* entries of a GGUF file, for ml.write.
---@param size? integer the model's number of tokens, to which the vocabulary is padded
---@return table<string, any>
function Tokenizer:gguf_metadata(size)
  size = check.option("gguf_metadata", "size", { "integer", min = self.size }, size or self.size)
  if not self.family then
    check.fail("%s: GGUF has no name for its normalizer and pre-tokenizer", self.path)
  end
  local spellings, kinds, scores = self:list_tokens(size)
  local entries = {
    model = self.byte_level and "gpt2" or "llama",
    pre = self.family,
    tokens = spellings,
    token_type = kinds,
    bos_token_id = self.bos,
    eos_token_id = self.eos,
    unknown_token_id = self.unknown,
    padding_token_id = self.padding,
    add_bos_token = self.add_bos,
    add_space_prefix = self.space_prefix,
  }
  if self.byte_level then
    entries.merges = self:list_merges(spellings)
  else
    entries.scores = scores
  end
  for _, id in ipairs(self.declared_stops) do
    if id ~= self.eos and not USUAL_ENDS[spellings[id + 1]] then
      entries[entries.eot_token_id and "eom_token_id" or "eot_token_id"] = id
    end
  end
  ---@type table<string, any>
  local metadata = { ["tokenizer.chat_template"] = self.template }
  for name, value in pairs(entries) do
    metadata["tokenizer.ggml." .. name] = value
  end
  return metadata
end

local tokenizer = {}

---@param path string a GGUF file or a Hugging Face folder
---@return moonlet.Tokenizer? tokenizer nil if it holds none
function tokenizer.load(path)
  local handle, self = core.load_tokenizer(path)
  if not handle then
    return nil
  end
  self.handle, self.path, self.stop_ids = handle, path, check.set_of(self.declared_stops)
  for spelling in pairs(USUAL_ENDS) do
    for _, id in ipairs(handle:encode(spelling, "ids")) do
      self.stop_ids[id] = handle:token(id) == spelling or self.stop_ids[id]
    end
  end
  return setmetatable(self, Tokenizer)
end

return tokenizer
