-- Qwen2 and Qwen2.5: Llama with biases on q, k and v, which the file's tensors bring.
local decoder = require "moonlet.models.lm.decoder"

---@type moonlet.Architecture
return { names = decoder.names, forward = decoder.forward {} }
