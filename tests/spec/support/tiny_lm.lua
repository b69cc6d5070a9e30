-- Writes a small random language model as a Hugging Face folder:
--   tiny_lm("qwen3" [, changes to config.json]) gives the folder and the tensors.
local json = require "moonlet.json"
local ml = require "moonlet"
local system = require "support.system"

local function gpt2_tensors(config, add)
  local width = config.hidden_size
  add("wte.weight", config.vocab_size, width)
  add("wpe.weight", config.max_position_embeddings, width)
  local function affine(name, ...)
    add(name .. ".weight", ...)
    add(name .. ".bias", (select(-1, ...)))
  end
  for block = 0, config.num_hidden_layers - 1 do
    local name = "h." .. block
    affine(name .. ".ln_1", width)
    affine(name .. ".attn.c_attn", width, 3 * width)
    affine(name .. ".attn.c_proj", width, width)
    affine(name .. ".ln_2", width)
    affine(name .. ".mlp.c_fc", width, config.intermediate_size)
    affine(name .. ".mlp.c_proj", config.intermediate_size, width)
  end
  affine("ln_f", width)
end

local function decoder_tensors(config, add)
  local kind, width = config.model_type, config.hidden_size
  local head = width // config.num_attention_heads
  local function gated(name, inner)
    add(name .. ".gate_proj.weight", inner, width)
    add(name .. ".up_proj.weight", inner, width)
    add(name .. ".down_proj.weight", width, inner)
  end
  add("model.embed_tokens.weight", config.vocab_size, width)
  for block = 0, config.num_hidden_layers - 1 do
    local name = "model.layers." .. block
    add(name .. ".input_layernorm.weight", width)
    add(name .. ".post_attention_layernorm.weight", width)
    for _, part in ipairs { "q", "k", "v", "o" } do
      local rows = part:find "[kv]" and head * config.num_key_value_heads or width
      add(("%s.self_attn.%s_proj.weight"):format(name, part), rows, width)
      if kind == "qwen2" and part ~= "o" then
        add(("%s.self_attn.%s_proj.bias"):format(name, part), rows)
      elseif kind:find "qwen3" and part:find "[qk]" then
        add(("%s.self_attn.%s_norm.weight"):format(name, part), head)
      end
    end
    if kind == "qwen3_moe" then
      add(name .. ".mlp.gate.weight", config.num_experts, width)
      for id = 0, config.num_experts - 1 do
        gated(name .. ".mlp.experts." .. id, config.moe_intermediate_size)
      end
    else
      gated(name .. ".mlp", config.intermediate_size)
    end
  end
  add("model.norm.weight", width)
  if not config.tie_word_embeddings then
    add("lm_head.weight", config.vocab_size, width)
  end
end

return function(kind, changes)
  local config = {
    model_type = kind,
    vocab_size = 300,
    hidden_size = 64,
    intermediate_size = 96,
    num_hidden_layers = 2,
    num_attention_heads = 4,
    num_key_value_heads = kind == "gpt2" and 4 or 2,
    max_position_embeddings = 700,
    tie_word_embeddings = kind == "gpt2" or kind == "llama",
  }
  if kind == "qwen3_moe" then
    config.num_experts, config.num_experts_per_tok = 8, 2
    config.moe_intermediate_size, config.norm_topk_prob = 64, true
  end
  for key, value in pairs(changes or {}) do
    config[key] = value
  end
  local folder, tensors = system.folder(), {}
  local list_tensors = kind == "gpt2" and gpt2_tensors or decoder_tensors
  list_tensors(config, function(name, rows, columns)
    local is_gain = not columns and name:find "weight$"
    tensors[name] = ml.randn { rows, columns } * 0.15 + (is_gain and 1 or 0)
  end)
  ml.write(folder .. "/model.safetensors", tensors)
  system.write_file(folder .. "/config.json", json.encode(config))
  return folder, tensors
end
