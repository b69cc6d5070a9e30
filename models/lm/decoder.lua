-- The pre-norm decoder that Llama and its relatives share.
local decoder = {}

-- Hugging Face's names, and those in a GGUF file; # is a block's number.
decoder.names = {
  ["model.embed_tokens"] = "token_embd",
  ["model.layers.#.input_layernorm"] = "blk.#.attn_norm",
  ["model.layers.#.self_attn.q_proj"] = "blk.#.attn_q",
  ["model.layers.#.self_attn.k_proj"] = "blk.#.attn_k",
  ["model.layers.#.self_attn.v_proj"] = "blk.#.attn_v",
  ["model.layers.#.self_attn.o_proj"] = "blk.#.attn_output",
  ["model.layers.#.self_attn.q_norm"] = "blk.#.attn_q_norm",
  ["model.layers.#.self_attn.k_norm"] = "blk.#.attn_k_norm",
  ["model.layers.#.post_attention_layernorm"] = "blk.#.ffn_norm",
  ["model.layers.#.mlp.gate_proj"] = "blk.#.ffn_gate",
  ["model.layers.#.mlp.up_proj"] = "blk.#.ffn_up",
  ["model.layers.#.mlp.down_proj"] = "blk.#.ffn_down",
  ["model.layers.#.mlp.gate"] = "blk.#.ffn_gate_inp",
  ["model.layers.#.mlp.experts.gate_proj"] = "blk.#.ffn_gate_exps",
  ["model.layers.#.mlp.experts.up_proj"] = "blk.#.ffn_up_exps",
  ["model.layers.#.mlp.experts.down_proj"] = "blk.#.ffn_down_exps",
  ["model.norm"] = "output_norm",
  ["lm_head"] = "output",
}

---@class moonlet.DecoderParts
---@field prepare_heads? fun(net: moonlet.Network, name: string, x: moonlet.Value): moonlet.Value
---@field feed_forward? fun(net: moonlet.Network, name: string, x: moonlet.Value): moonlet.Value

---@param net moonlet.Network
---@param name string
---@param x moonlet.Value
---@return moonlet.Value
function decoder.gated(net, name, x)
  local width = net.config.intermediate_size
  local gate, up =
    net:linear(name .. ".gate_proj", x, width), net:linear(name .. ".up_proj", x, width)
  return net:linear(name .. ".down_proj", gate:swiglu(up), x:size(-1))
end

---@param net moonlet.Network
---@param name string
---@param x moonlet.Value
---@param parts moonlet.DecoderParts
---@return moonlet.Value
local function attention(net, name, x, parts)
  local config = net.config
  local shared_width = config.num_key_value_heads * config.head_dim
  local q = net:linear(name .. ".q_proj", x, config.num_attention_heads * config.head_dim)
  local k = net:linear(name .. ".k_proj", x, shared_width)
  local v = net:linear(name .. ".v_proj", x, shared_width)
  if parts.prepare_heads then
    q, k = parts.prepare_heads(net, name .. ".q", q), parts.prepare_heads(net, name .. ".k", k)
  end
  return net:linear(name .. ".o_proj", net:attend(net:rotate(q), net:rotate(k), v), x:size(-1))
end

---@param parts moonlet.DecoderParts
---@return fun(net: moonlet.Network, ids: moonlet.Value): moonlet.Value
function decoder.forward(parts)
  return function(net, ids)
    net:expect { hidden_act = "silu", use_sliding_window = false, partial_rotary_factor = 1 }
    local x = net:embed("model.embed_tokens", ids, net.config.vocab_size)
    for block = 0, net.config.num_hidden_layers - 1 do
      local name = "model.layers." .. block
      x = x
        + attention(net, name .. ".self_attn", net:rms_norm(name .. ".input_layernorm", x), parts)
      local normed = net:rms_norm(name .. ".post_attention_layernorm", x)
      x = x + (parts.feed_forward or decoder.gated)(net, name .. ".mlp", normed)
    end
    return net:head("lm_head", net:rms_norm("model.norm", net:scored(x)), "model.embed_tokens")
  end
end

return decoder
