-- Few-shot classification. A net learns features from six kinds of clothing; the other four kinds
-- are then learnt from five pictures each, by their centroids in that feature space.
--   moonlet models/examples/few_shot.lua [FASHION_MNIST_FOLDER]
local ml = require "moonlet"
local nn = ml.nn

local KNOWN, NEW = { 0, 2, 5, 6, 8, 9 }, { 1, 3, 4, 7 }
local SHOTS, BATCH = 5, 64

-- The first pictures of each of `kinds`, labelled by their place in that list.
local function subset(data, kinds, each)
  local x, y = ml.zeros { #kinds * each, 1, 28, 28 }, ml.zeros({ #kinds * each }, "i32")
  for place, kind in ipairs(kinds) do
    local found = 0
    for i = 1, #data do
      local picture, label = data:get(i)
      if label:item() == kind then
        found = found + 1
        x[(place - 1) * each + found], y[(place - 1) * each + found] = picture, place - 1
      end
      if found == each then
        break
      end
    end
  end
  return ml.data.tensors(x, y)
end

ml.seed(1)
local train, test = ml.data.mnist(arg[1] or "/usr/share/datasets/fashion-mnist")

local features = ml.model {
  input = { 1, 28, 28 },
  nn.conv2d { filters = 16, kernel = 3, activation = "relu" },
  nn.max_pool2d { size = 2 },
  nn.conv2d { filters = 32, kernel = 3, activation = "relu" },
  nn.max_pool2d { size = 2 },
  nn.flatten(),
}
local classifier = ml.model { input = { 1, 28, 28 }, features, nn.linear { units = #KNOWN } }
classifier:compile { loss = "cross_entropy", optimizer = ml.optim.adam {}, batch = BATCH }
classifier:fit(subset(train, KNOWN, 2000), { epochs = 2 })
features:freeze()

-- One pass gives the centroids; nothing here has a gradient.
local nearest = ml.model {
  input = { 1, 28, 28 },
  features,
  nn.l2_norm(),
  nn.centroid_knn { classes = #NEW },
}
nearest:compile { loss = "cross_entropy", optimizer = ml.optim.sgd {}, batch = BATCH }
nearest:fit(subset(train, NEW, SHOTS), { quiet = true })
local accuracy = nearest:evaluate(subset(test, NEW, 500)).accuracy
print(("%.1f%% right on %d new kinds from %d pictures each"):format(100 * accuracy, #NEW, SHOTS))
