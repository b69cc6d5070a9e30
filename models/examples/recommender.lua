-- Predicts ratings from two inputs, a user's id and an item's. The ratings are made up from hidden
-- tastes, so the model must find those to do well on pairs that it has not seen.
--   moonlet models/examples/recommender.lua
local ml = require "moonlet"
local nn = ml.nn

local USERS, ITEMS, TASTES, NOISE = 300, 200, 4, 0.2
local EPOCHS, BATCH = 15, 128

ml.seed(1)
local hidden = 3 + ml.randn({ USERS, TASTES }):matmul(ml.randn { TASTES, ITEMS }) / TASTES ^ 0.5

local function ratings(count)
  local users, items = ml.randint(USERS, { count }), ml.randint(ITEMS, { count })
  local stars = NOISE * ml.randn { count }
  for i = 1, count do
    stars[i] = stars[i] + hidden:at(users[i]):at(items[i])
  end
  return ml.data.tensors({ users, items }, stars)
end

local user, item = ml.input({}, "i32"), ml.input({}, "i32")
local taste = nn.embedding { name = "users", vocab = USERS, units = 8 }(user)
local traits = nn.embedding { name = "items", vocab = ITEMS, units = 8 }(item)
local stars = nn.linear { name = "rating", units = 1 }(taste * traits)
local model = ml.model { inputs = { user, item }, outputs = stars }

local train, test = ratings(15000), ratings(2000)
local lr = ml.schedule.cosine { lr = 0.03, steps = EPOCHS * math.ceil(#train / BATCH) }
local optimizer = ml.optim.adamw { lr = lr, weight_decay = 0.05 }
model:compile { loss = "mse", optimizer = optimizer, batch = BATCH }
model:fit(train, { epochs = EPOCHS, validation = test })
print(("test error %.2f stars; the noise is %.2f"):format(model:evaluate(test).loss ^ 0.5, NOISE))

local scores = model:predict { ml.zeros({ ITEMS }, "i32"), ml.arange(ITEMS):to "i32" }
local best = scores:reshape({ ITEMS }):argmax(1):item()
print(("user 0 should try item %d, and would give it %.1f"):format(best, hidden:at(0):at(best)))
