-- Tiny random language models on disk: local tiny = require "support.language_models"
local json = require "moonlet.json"
local ml = require "moonlet"
local source = require "moonlet.lm.source"
local system = require "support.system"
local tokenizers = require "support.tokenizers"

local tiny = {}

tiny.TRAINABLE = { "llama", "qwen2", "qwen3", "gpt2" }

-- The shapes of each layer's tensors: its weight, and true if it has a bias too.
local function decoder_layers(config)
  local width, wide = config.hidden_size, config.intermediate_size
  local head, kind = width // config.num_attention_heads, config.model_type
  local shared, biased = head * config.num_key_value_heads, kind == "qwen2"
  local layers = {
    ["model.embed_tokens"] = { { config.vocab_size, width } },
    ["model.norm"] = { { width } },
    lm_head = not config.tie_word_embeddings and { { config.vocab_size, width } } or nil,
  }
  return layers,
    "model.layers.%d.%s",
    {
      input_layernorm = { { width } },
      post_attention_layernorm = { { width } },
      ["self_attn.q_proj"] = { { width, width }, biased },
      ["self_attn.k_proj"] = { { shared, width }, biased },
      ["self_attn.v_proj"] = { { shared, width }, biased },
      ["self_attn.o_proj"] = { { width, width } },
      ["self_attn.q_norm"] = kind == "qwen3" and { { head } } or nil,
      ["self_attn.k_norm"] = kind == "qwen3" and { { head } } or nil,
      ["mlp.gate_proj"] = { { wide, width } },
      ["mlp.up_proj"] = { { wide, width } },
      ["mlp.down_proj"] = { { width, wide } },
    }
end

local function gpt2_layers(config)
  local width, wide = config.hidden_size, config.intermediate_size
  local layers = {
    ["transformer.wte"] = { { config.vocab_size, width } },
    ["transformer.wpe"] = { { config.max_position_embeddings, width } },
    ["transformer.ln_f"] = { { width }, true },
  }
  return layers,
    "transformer.h.%d.%s",
    {
      ln_1 = { { width }, true },
      ln_2 = { { width }, true },
      ["attn.c_attn"] = { { width, 3 * width }, true },
      ["attn.c_proj"] = { { width, width }, true },
      ["mlp.c_fc"] = { { width, wide }, true },
      ["mlp.c_proj"] = { { wide, width }, true },
    }
end

local function random_weights(config)
  local is_gpt2, weights = config.model_type == "gpt2", {}
  local layers, pattern, block = (is_gpt2 and gpt2_layers or decoder_layers)(config)
  for number = 0, config.num_hidden_layers - 1 do
    for name, layer in pairs(block) do
      layers[pattern:format(number, name)] = layer
    end
  end
  local names = {}
  for name in pairs(layers) do
    names[#names + 1] = name
  end
  table.sort(names)
  for _, name in ipairs(names) do
    local shape, biased = table.unpack(layers[name])
    weights[name .. ".weight"] = ml.randn(shape) * 0.15 + (#shape == 1 and 1 or 0)
    weights[name .. ".bias"] = biased and ml.randn { shape[is_gpt2 and #shape or 1] } * 0.1 or nil
  end
  return weights
end

-- A Hugging Face folder with the byte-level tokenizer. `changes` go into its config, and may hold a
-- `seed` for the weights.
function tiny.folder(architecture, changes)
  assert(source.ARCHITECTURES[architecture])
  local config = {
    model_type = architecture,
    vocab_size = 272,
    hidden_size = 32,
    intermediate_size = 64,
    num_hidden_layers = 2,
    num_attention_heads = 4,
    num_key_value_heads = architecture ~= "gpt2" and 2 or nil,
    max_position_embeddings = 96,
    tie_word_embeddings = architecture ~= "qwen2",
  }
  for key, value in pairs(changes or {}) do
    config[key] = value
  end
  local folder = tokenizers.byte_level()
  ml.seed(config.seed or 1)
  system.write_file(folder .. "/config.json", json.encode(config))
  ml.write(folder .. "/model.safetensors", random_weights(config))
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
