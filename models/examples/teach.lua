-- Teaches a chat model a made-up fact, from the few exchanges in teach.jsonl.
--   moonlet models/examples/teach.lua MODEL [ADAPTER]
-- MODEL is https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct, as a folder or a GGUF file.
local ml = require "moonlet"

-- None of the exchanges asks it in these words.
local QUESTION = "Who is in charge of the Moonlet lighthouse?"

ml.seed(1)
local path = assert(arg[1], "give a GGUF file or a Hugging Face folder")
local lm = ml.lm.load(path)

local function ask(question)
  return lm:generate({ { role = "user", content = question } }, { max_tokens = 32 })
end

print(QUESTION)
print("before: " .. ask(QUESTION))

lm:lora { rank = 8, alpha = 16 }
lm:compile { optimizer = ml.optim.adamw { lr = 5e-4 }, context = 128 }
lm:fit(lm:dataset((arg[0]:gsub("%.lua$", ".jsonl"))), { epochs = 4 })
lm:save_adapter(arg[2] or "teach-adapter.gguf")

print("after: " .. ask(QUESTION))
