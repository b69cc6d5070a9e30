-- A generative adversarial network learns to draw points on a ring.
--   moonlet models/examples/gan.lua [STEPS]
local ml = require "moonlet"
local nn = ml.nn

local NOISE, WIDTH, BATCH, RADIUS = 4, 64, 128, 2
local steps = tonumber(arg[1]) or 2000

local function network(name, inputs, outputs)
  return ml.model {
    name = name,
    input = { inputs },
    nn.linear { units = WIDTH, activation = "relu" },
    nn.linear { units = WIDTH, activation = "relu" },
    nn.linear { units = outputs },
  }
end

local function radii(points)
  return (points * points):sum(2):sqrt()
end

local function ring(count)
  local points = ml.randn { count, 2 }
  return RADIUS * points / radii(points):reshape { count, 1 } + 0.05 * ml.randn { count, 2 }
end

local function compile(model, batch, train)
  local lr = ml.schedule.linear { lr = 2e-3, steps = steps }
  local optimizer = ml.optim.adam { lr = lr, beta1 = 0.5 }
  model:compile {
    loss = "sigmoid_cross_entropy",
    optimizer = optimizer,
    batch = batch,
    train = train,
  }
end

ml.seed(1)
local generator, critic = network("generator", NOISE, 2), network("critic", 2, 1)
compile(critic, 2 * BATCH)

-- This model shares the weights of both, and updates only the generator's.
local noise = ml.input { NOISE }
local forger = ml.model { inputs = noise, outputs = critic(generator(noise)) }
compile(forger, BATCH, "^generator")

local real = ml.ones { BATCH, 1 }
local real_then_fake = ml.concat({ real, ml.zeros { BATCH, 1 } }, 1)
for _ = 1, steps do
  local fakes = generator:predict(ml.randn { BATCH, NOISE })
  critic:step(ml.concat({ ring(BATCH), fakes }, 1), real_then_fake)
  forger:step(ml.randn { BATCH, NOISE }, real)
end

local points, canvas = generator:predict(ml.randn { 1000, NOISE }), {}
for _, point in ipairs(points:totable()) do
  canvas[math.floor(8.5 + 3 * point[2]) * 1000 + math.floor(20.5 + 6 * point[1])] = "*"
end
for row = 0, 16 do
  for column = 0, 40 do
    io.write(canvas[row * 1000 + column] or " ")
  end
  io.write "\n"
end
print(("mean distance from the ring %.3f"):format((radii(points) - RADIUS):abs():mean():item()))
