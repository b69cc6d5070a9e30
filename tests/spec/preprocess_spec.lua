local ml = require "moonlet"
local support = require "support"
local nn = ml.nn
local fails = support.fails

local SAMPLES, SIDE = 64, 4
local picture = (ml.arange(SIDE * SIDE):to "f32" + 1):reshape { 1, SIDE, SIDE }
local batch = picture:expand { SAMPLES, 1, SIDE, SIDE }

--- What `layer` makes of `batch` in training, and the gradient of half its squares at the input.
--- Each is read from the gradient of a weight of zeros that has a row for every sample.
local function in_training(layer)
  local x, rows = ml.input { 1, SIDE, SIDE }, ml.input({}, "i64")
  local function offset(name)
    return nn.parameter({ name = name, shape = batch:shape(), init = "zeros" })():lookup(rows)
  end
  local y = layer(x + offset "before") + offset "after"
  local model = support.reloaded(ml.model { inputs = { x, rows }, outputs = y })
  model:compile { loss = "mse", optimizer = ml.optim.sgd { lr = 1 }, batch = SAMPLES }
  local _, gradients = model:gradients({ batch, ml.arange(SAMPLES):to "i64" }, batch * 0)
  local scale = SAMPLES * SIDE * SIDE / 2
  return gradients["after.weight"] * scale, gradients["before.weight"] * scale
end

--- Fails unless `images` holds each of `expected`, and nothing else.
local function holds_exactly(expected, images)
  local function set_of(list)
    local set = {}
    for i = 1, #list do
      set[table.concat(list[i]:to("i32"):flatten():totable(), " ")] = true
    end
    return set
  end
  assert.same(set_of(expected), set_of(images))
end

describe("random preprocessing", function()
  before_each(function()
    ml.seed(5)
  end)

  for direction, expected in pairs {
    horizontal = { picture, picture:flip(3) },
    vertical = { picture, picture:flip(2) },
    both = { picture, picture:flip(2), picture:flip(3), picture:flip(2):flip(3) },
  } do
    it("flips each sample on its own: " .. direction, function()
      local images, gradient = in_training(nn.random_flip { direction = direction })
      holds_exactly(expected, images)
      assert.same(batch:totable(), gradient:totable())
    end)
  end

  it("flips the same axis of a permuted image", function()
    local images = in_training(function(x)
      return nn.random_flip()(x:transpose(3, 4)):transpose(3, 4)
    end)
    holds_exactly({ picture, picture:flip(2) }, images)
  end)

  it("shifts by up to the fraction, and passes gradients to the pixels that stay", function()
    local framed, expected = picture:pad(2, 1, 1):pad(3, 1, 1), {}
    for top = 1, 3 do
      for left = 1, 3 do
        table.insert(expected, framed:slice(2, top, top + SIDE - 1):slice(3, left, left + SIDE - 1))
      end
    end
    local images, gradient = in_training(nn.random_translate { fraction = 0.3 })
    holds_exactly(expected, images)
    assert.same(gradient:totable(), (batch * gradient:gt(0)):totable())
    assert.same(images:flatten(2):sum(2):totable(), gradient:flatten(2):sum(2):totable())
  end)

  it("does nothing in inference", function()
    local model =
      ml.model { input = { 1, SIDE, SIDE }, nn.random_flip(), nn.random_translate { fraction = 1 } }
    assert.same(batch:totable(), model:predict(batch):totable())
  end)
end)

describe("l2_norm", function()
  it("gives each sample a norm of 1, and leaves zeros alone", function()
    support.close(
      nn.l2_norm()(ml.tensor { { 3, -4 }, { 0, 0 } }),
      ml.tensor { { 0.6, -0.8 }, { 0, 0 } }
    )
    support.check_gradients(nn.l2_norm(), { ml.tensor { { { 1, -2 }, { 0.5, 3 } } } })
  end)
end)

describe("centroid_knn", function()
  local x = ml.tensor { { 0, 0 }, { 10, 10 }, { 3, 0 }, { 0, 12 }, { 99, 99 } }
  local labels = ml.tensor({ 0, 1, 0, 0, -100 }, "i32")

  local function classifier(samples)
    local model = ml.model { input = { 2 }, nn.centroid_knn { name = "knn", classes = 3 } }
    model:compile { loss = "cross_entropy", optimizer = ml.optim.sgd { lr = 1 }, batch = samples }
    return model
  end

  for _, samples in ipairs { 2, 5 } do
    it("learns exact means in batches of " .. samples, function()
      local model = classifier(samples)
      model:fit(ml.data.tensors(x, labels), { epochs = 1, quiet = true })
      model = support.reloaded(model)
      assert.same({ 3, 1, 0 }, model:weights()["knn.counts"]:totable())
      support.close(model:weights()["knn.centroids"], ml.tensor { { 1, 4 }, { 10, 10 }, { 0, 0 } })
      support.close(
        model:predict(ml.tensor { { 4, 8 } }),
        ml.tensor { { -5, -math.sqrt(40), -1e9 } }
      )
    end)
  end

  it("learns from one-hot labels", function()
    local model = classifier(2)
    model:step(x:slice(1, 1, 2), ml.tensor { { 0, 0, 1 }, { 0, 0, 1 } })
    assert.same({ 5, 5 }, model:weights()["knn.centroids"][3]:totable())
  end)

  it("learns nothing from a step that fails, or outside a step", function()
    local model = classifier(5)
    fails("NaN", model.step, model, x * (0 / 0), labels)
    fails("ids start at 0", model.step, model, x, ml.tensor({ 0, 1, 2, 3, 0 }, "i32"))
    model:evaluate(ml.data.tensors(x, labels))
    assert.same({ 0, 0, 0 }, model:weights()["knn.counts"]:totable())
  end)

  it("passes a gradient to its input, finite even on a centroid", function()
    local layer = nn.centroid_knn { name = "knn", classes = 2 }
    local model = ml.model { input = { 2 }, layer }
    model:set_weights {
      ["knn.centroids"] = ml.tensor { { 1, 2 }, { -1, 0 } },
      ["knn.counts"] = ml.ones { 2 },
    }
    support.check_gradients(layer, { ml.tensor { { 0.5, -1 }, { 1, 2 } } })
  end)
end)
