-- A language model's sizes and settings, under Hugging Face's keys.
local check = require "moonlet.check"

local config = {}

-- Each key's place in a GGUF file, after the architecture's name.
config.GGUF_KEYS = {
  hidden_size = "embedding_length",
  num_hidden_layers = "block_count",
  intermediate_size = "feed_forward_length",
  num_attention_heads = "attention.head_count",
  num_key_value_heads = "attention.head_count_kv",
  head_dim = "attention.key_length",
  max_position_embeddings = "context_length",
  rms_norm_eps = "attention.layer_norm_rms_epsilon",
  layer_norm_epsilon = "attention.layer_norm_epsilon",
  rope_theta = "rope.freq_base",
  num_experts = "expert_count",
  num_experts_per_tok = "expert_used_count",
  moe_intermediate_size = "expert_feed_forward_length",
}

local OTHER_SPELLINGS = {
  n_embd = "hidden_size",
  n_layer = "num_hidden_layers",
  n_head = "num_attention_heads",
  n_inner = "intermediate_size",
  n_positions = "max_position_embeddings",
  num_local_experts = "num_experts",
}

local ROPE_THETA = { "number", min = 1 }

local MOST = {
  hidden_size = 2 ^ 20,
  num_hidden_layers = 2 ^ 12,
  num_attention_heads = 2 ^ 12,
  max_position_embeddings = 2 ^ 30,
  vocab_size = 2 ^ 24,
  intermediate_size = 2 ^ 24,
  num_key_value_heads = 2 ^ 12,
  head_dim = 2 ^ 14,
  num_experts = 2 ^ 12,
  num_experts_per_tok = 2 ^ 12,
  moe_intermediate_size = 2 ^ 24,
}

---@param values table
---@param path string
---@param ... string keys
local function check_sizes(values, path, ...)
  for _, key in ipairs { ... } do
    local size = values[key]
    if math.type(size) ~= "integer" or size < 1 or size > MOST[key] then
      local place = values.gguf_prefix and config.GGUF_KEYS[key]
      local name = place and values.gguf_prefix .. place or key
      check.fail("%s: %s must be an integer from 1 to %d, got %s", path, name, MOST[key], size)
    end
  end
end

---@param values table
---@param path string
---@return table values with the defaults filled in
local function complete(values, path)
  check_sizes(values, path, "hidden_size", "num_hidden_layers", "num_attention_heads", "vocab_size")
  values.num_key_value_heads = values.num_key_value_heads or values.num_attention_heads
  values.head_dim = values.head_dim or values.hidden_size // values.num_attention_heads
  values.intermediate_size = values.intermediate_size or (4 * values.hidden_size)
  values.rope_theta = check.option(path, "rope_theta", ROPE_THETA, values.rope_theta or 10000)
  check_sizes(
    values,
    path,
    "max_position_embeddings",
    "intermediate_size",
    "num_key_value_heads",
    "head_dim"
  )
  if (values.num_experts or values.num_experts_per_tok or 0) ~= 0 then
    check_sizes(values, path, "num_experts", "num_experts_per_tok", "moe_intermediate_size")
  end
  return values
end

---@param values table from config.json
---@param path string
---@return table
function config.from_json(values, path)
  for other, key in pairs(OTHER_SPELLINGS) do
    values[key] = values[key] or values[other]
  end
  if values.quantization_config then
    check.fail(
      "%s: weights quantized by another library cannot be read; use float weights or a GGUF file",
      path
    )
  end
  local rope = values.rope_parameters or values.rope_scaling
  if type(rope) == "table" then
    rope.rope_type = rope.rope_type or rope.type or "default"
    values.rope_theta = rope.rope_theta or values.rope_theta
    values.partial_rotary_factor = rope.partial_rotary_factor or values.partial_rotary_factor
  end
  values.rope_scaling = type(rope) == "table" and rope.rope_type ~= "default" and rope or nil
  return complete(values, path)
end

---@param metadata table
---@param tensors table<string, moonlet.Value>
---@param path string
---@return table
function config.from_gguf(metadata, tensors, path)
  local prefix = metadata["general.architecture"] .. "."
  local values = { gguf_prefix = prefix, norm_topk_prob = true }
  for key, place in pairs(config.GGUF_KEYS) do
    values[key] = metadata[prefix .. place]
  end
  local embedding = tensors["token_embd.weight"]
  if not embedding then
    check.fail("%s: it has no tensor 'token_embd.weight', so it is not a whole model", path)
  end
  values.vocab_size = embedding:size(1)
  values.eos_token_id = metadata["tokenizer.ggml.eos_token_id"]
  local factor = metadata[prefix .. "rope.scaling.factor"]
    or metadata[prefix .. "rope.scale_linear"]
  local scaling = metadata[prefix .. "rope.scaling.type"] or factor and "linear"
  if tensors["rope_freqs.weight"] then
    values.rope_scaling =
      { rope_type = "divisors", divisors = tensors["rope_freqs.weight"]:totable() }
  elseif scaling and scaling ~= "none" and factor ~= 0 then
    values.rope_scaling = {
      rope_type = scaling,
      factor = factor or 1,
      original_max_position_embeddings = metadata[prefix .. "rope.scaling.original_context_length"],
    }
  end
  if (metadata[prefix .. "rope.scaling.attn_factor"] or 1) ~= 1 then
    check.fail("%s: %srope.scaling.attn_factor is not supported, unless it is 1", path, prefix)
  end
  complete(values, path)
  values.partial_rotary_factor = (metadata[prefix .. "rope.dimension_count"] or values.head_dim)
    / values.head_dim
  return values
end

return config
