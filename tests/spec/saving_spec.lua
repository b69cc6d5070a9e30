local ml = require "moonlet"
local support = require "support"
local nn = ml.nn

local function values_of(model)
  local values = {}
  for name, tensor in pairs(model:weights()) do
    values[name] = tensor:totable()
  end
  return values
end

local function small_net(units)
  return ml.model {
    input = { 2, 4, 4 },
    nn.conv2d { filters = 3, kernel = 3, padding = "same", activation = "relu" },
    nn.batch_norm { name = "bn" },
    nn.flatten(),
    nn.dropout { rate = 0.3 },
    nn.linear { name = "fc", units = units or 3 },
  }
end

describe("a saved model", function()
  local folder, x, y

  before_each(function()
    folder = support.folder()
    ml.seed(5)
    x, y = ml.randn { 6, 2, 4, 4 }, ml.randint(3, { 6 })
  end)

  local function reload(model, options)
    model:save(folder)
    return ml.load(folder, options)
  end

  --- Both take the same further steps, bit for bit.
  local function assert_resumes(model, inputs, labels)
    local loaded = reload(model)
    for _ = 1, 4 do
      assert.equal(model:step(inputs, labels), loaded:step(inputs, labels))
    end
    assert.same(values_of(model), values_of(loaded))
  end

  it("predicts the same bits, under the same names", function()
    local model = small_net()
    local loaded = reload(model)
    assert.same(model:predict(x):totable(), loaded:predict(x):totable())
    assert.same(values_of(model), values_of(loaded))
    assert.equal(tostring(model:summary()), tostring(loaded:summary()))
  end)

  it("resumes with its optimizer, schedule and dropout", function()
    local after = ml.schedule.cosine { lr = 0.1 / 3, steps = 9 }
    local model = small_net()
    local optimizer = ml.optim.adamw { lr = ml.schedule.warmup { steps = 3, after = after } }
    model:compile { loss = "cross_entropy", optimizer = optimizer, batch = 6, clip_norm = 0.5 }
    model:step(x, y)
    model:step(x, y)
    assert_resumes(model, x, y)
  end)

  it("resumes amid the steps of one update", function()
    local model = small_net()
    model:compile { loss = "cross_entropy", optimizer = ml.optim.adam {}, accumulate = 3 }
    model:step(x, y)
    assert_resumes(model, x, y)
  end)

  it("keeps what is frozen or left out of training, and class weights", function()
    local model = small_net()
    model:freeze "^bn"
    model:compile {
      loss = ml.loss.cross_entropy { label_smoothing = 0.1, class_weights = ml.tensor { 1, 2, 3 } },
      optimizer = ml.optim.sgd { lr = 0.1, momentum = 0.9 },
      train = "weight",
    }
    model:step(x, y)
    assert_resumes(model, x, y)
  end)

  it("needs no script for layers and losses written in Lua", function()
    local scaled = nn.define {
      name = "scaled",
      forward = function(self, input)
        return (input * self:weight("scale", { input:size(-1) }) + ml.tensor { 1, 2, 3 }):relu()
      end,
    }
    local input, shared = ml.input { 3 }, scaled()
    local model = ml.model { inputs = input, outputs = shared(shared(input)) }
    model:compile {
      loss = function(output, label)
        return (output - label):abs() * 0.1
      end,
      optimizer = ml.optim.adam { lr = 0.1 },
    }
    assert_resumes(model, ml.randn { 4, 3 }, ml.randn { 4, 3 })
  end)

  it("keeps an open axis open", function()
    local model = ml.model { input = { -1, 3 }, nn.lstm { units = 2 } }
    local loaded = reload(model)
    for length = 1, 2 do
      local sequence = ml.randn { 2, length, 3 }
      assert.same(model:predict(sequence):totable(), loaded:predict(sequence):totable())
    end
  end)

  it("shuffles on from the epoch that it had reached", function()
    local model, data = small_net(), ml.data.tensors(x, y)
    model:compile { loss = "cross_entropy", optimizer = ml.optim.sgd { lr = 0.1 }, batch = 2 }
    model:fit(data, { quiet = true })
    local loaded = reload(model)
    model:fit(data, { quiet = true })
    loaded:fit(data, { quiet = true })
    assert.same(values_of(model), values_of(loaded))
  end)

  it("asks again for a rate that came from a function", function()
    local model = small_net()
    local optimizer = ml.optim.sgd {
      lr = function()
        return 0.1
      end,
    }
    model:compile { loss = "cross_entropy", optimizer = optimizer }
    local loaded = reload(model)
    support.fails("set it again", loaded.step, loaded, x, y)
    loaded:optimizer():set { lr = 0.1 }
    assert.equal(model:step(x, y), loaded:step(x, y))
  end)

  it("takes other compile options when loaded", function()
    local model = small_net()
    model:compile { loss = "cross_entropy", optimizer = ml.optim.sgd {}, batch = 2 }
    assert.is_number(reload(model, { batch = 6 }):step(x, y))
    support.fails("did you mean 'batch'", ml.load, folder, { bacth = 6 })
  end)

  it("says what is missing", function()
    support.fails("model.json: cannot open", ml.load, folder)
    small_net():save_weights(folder .. "/w")
    support.fails("is for load_weights", ml.load, folder .. "/w")
  end)
end)

describe("load_weights", function()
  local path, model, before

  before_each(function()
    path = support.folder() .. "/weights.safetensors"
    model = small_net()
    before = values_of(model)
  end)

  it("matches branches of one shape by name, whatever their order in the file", function()
    local input, entry =
      ml.input { 1 }, '"%s.weight":{"dtype":"F32","shape":[1,1],"data_offsets":%s}'
    local function branch(name)
      return ml.nn.linear { name = name, units = 1, bias = false }(input)
    end
    local forked = ml.model { inputs = input, outputs = branch "a" - branch "b" }
    for expected, names in pairs { [2] = { "a", "b" }, [-2] = { "b", "a" } } do
      local header = entry:format(names[1], "[0,4]") .. "," .. entry:format(names[2], "[4,8]")
      support.write_file(path, ("<s8ff"):pack("{" .. header .. "}", 5, 3))
      assert.equal(expected, forked:load_weights(path):predict({ { 1 } }):item())
    end
  end)

  it("takes back what save_weights wrote", function()
    local other = small_net()
    other:save_weights(path)
    model:load_weights(path)
    assert.same(values_of(other), values_of(model))
    assert.same(values_of(other)["conv2d_1.weight"], ml.read(path)["conv2d_1.weight"]:totable())
  end)

  it("converts dtypes, and passes over PyTorch's batch counter", function()
    local weights = model:weights()
    weights["fc.bias"] = ml.tensor({ 1, 2, 3 }, "bf16")
    weights["bn.num_batches_tracked"] = ml.zeros({}, "i64")
    ml.write(path, weights)
    model:load_weights(path)
    assert.same({ 1, 2, 3 }, values_of(model)["fc.bias"])
  end)

  it("lists all that does not fit, and changes nothing", function()
    local weights = small_net(4):weights()
    weights["bn.beta"], weights["bn.bias"] = weights["bn.bias"], nil
    ml.write(path, weights)
    support.fails("'fc.bias' (4 in the file, 3 in the model)", model.load_weights, model, path)
    support.fails("missing from the file: 'bn.bias'", model.load_weights, model, path)
    support.fails("not in the model: 'bn.beta'", model.load_weights, model, path)
    support.fails("'fc.bias'", model.load_weights, model, path, { strict = false })
    assert.same(before, values_of(model))
  end)

  it("takes a part when not strict, but not nothing", function()
    ml.write(path, { other = ml.ones { 1 } })
    support.fails("missing from the file", model.load_weights, model, path, { strict = false })
    ml.write(path, { other = ml.ones { 1 }, ["fc.bias"] = ml.ones { 3 } })
    model:load_weights(path, { strict = false })
    before["fc.bias"] = { 1, 1, 1 }
    assert.same(before, values_of(model))
  end)
end)
