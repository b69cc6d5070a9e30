-- Qwen3: each head of q and k is normalised before it is turned.
local decoder = require "moonlet.models.lm.decoder"

---@param net moonlet.Network
---@param name string
---@param x moonlet.Value
---@return moonlet.Value
local function normalise_heads(net, name, x)
  local samples, steps, width, head = x:size(1), x:size(2), x:size(3), net.config.head_dim
  local heads = x:reshape { samples, steps, width // head, head }
  return net:rms_norm(name .. "_norm", heads):reshape { samples, steps, width }
end

---@type moonlet.Architecture
return {
  names = decoder.names,
  normalise_heads = normalise_heads,
  forward = decoder.forward { prepare_heads = normalise_heads },
}
