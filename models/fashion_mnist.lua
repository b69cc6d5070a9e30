-- Trains a small convolutional net on Fashion-MNIST.
--   moonlet models/fashion_mnist.lua FOLDER [SEED]
local ml = require "moonlet"
local nn = ml.nn

local EPOCHS, BATCH = 4, 64

ml.seed(tonumber(arg[2]) or 1)
local train, test = ml.data.mnist(arg[1] or "/usr/share/datasets/fashion-mnist")

local model = ml.model {
  input = { 1, 28, 28 },
  nn.conv2d { filters = 16, kernel = 3, padding = "same", bias = false },
  nn.batch_norm(),
  nn.relu(),
  nn.max_pool2d { size = 2 },
  nn.conv2d { filters = 32, kernel = 3, padding = "same", bias = false },
  nn.batch_norm(),
  nn.relu(),
  nn.max_pool2d { size = 2 },
  nn.flatten(),
  nn.linear { units = 128, activation = "relu" },
  nn.linear { units = 10 },
}
local lr = ml.schedule.cosine { lr = 2e-3, steps = EPOCHS * math.ceil(#train / BATCH) }
model:compile { loss = "cross_entropy", optimizer = ml.optim.adam { lr = lr }, batch = BATCH }
print(model:summary())

local start = ml.clock()
model:fit(train, { epochs = EPOCHS })
local seconds = ml.clock() - start

local accuracy = model:evaluate(test).accuracy
print(("test accuracy %.2f%% after %.1f s of training"):format(100 * accuracy, seconds))
