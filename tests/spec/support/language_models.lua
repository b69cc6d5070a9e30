-- Tiny models with a tokenizer, and their data: local tiny = require "support.language_models"
local json = require "moonlet.json"
local ml = require "moonlet"
local system = require "support.system"
local tiny_lm = require "support.tiny_lm"
local tokenizers = require "support.tokenizers"

local tiny = {}

tiny.TRAINABLE = { "llama", "qwen2", "qwen3", "gpt2" }

-- A Hugging Face folder. `changes` go into its config, and may hold a `seed` for the weights.
function tiny.folder(architecture, changes)
  local config =
    { vocab_size = 272, hidden_size = 32, intermediate_size = 64, max_position_embeddings = 96 }
  for key, value in pairs(changes or {}) do
    config[key] = value
  end
  ml.seed(config.seed or 1)
  local folder, tokenizer = tiny_lm(architecture, config), tokenizers.byte_level()
  for _, name in ipairs { "/tokenizer.json", "/tokenizer_config.json" } do
    assert(os.rename(tokenizer .. name, folder .. name))
  end
  return folder
end

-- The path of a GGUF file that is made from a folder or another file.
function tiny.gguf(path, dtype)
  local out = system.folder() .. "/model.gguf"
  require("moonlet.lm.convert").write(ml.lm.load(path), out, dtype)
  return out
end

-- The path of JSON Lines with an exchange for each pair of strings.
function tiny.chats(exchanges)
  local lines = {}
  for position, pair in ipairs(exchanges) do
    lines[position] = json.encode { prompt = pair[1], completion = pair[2] } .. "\n"
  end
  return system.write_file(system.folder() .. "/chats.jsonl", table.concat(lines))
end

return tiny
