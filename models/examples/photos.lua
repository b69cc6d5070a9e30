-- Learns to sort images from a folder that has a subfolder for each class, and saves the model.
--   moonlet models/examples/photos.lua [FOLDER [NEW_IMAGE_OR_FOLDER]]
-- Without arguments it draws some stripes to learn from.
local ml = require "moonlet"
local nn = ml.nn

local SIZE, EPOCHS = 32, 8

local function draw_stripes(folder)
  for name, layout in pairs { flat = { -1, 1 }, upright = { 1, -1 } } do
    assert(os.execute(("mkdir -p %s/%s"):format(folder, name)))
    ml.seed(#name)
    for number = 1, 40 do
      local side = 24 + number
      local pixels = 0.7 * ml.rand({ side }):reshape(layout) + 0.3 * ml.rand { 3, side, side }
      ml.image(pixels):png(("%s/%s/%d.png"):format(folder, name, number))
    end
  end
  return folder
end

local data = ml.data.images(arg[1] or draw_stripes "stripes", { size = SIZE })
ml.seed(1)
local train, test = data:split(0.8)

local model = ml.model {
  input = { 3, SIZE, SIZE },
  nn.conv2d { filters = 16, kernel = 3, padding = "same", activation = "relu" },
  nn.max_pool2d { size = 2 },
  nn.conv2d { filters = 32, kernel = 3, padding = "same", activation = "relu" },
  nn.global_avg_pool2d(),
  nn.linear { units = #data:classes() },
}
model:compile { loss = "cross_entropy", optimizer = ml.optim.adam { lr = 5e-3 }, batch = 16 }
model:fit(
  train:normalize():augment { flip = true, shift = 2 },
  { epochs = EPOCHS, validation = test }
)
print(("test accuracy %.1f%%"):format(100 * model:evaluate(test).accuracy))
model:save "photos-model"

local saved = ml.load "photos-model"
local new = arg[2] and ml.data.images(arg[2], { size = SIZE }) or test
local ids = saved:predict(new):argmax(2)
for i = 1, arg[2] and #new or math.min(#new, 3) do
  print(("%s: %s"):format(new:file(i), saved:class_name(ids[i])))
end
