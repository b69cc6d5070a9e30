-- Qwen3 with a mixture of experts in place of the feed-forward layers. For inference.
local decoder = require "moonlet.models.lm.decoder"
local qwen3 = require "moonlet.models.lm.qwen3"

---@param net moonlet.Network
---@param name string
---@param x moonlet.Value
---@return moonlet.Value
local function mixture(net, name, x)
  local config = net.config
  if not net.parts.source.tensors[name .. ".gate.weight"] then
    return decoder.gated(net, name, x)
  end
  local scores = net:project(name .. ".gate", x, config.num_experts):softmax()
  local shares, ids = scores:topk(config.num_experts_per_tok)
  if config.norm_topk_prob then
    shares = shares / shares:sum(3, { keep = true })
  end
  return net:experts(name .. ".experts", x, ids, shares)
end

---@type moonlet.Architecture
return {
  names = decoder.names,
  inference_only = true,
  forward = decoder.forward { prepare_heads = qwen3.normalise_heads, feed_forward = mixture },
}
