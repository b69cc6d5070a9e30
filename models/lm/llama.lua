-- Llama 2 and 3, and models of that form such as SmolLM2.
local decoder = require "moonlet.models.lm.decoder"

---@type moonlet.Architecture
return { names = decoder.names, gguf_interleaves = true, forward = decoder.forward {} }
