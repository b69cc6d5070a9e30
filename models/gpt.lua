local ml = require "moonlet"
local check = require "moonlet.check"
local nn = ml.nn

local OPTIONS = {
  vocab = { "integer", default = 256, min = 1 },
  context = { "integer", default = 128, min = 1 },
  width = { "integer", default = 256, min = 1 },
  heads = { "integer", default = 4, min = 1 },
  blocks = { "integer", default = 4, min = 1 },
}

local function attend(x, name, heads)
  local width = x:size(3)
  local packed = nn.linear { name = name .. ".c_attn", units = 3 * width }(x)
  local function part(index)
    return packed:slice(3, (index - 1) * width + 1, index * width)
  end
  local mixed = ml.attention(part(1), part(2), part(3), { heads = heads, causal = true })
  return nn.linear { name = name .. ".c_proj", units = width }(mixed)
end

local function feed_forward(x, name)
  local wide = nn.linear { name = name .. ".c_fc", units = 4 * x:size(3), activation = "gelu" }(x)
  return nn.linear { name = name .. ".c_proj", units = x:size(3) }(wide)
end

--- A pre-norm decoder with nanoGPT's weight names, from N x context ids to N x context x vocab
--- logits. The output layer has weights of its own.
---@param options? table see OPTIONS
---@return moonlet.Model
return function(options)
  local size = check.options("gpt", OPTIONS, options)
  local ids = ml.input({ size.context }, "i32")
  local x = nn.embedding { name = "transformer.wte", vocab = size.vocab, units = size.width }(ids)
  local positions =
    nn.embedding { name = "transformer.wpe", vocab = size.context, units = size.width }
  x = x + positions(ml.arange(size.context):to "i32")
  for block = 0, size.blocks - 1 do
    local name = "transformer.h." .. block
    x = x + attend(nn.layer_norm { name = name .. ".ln_1" }(x), name .. ".attn", size.heads)
    x = x + feed_forward(nn.layer_norm { name = name .. ".ln_2" }(x), name .. ".mlp")
  end
  x = nn.layer_norm { name = "transformer.ln_f" }(x)
  x = nn.linear { name = "lm_head", units = size.vocab, bias = false }(x)
  return ml.model { inputs = ids, outputs = x }
end
