-- Tiny models that, between them, hold each op and each part of a description.
local ml = require "moonlet"
local system = require "support.system"
local nn = ml.nn

local models = {}

-- A shape with `ids` stands for an input of integers.
local function add(shapes, forward, settings)
  local inputs = {}
  for position, shape in ipairs(shapes) do
    inputs[position] = ml.input({ table.unpack(shape) }, shape.ids and "i32" or "f32")
  end
  local model = ml.model { inputs = inputs, outputs = forward(table.unpack(inputs)) }
  settings = settings or { loss = "mse", optimizer = ml.optim.sgd() }
  settings.batch = settings.batch or 2
  model:compile(settings)
  models[#models + 1] = model
  return model
end

local IMAGE, STEPS, ROW = { 2, 4, 4 }, { 3, 4 }, { 4 }

add({ IMAGE }, function(x)
  x = nn.batch_norm()(nn.conv2d { filters = 2, kernel = 3, padding = "same" }(x)):relu()
  return nn.avg_pool2d { size = 2 }(nn.max_pool2d { size = 2 }(x))
end)
add({ IMAGE }, function(x)
  x = nn.group_norm { groups = 2 }(nn.conv2d_transpose { filters = 2, kernel = 2, stride = 2 }(x))
  return nn.adaptive_avg_pool2d { size = 3 }(nn.upsample2d { mode = "bilinear" }(x))
end)
add({ IMAGE }, function(x)
  x = nn.random_translate { fraction = 0.3 }(nn.random_flip()(nn.gaussian_noise()(x)))
  return nn.dropout { rate = 0.5 }(nn.depthwise_conv2d { kernel = 3 }(x))
end)
add({ { -1, 4 }, { ids = true } }, function(x, lengths)
  return nn.lstm { units = 2, sequences = true }(x, lengths)
end, { loss = "mse", optimizer = ml.optim.sgd(), max_length = 3 })
add({ STEPS }, function(x)
  return nn.gru { units = 2, stateful = true }(nn.positional_encoding()(x))
end)
add({ { 3, ids = true } }, function(ids)
  local x = nn.layer_norm()(nn.embedding { vocab = 5, units = 4 }(ids))
  return ml.attention(ml.rotary_embedding(x), x, x, { heads = 2, causal = true })
end)
add({ STEPS }, function(x)
  x = nn.rms_norm()(x):pad { axis = 2, before = 1 }
  local y = x:slice { axis = 2, last = x:size(1) }:flip(2):transpose(2, 3)
  return ml.concat({ y, ml.matmul(x, y) }, 3):cumsum(2):sum(3):softmax()
end)
add({ ROW, { 2, ids = true } }, function(x, ids)
  x = nn.prelu()(x)
  local hot = ml.one_hot(ids, 3):mean(3) + ml.arange(x:size(1)):to("f32"):unsqueeze(2)
  return ml.where(x:topk(2):gt(0), x:gather(ids, 2):clamp(0, 1), hot:detach()) * x:std()
end)
add(
  { ROW },
  nn.centroid_knn { classes = 2 },
  { loss = "cross_entropy", optimizer = ml.optim.sgd() }
)
add({ { 1, 4 }, { 1, 4 } }, function(x, turns)
  return ml.rotate(x, turns:select(1, 1))
end, {})
add({ STEPS }, function(x)
  local _, weights = nn.multi_head_attention { heads = 2, return_weights = true }(x)
  return nn.global_max_pool2d()(weights):log_softmax()
end)
add({ ROW, { ids = true } }, function(x, ids)
  x = nn.prelu()(x)
  return x:max(2):unsqueeze(2):expand { x:size(1), 4 } * ml.cross_entropy(x, ids):sum()
end)
add({ { 1, 2 }, { 1, ids = true } }, function(x, before)
  return nn.cached_attention { capacity = 3 }(x, x, x, before)
end, { batch = 1 })
add({ { 1, 2 }, { 1, 2, ids = true } }, function(x, ids)
  local weight = nn.parameter { shape = { 2, 2 } }(x)
  return ml.expert(x, x, ids, x, weight, weight, weight, { id = 1 })
end, {})
add({ { 32 } }, nn.linear { units = 2 }, {}):quantize "q4_0"

local function distance(output, label)
  return (output - label):abs()
end
add(
  { ROW },
  nn.linear { units = 2 },
  { loss = distance, optimizer = ml.optim.adam(), memory = "1MiB" }
)

local rate = ml.schedule.warmup { steps = 3, after = ml.schedule.cosine { lr = 0.1, steps = 9 } }
local table_of = system.write_file(system.folder() .. "/a.csv", "a,b,y\n1,x,u\n2,z,v\n3,x,u\n")
local data = ml.data.csv(table_of, { label = "y" }):normalize()
local trained = add({ { 3 } }, nn.linear { units = 2 }, {
  loss = ml.loss.cross_entropy { class_weights = ml.tensor { 1, 2 } },
  optimizer = ml.optim.adamw { lr = rate },
  accumulate = 3,
  clip_norm = 1,
})
trained:fit(data, { quiet = true })
trained:step(ml.rand { 2, 3 }, ml.tensor({ 0, 1 }, "i32"))

return models
