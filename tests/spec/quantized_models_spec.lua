local budgets = require "support.budgets"
local ml = require "moonlet"
local support = require "support"

local nn = ml.nn
local close, fails, same = support.close, support.fails, support.same

local VOCAB, WIDTH = 4000, 256

--- Three adapted products read one embedding.
local function network()
  ml.seed(3)
  local ids = ml.input({ 6 }, "i32")
  local x = nn.layer_norm { name = "norm" }(
    nn.embedding { vocab = VOCAB, units = WIDTH, name = "table" }(ids)
  )
  local function linear(name, units)
    return nn.linear { units = units, name = name, lora = { rank = 2 } }
  end
  local mixed = linear("q", WIDTH)(x) * linear("k", WIDTH)(x):tanh() + linear("v", WIDTH)(x)
  return ml.model { inputs = ids, outputs = linear("out", 8)(mixed) }
end

local function with_random_adapters(model)
  for name, weight in pairs(model:weights()) do
    if name:find "lora_B" then
      model:set_weights { [name] = ml.randn(weight:shape()) * 0.1 }
    end
  end
  return model
end

local function settings(changes)
  return budgets.with(
    { loss = "mse", optimizer = ml.optim.sgd { lr = 0.05 }, batch = 4 },
    changes or {}
  )
end

local function count_steps(model, name)
  local count = 0
  for _, step in ipairs(model:plan().steps) do
    count = count + (step.op == name and 1 or 0)
  end
  return count
end

local ids, labels
before_each(function()
  ml.seed(5)
  ids, labels = ml.randint(VOCAB, { 4, 6 }, "i32"), ml.randn { 4, 6, 8 }
end)

describe("a quantized model", function()
  for _, dtype in ipairs { "f16", "bf16", "q4_0", "q5_1", "q4_k", "q6_k", "int8", "int4" } do
    it("in " .. dtype .. " has the outputs and gradients of its decoded twin", function()
      local model = with_random_adapters(network()):quantize(dtype)
      local twin = model:clone():quantize "f32"
      assert.equal(dtype, model:weights()["q.weight"]:dtype())
      assert.equal("f32", model:weights()["q.lora_A.weight"]:dtype())
      assert.is_true(budgets.distance({ model(ids) }, { twin(ids) }) < 0.02)
      local _, gradients = model:compile(settings()):gradients(ids, labels)
      assert.is_nil(gradients["table.weight"])
      assert.is_true(
        budgets.distance(gradients, select(2, twin:compile(settings()):gradients(ids, labels)))
          < 0.03
      )
    end)
  end

  it("joins the products of one input both ways, and makes no f32 copy", function()
    local model = network():quantize("q4_0"):compile(settings())
    assert.same({ 2, 2, 0 }, {
      count_steps(model, "quant_product"),
      count_steps(model, "quant_product_grad"),
      count_steps(model, "dequantize"),
    })
    assert.equal(model:summary().bytes, model:plan().weights)
    assert.truthy(tostring(model:summary()):find "with q4_0")
  end)

  it("learns, and goes on alike after saving or cloning", function()
    local model = network():quantize("int4", { group = 32 }):quantize("q8_0", "^out")
    local first = model:compile(settings()):step(ids, labels)
    local loaded, clone = support.reloaded(model), model:clone()
    local second = model:step(ids, labels)
    assert.is_true(second < first)
    assert.same({ second, second }, { loaded:step(ids, labels), clone:step(ids, labels) })
    assert.equal(model:weights()["k.weight"]:tobytes(), loaded:weights()["k.weight"]:tobytes())
  end)

  it("plans anew when it is quantized after running", function()
    local model = network():compile(settings())
    local before = model(ids)
    model:step(ids, labels)
    model:quantize "q8_0"
    close(model(ids), model:clone()(ids))
    assert.is_true(budgets.distance({ model(ids) }, { before }) > 0)
  end)

  it("takes a quantized tensor as it is, and converts any other", function()
    local model, weight = network(), ml.randn { WIDTH, WIDTH }
    model:set_weights { ["q.weight"] = weight:to "q5_k", ["q.bias"] = weight[1]:to "q8_0" }
    assert.same(
      { "q5_k", "f32" },
      { model:weights()["q.weight"]:dtype(), model:weights()["q.bias"]:dtype() }
    )
    model:set_weights { ["q.weight"] = -weight }
    assert.equal((-weight):to("q5_k"):tobytes(), model:weights()["q.weight"]:tobytes())
    weight[1][1] = 0 / 0
    fails(
      "weight 'q.weight': q5_k cannot hold a NaN",
      model.set_weights,
      model,
      { ["q.weight"] = weight }
    )
  end)

  it("gives other readers of a weight its decoded values", function()
    local weight = ml.randn({ 32, 32 }):to "q4_1"
    local x = ml.input { 32 }
    local layer = nn.linear { units = 32, name = "fc" }
    local y = layer(x)
    local outputs = { y + x:matmul(layer:weight "weight"), ml.linear(x, weight) }
    local model = ml.model { inputs = x, outputs = outputs }
    model:set_weights { ["fc.weight"] = weight, ["fc.bias"] = ml.zeros { 32 } }
    local given = ml.randn { 3, 32 }
    local sum, product = support.reloaded(model)(given)
    close(sum, ml.linear(given, weight) + given:matmul(weight))
    same(product, ml.linear(given, weight))
  end)

  it("says which weight is at fault", function()
    local model = ml.model {
      input = { 32 },
      nn.linear { units = 48, name = "a" },
      nn.linear { units = 4, name = "b" },
    }
    fails("weight 'b.weight': q4_0 needs a last axis", model.quantize, model, "q4_0")
    assert.equal("f32", model:weights()["a.weight"]:dtype())
    fails("none of the weights", model.quantize, model, "q4_0", "bias")
    model:quantize("q4_0", "^a")
    fails("weight 'a.weight' is q4_0, which cannot be trained", model.unfreeze, model)
    model:quantize("f32"):unfreeze()
    model:set_weights { ["a.weight"] = ml.full({ 48, 32 }, 0 / 0) }
    fails("weight 'a.weight': int8 cannot hold a NaN", model.quantize, model, "int8")
  end)
end)

describe("weights from GGUF", function()
  local path, original, names
  before_each(function()
    path, names = support.folder() .. "/model.gguf", {}
    original = with_random_adapters(network())
    original:quantize("q5_0"):quantize("q6_k", "^k"):quantize("f16", "^v")
    local tensors = {}
    for name, weight in pairs(original:weights()) do
      names[name] = "blk." .. name
      tensors[names[name]] = weight
    end
    ml.write(path, tensors)
  end)

  local function loaded()
    return network():load_weights(path, { names = names, keep_dtype = true })
  end

  it("keep their dtypes, and 16 bits only if asked to", function()
    same(loaded()(ids), original(ids))
    local weights = network():load_weights(path, { names = names }):weights()
    assert.same({ "q6_k", "f32" }, { weights["k.weight"]:dtype(), weights["v.weight"]:dtype() })
    same(support.reloaded(loaded())(ids), original(ids))
    fails("missing from the file: 'table.weight'", original.load_weights, original, path)
  end)

  it("stay in the file under a budget, and a table is never read whole", function()
    local model = loaded()
    model:compile(settings { memory = budgets.smallest(model, settings()) })
    local plan, table_bytes = model:plan(), original:weights()["table.weight"]:nbytes()
    assert.is_true(plan.away >= table_bytes and plan.peak < table_bytes)
    original:compile(settings())
    for _ = 1, 2 do
      assert.near(original:step(ids, labels), model:step(ids, labels), 1e-3)
    end
    close(model:compile(settings())(ids), original(ids), 1e-2)
  end)

  it("give an error once the file has been cut off", function()
    local model = loaded()
    model(ids)
    support.write_file(path, "GGUF")
    fails("overwritten", model.predict, model, ids)
    fails("overwritten", model.weights, model)
  end)

  it("outlive the file's name", function()
    local model = loaded()
    ml.write(path, {})
    same(model(ids), original(ids))
  end)
end)
