-- Transfer learning: a new head on a frozen ResNet-18 that was trained on ImageNet.
--   moonlet models/examples/transfer.lua WEIGHTS [FASHION_MNIST_FOLDER]
-- WEIGHTS is model.safetensors from https://huggingface.co/timm/resnet18.a1_in1k
local ml = require "moonlet"
local resnet18 = require "moonlet.models.resnet18"
local nn = ml.nn

local SCALE, SAMPLES, EPOCHS, BATCH = 3, 1000, 2, 32
local MEAN = ml.tensor({ 0.485, 0.456, 0.406 }):reshape { 3, 1, 1 }
local DEVIATION = ml.tensor({ 0.229, 0.224, 0.225 }):reshape { 3, 1, 1 }

local function first_samples(data)
  local x, y = ml.zeros { SAMPLES, 1, 28, 28 }, ml.zeros({ SAMPLES }, "i32")
  for i = 1, SAMPLES do
    x[i], y[i] = data:get(i)
  end
  return ml.data.tensors(x, y)
end

ml.seed(1)
local train, test = ml.data.mnist(arg[2] or "/usr/share/datasets/fashion-mnist")

-- The file's own head has no place in the backbone, so the names need not all match.
local backbone = resnet18 { form = "imagenet", size = 28 * SCALE, head = false }
backbone:load_weights(assert(arg[1], "give the weights file"), { strict = false })
backbone:freeze()

-- Broadcasting turns the one grey channel into ImageNet's three.
local grey = ml.input { 1, 28, 28 }
local colour = (nn.upsample2d { scale = SCALE, mode = "bilinear" }(grey) - MEAN) / DEVIATION
local features = nn.batch_norm { name = "head_norm" }(backbone(colour))
local model =
  ml.model { inputs = grey, outputs = nn.linear { name = "head", units = 10 }(features) }

local lr = ml.schedule.cosine { lr = 5e-3, steps = EPOCHS * math.ceil(SAMPLES / BATCH) }
model:compile { loss = "cross_entropy", optimizer = ml.optim.adam { lr = lr }, batch = BATCH }
model:fit(first_samples(train), { epochs = EPOCHS })
local accuracy = model:evaluate(first_samples(test)).accuracy
print(("test accuracy %.1f%% from %d training images"):format(100 * accuracy, SAMPLES))
