-- GPT-2.
local names = {
  ["transformer.wte"] = "token_embd",
  ["transformer.wpe"] = "position_embd",
  ["transformer.h.#.ln_1"] = "blk.#.attn_norm",
  ["transformer.h.#.attn.c_attn"] = "blk.#.attn_qkv",
  ["transformer.h.#.attn.c_proj"] = "blk.#.attn_output",
  ["transformer.h.#.ln_2"] = "blk.#.ffn_norm",
  ["transformer.h.#.mlp.c_fc"] = "blk.#.ffn_up",
  ["transformer.h.#.mlp.c_proj"] = "blk.#.ffn_down",
  ["transformer.ln_f"] = "output_norm",
  ["lm_head"] = "output",
}

---@param net moonlet.Network
---@param ids moonlet.Value
---@return moonlet.Value
local function forward(net, ids)
  local config = net.config
  local width = config.hidden_size
  net:expect {
    activation_function = "gelu_new",
    scale_attn_weights = true,
    scale_attn_by_inverse_layer_idx = false,
  }
  local x = net:embed("transformer.wte", ids, config.vocab_size)
    + net:embed("transformer.wpe", net.positions, config.max_position_embeddings)
  for block = 0, config.num_hidden_layers - 1 do
    local name = "transformer.h." .. block
    local qkv = net:linear(name .. ".attn.c_attn", net:layer_norm(name .. ".ln_1", x), 3 * width)
    x = x + net:linear(name .. ".attn.c_proj", net:attend(qkv:split(3, { parts = 3 })), width)
    local wide =
      net:linear(name .. ".mlp.c_fc", net:layer_norm(name .. ".ln_2", x), config.intermediate_size)
    x = x + net:linear(name .. ".mlp.c_proj", wide:tanh_gelu(), width)
  end
  return net:head("lm_head", net:layer_norm("transformer.ln_f", net:scored(x)), "transformer.wte")
end

---@param name string as in a folder
---@return string? name nil for a stored causal mask
---@return boolean transposed
local function adopt(name)
  name = (name:find "^transformer%." or name:find "^lm_head") and name or "transformer." .. name
  if name:find "%.attn%.bias$" or name:find "%.attn%.masked_bias$" then
    return nil, false
  end
  return name, name:find "%.c_%a+%.weight$" ~= nil
end

---@type moonlet.Architecture
return { names = names, adopt = adopt, forward = forward }
