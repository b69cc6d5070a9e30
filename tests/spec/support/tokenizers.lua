-- Tiny tokenizers, written as Hugging Face folders: local tokenizers = require "support.tokenizers"
local json = require "moonlet.json"
local system = require "support.system"

local tokenizers = {}

tokenizers.CHATML = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n"
  .. "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"

local function add_merges(model, count, merges)
  model.merges = merges
  for position, merge in ipairs(merges) do
    model.vocab[merge:gsub(" ", "")] = count + position - 1
  end
  return count + #merges
end

local function added(spellings, first)
  local tokens = {}
  for position, spelling in ipairs(spellings) do
    tokens[position] = { id = first + position - 1, content = spelling, special = true }
  end
  return tokens
end

local function write(main, config, change)
  local folder = system.folder()
  if change then
    change(main, config)
  end
  system.write_file(folder .. "/tokenizer.json", json.encode(main))
  system.write_file(folder .. "/tokenizer_config.json", json.encode(config))
  return folder
end

-- 267 tokens: the bytes under their own numbers; from 256 "he", "ll", "hell", "hello", " w", "12",
-- "\n\n" and "aa"; then <|endoftext|>, <|im_start|> and <|im_end|>, which is EOS and padding.
-- `change(tokenizer_json, config)` may edit both files first.
function tokenizers.byte_level(change)
  local model, shifted = { type = "BPE", vocab = {} }, 0
  for byte = 0, 255 do
    local printable = byte > 32 and byte < 127 or byte > 160 and byte ~= 173
    model.vocab[utf8.char(printable and byte or 256 + shifted)] = byte
    shifted = shifted + (printable and 0 or 1)
  end
  local merges = { "h e", "l l", "he ll", "hell o", "Ġ w", "1 2", "Ċ Ċ", "a a" }
  local count = add_merges(model, 256, merges)
  return write(
    {
      model = model,
      pre_tokenizer = { type = "ByteLevel", add_prefix_space = false },
      added_tokens = added({ "<|endoftext|>", "<|im_start|>", "<|im_end|>" }, count),
    },
    { eos_token = "<|im_end|>", pad_token = "<|im_end|>", chat_template = tokenizers.CHATML },
    change
  )
end

-- 266 tokens, as in Llama 2: <unk>, <s>, </s> and the bytes; from 259 " ", "h", "i", "é", "hi",
-- " hi" and two spaces. It expects BOS, and has no chat template.
function tokenizers.sentencepiece(change)
  local model = { type = "BPE", byte_fallback = true, unk_token = "<unk>" }
  model.vocab =
    { ["<unk>"] = 0, ["<s>"] = 1, ["</s>"] = 2, ["▁"] = 259, h = 260, i = 261, ["é"] = 262 }
  for byte = 0, 255 do
    model.vocab[("<0x%02X>"):format(byte)] = 3 + byte
  end
  add_merges(model, 263, { "h i", "▁ hi", "▁ ▁" })
  local steps = {
    { type = "Prepend", prepend = "▁" },
    { type = "Replace", pattern = { String = " " }, content = "▁" },
  }
  return write({
    model = model,
    normalizer = { type = "Sequence", normalizers = steps },
    added_tokens = added({ "<unk>", "<s>", "</s>" }, 0),
  }, { bos_token = "<s>", eos_token = { content = "</s>" }, add_bos_token = true }, change)
end

return tokenizers
