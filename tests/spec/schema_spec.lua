local ml = require "moonlet"
local support = require "support"

local function csv(text, options)
  return ml.data.csv(support.write_file(support.folder() .. "/t.csv", text), options)
end

local function classifier(inputs, classes)
  local model = ml.model { input = { inputs }, ml.nn.linear { units = classes } }
  return model:compile { loss = "cross_entropy", optimizer = ml.optim.sgd { lr = 0.5 }, batch = 2 }
end

describe("a model that was fitted on a table", function()
  local TEXT = "size,colour,kind\n10,red,pear\n20,blue,apple\n30,red,fig\n40,green,pear\n"
  local KIND = { label = "kind" }
  local train, model, expected

  setup(function()
    ml.seed(1)
    train = csv(TEXT, KIND):normalize()
    local fitted = classifier(4, 3)
    fitted:fit(train, { epochs = 5, quiet = true })
    expected, model = fitted:predict(train), support.reloaded(fitted):clone()
  end)

  it("keeps classes, columns and normalisation through saving and cloning", function()
    assert.same({ "apple", "fig", "pear" }, model:classes())
    assert.equal("fig", model:class_name(1))
    assert.same(train:schema(), model:schema())
    assert.same({ 25, 0, 0, 0 }, model:schema().mean)
    support.fails("ids start at 0 and end at 2", model.class_name, model, 3)
  end)

  it("predicts alike whatever the new file's order, extras and statistics", function()
    local new = csv "Colour,note,size\nRED,hi,30\ngreen,ho,40\n"
    support.close(model:predict(new), expected:slice(1, 3, 4))
    support.close(model:predict(new:normalize()), expected:slice(1, 3, 4))
    support.close(model:predict(csv("size,colour,kind\n10,red,plum\n", KIND))[1], expected[1])
  end)

  it("evaluates with the training's class ids", function()
    local wanted = -expected[4]:softmax(1):log()[3]
    local text = "kind,colour,size\npear,green,40\n"
    support.close(model:evaluate(csv(text, KIND)).loss, wanted)
    support.close(model:evaluate(csv(text)).loss, wanted)
  end)

  it("fills empty cells with the training's mean", function()
    local filled = model:predict(csv("size,colour\n,red\n", { empty = "mean" }))
    support.same(filled, model:predict(csv "size,colour\n25,red\n"))
  end)

  it("wants to know whether a tensor is normalised", function()
    local raw = ml.tensor({ { 10, 0, 0, 1 } }, "f32")
    support.fails("normalized = false", model.predict, model, raw)
    support.fails("normalized = false", model, raw)
    support.close(model:predict(raw, { normalized = false })[1], expected[1])
    support.close(model:predict(train:get(1):unsqueeze(1), { normalized = true })[1], expected[1])
  end)

  it("refuses by name what it cannot match", function()
    local function evaluate(text, options)
      model:evaluate(csv(text, options or KIND))
    end
    local header = "size,colour,kind\n"
    support.fails("trained on the column 'colour'", evaluate, "size,kind\n1,fig\n")
    support.fails("line 2, column 'colour': 'pink' was not in", evaluate, header .. "1,pink,fig")
    support.fails("'plum' was not in the training data", evaluate, header .. "1,red,plum")
    support.fails("had numbers in training", evaluate, header .. "big,red,fig")
    support.fails("trained on the label 'kind'", evaluate, TEXT, { label = "colour" })
    support.fails("normalised as 4", model.predict, model, ml.data.tensors(ml.zeros { 1, 5 }))
  end)

  it("matches categories that look like numbers", function()
    local data = csv("zip,y\n1010,a\n2020,b\n", { label = "y", categorical = { "zip" } })
    local other = classifier(2, 2)
    other:fit(data, { quiet = true })
    support.close(other:predict(csv "zip\n2020\n")[1], other:predict(data)[2])
  end)

  it("learns nothing from data that did not fit, and can forget", function()
    local other = classifier(4, 3)
    assert.is_false(pcall(other.fit, other, csv("a,kind\n1,x\n", KIND), { quiet = true }))
    assert.same({}, other:classes())
    other:fit(csv(TEXT, KIND), { quiet = true })
    support.fails("forget_data", other.fit, other, train, { quiet = true })
    other:forget_data():fit(train, { quiet = true })
    assert.same(train:schema(), other:schema())
  end)

  it("gets its schema back from a finished checkpoint", function()
    local options, other = { quiet = true, checkpoint = support.folder() }, nil
    for _ = 1, 2 do
      other = classifier(4, 3)
      other:fit(train, options)
    end
    assert.same(train:schema(), other:schema())
  end)

  it("regresses on whole numbers too", function()
    local other = ml.model { input = { 1 }, ml.nn.linear { units = 1 } }
    other:compile { loss = "mse", optimizer = ml.optim.sgd { lr = 0.3 }, batch = 3 }
    local data = csv("x,y\n1,3\n2,5\n3,7\n", { label = "y" }):normalize()
    other:fit(data, { epochs = 30, quiet = true })
    assert.near(0, other:evaluate(csv("x,y\n1.25,3.5\n", { label = "y" })).loss, 1e-6)
  end)
end)
