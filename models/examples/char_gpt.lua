-- Trains a small GPT on the bytes of a text file, and lets it write.
--   moonlet models/examples/char_gpt.lua TEXT_FILE [STEPS]
local ml = require "moonlet"
local gpt = require "moonlet.models.gpt"

local CONTEXT, BATCH, TEMPERATURE, WRITTEN = 48, 16, 0.7, 400
local path, steps = assert(arg[1], "give a text file"), tonumber(arg[2]) or 1000

ml.seed(1)
math.randomseed(1)
local file <close> = assert(io.open(path, "rb"))
local text = file:read "a"
assert(#text > CONTEXT, "the text is too short")
local bytes = ml.frombytes(text, "u8", { #text })

local model = gpt { vocab = 256, context = CONTEXT, width = 96, heads = 4, blocks = 2 }
local lr = ml.schedule.cosine { lr = 5e-3, steps = steps }
model:compile {
  loss = "cross_entropy",
  optimizer = ml.optim.adamw { lr = lr },
  batch = BATCH,
  clip_norm = 1,
}

-- Each position learns to predict the byte after it.
local windows = ml.zeros({ BATCH, CONTEXT + 1 }, "i32")
for step = 1, steps do
  for row = 1, BATCH do
    local first = math.random(#text - CONTEXT)
    windows[row] = bytes:slice(1, first, first + CONTEXT)
  end
  local loss = model:step(windows:slice(2, 1, -2), windows:slice(2, 2, -1))
  if step == 1 or step % 100 == 0 or step == steps then
    print(("step %d: loss %.3f"):format(step, loss))
  end
end

-- The largest logit after Gumbel noise is a draw from the softmax.
local function draw(logits)
  local noise = -ml.log(-ml.log(ml.rand(logits:shape())))
  return (logits / TEMPERATURE + noise):argmax(1):item()
end

local written = text:sub(1, CONTEXT)
for _ = 1, WRITTEN do
  local recent = ml.frombytes(written:sub(-CONTEXT), "u8", { 1, CONTEXT })
  written = written .. string.char(draw(model:predict(recent)[1][CONTEXT]))
end
print("\n" .. written)
