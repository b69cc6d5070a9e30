-- Tokenizers of a dozen tokens in each form. A folder's files are in the target's order.
local json = require "moonlet.json"

local function numbered(spellings)
  local ids = {}
  for position, spelling in ipairs(spellings) do
    ids[spelling] = position - 1
  end
  return ids
end

local BYTES, MERGES = { "h", "i", "Ġ", "1", "Ċ", "hi", "Ġhi", "<s>" }, { "h i", "Ġ hi" }
local PIECES = { "<unk>", "<s>", "</s>", "<0x0A>", "▁", "h", "i", "hi", "▁hi", "<x>" }
local KINDS = { 2, 3, 3, 6, 1, 1, 1, 1, 1, 4 }
local ADDED = { id = 10, content = "<y>", lstrip = true, rstrip = true, single_word = true }

local CONFIG = json.encode {
  bos_token = "<s>",
  eos_token = { content = "</s>" },
  add_bos_token = true,
  added_tokens_decoder = { ["10"] = ADDED },
  chat_template = { { name = "default", template = "x" } },
}

local BYTE_LEVEL = json.encode {
  model = { type = "BPE", vocab = numbered(BYTES), merges = MERGES, ignore_merges = true },
  added_tokens = { { id = 7, content = "<s>", special = true }, ADDED },
  normalizer = { type = "NFC" },
  pre_tokenizer = {
    type = "Sequence",
    pretokenizers = {
      { type = "Digits", individual_digits = true },
      { type = "Split", behavior = "Isolated", pattern = { Regex = " ?\\p{L}+|\\s+(?!\\S)" } },
      { type = "ByteLevel", add_prefix_space = false, use_regex = false },
    },
  },
  post_processor = { type = "TemplateProcessing", single = { { SpecialToken = { id = "<s>" } } } },
}

local METASPACE = json.encode {
  model = {
    vocab = numbered(PIECES),
    merges = { { "h", "i" }, { "▁", "hi" } },
    byte_fallback = true,
    fuse_unk = true,
    unk_token = "<unk>",
  },
  added_tokens = { { id = 9, content = "<x>", normalized = true } },
  normalizer = {
    type = "Sequence",
    normalizers = { { type = "NFKD" }, { type = "Prepend", prepend = "▁" } },
  },
  pre_tokenizer = {
    type = "Metaspace",
    replacement = "▁",
    prepend_scheme = "first",
    split = true,
  },
}

-- A protocol buffer: the pieces, then the type BPE, then a rule that keeps spaces.
local function sentencepiece()
  local fields = {}
  for id, spelling in ipairs(PIECES) do
    fields[id] =
      string.pack("Bs1", 10, string.pack("<Bs1BfBB", 10, spelling, 21, -id, 24, KINDS[id]))
  end
  return table.concat(fields) .. "\18\2\24\2" .. "\26\2\32\0"
end

return function(part, written)
  local function gguf(entries)
    local metadata = { ["tokenizer.chat_template"] = "x" }
    for name, value in pairs(entries) do
      metadata["tokenizer.ggml." .. name] = value
    end
    return written("a.gguf", {}, metadata)
  end
  local stops = '{"bos_token_id":1,"eos_token_id":[2,0]}'
  return {
    BYTE_LEVEL,
    table.concat({ METASPACE, "", "", "", stops, '{"pad_token":"<unk>"}', CONFIG }, part),
    table.concat({ "", json.encode(numbered(BYTES)), "#version\nh i\n", "", "", "", CONFIG }, part),
    table.concat({ "", "", "", sentencepiece(), "", "", CONFIG, "x" }, part),
    gguf { model = "gpt2", pre = "qwen2", tokens = BYTES, merges = MERGES, eos_token_id = 7 },
    gguf { model = "llama", tokens = PIECES, token_type = KINDS, scores = KINDS, eot_token_id = 2 },
  }
end
