-- Moonlet's side of the `lm` group.
local ml = require "moonlet"

local lm_work = {}

function lm_work.train(path, tokens, memory, batch)
  local lm = ml.lm.load(path, { memory = memory }):lora { rank = 8, alpha = 16, targets = "all" }
  local shape = { batch or 1, tokens }
  lm:compile { optimizer = ml.optim.adamw { lr = 1e-6 }, batch = shape[1], context = tokens }
  local vocabulary = lm.source.config.vocab_size
  local x, y = ml.randint(vocabulary, shape, "i32"), ml.randint(vocabulary, shape, "i32")
  return function()
    lm:step(x, y)
  end
end

-- A new prompt each time, since the model remembers the last one.
function lm_work.generate(path, prompt_tokens, new_tokens)
  local lm = ml.lm.load(path)
  return function()
    local prompt = ml.randint(lm.source.config.vocab_size, { prompt_tokens })
    lm:generate(prompt, { max_tokens = new_tokens, stop = false })
  end
end

-- Four wide Llama blocks with random weights, and llama.cpp's usual type for the output layer.
function lm_work.write_wide(path, dtype)
  local width, inner, vocabulary, shared = 2048, 8192, 32000, 512
  local tensors = {}
  local function matrix(name, rows, columns, own_dtype)
    tensors[name .. ".weight"] = {
      dtype = own_dtype or dtype,
      shape = { rows, columns },
      make = function()
        return ml.randn { rows, columns } * 0.02
      end,
    }
  end
  matrix("token_embd", vocabulary, width)
  matrix("output", vocabulary, width, "q6_k")
  tensors["output_norm.weight"] = ml.ones { width }
  for block = 0, 3 do
    local prefix = ("blk.%d."):format(block)
    for name, shape in pairs {
      attn_q = { width, width },
      attn_k = { shared, width },
      attn_v = { shared, width },
      attn_output = { width, width },
      ffn_gate = { inner, width },
      ffn_up = { inner, width },
      ffn_down = { width, inner },
    } do
      matrix(prefix .. name, shape[1], shape[2])
    end
    tensors[prefix .. "attn_norm.weight"] = ml.ones { width }
    tensors[prefix .. "ffn_norm.weight"] = ml.ones { width }
  end
  ml.write(path, tensors, {
    ["general.architecture"] = "llama",
    ["llama.block_count"] = 4,
    ["llama.context_length"] = 2048,
    ["llama.embedding_length"] = width,
    ["llama.feed_forward_length"] = inner,
    ["llama.attention.head_count"] = 32,
    ["llama.attention.head_count_kv"] = 8,
    ["llama.attention.layer_norm_rms_epsilon"] = 1e-5,
    ["llama.vocab_size"] = vocabulary,
    ["tokenizer.ggml.model"] = "no_vocab",
  })
end

return lm_work
