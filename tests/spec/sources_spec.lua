local ml = require "moonlet"
local support = require "support"

local function labels_of(data)
  local labels = {}
  for i = 1, #data do
    labels[i] = select(2, data:get(i)):item()
  end
  return labels
end

local function counting(count)
  return ml.data.generator(function(i)
    return { i, -2 * i }, i % 2
  end, count)
end

local function classifier()
  local model = ml.model { input = { 2 }, ml.nn.linear { units = 2 } }
  return model:compile { loss = "cross_entropy", optimizer = ml.optim.sgd { lr = 0.1 }, batch = 4 }
end

describe("split and shuffle", function()
  local data = ml.data.tensors(ml.zeros { 10, 1 }, ml.tensor({ 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 }))

  it("put each sample in one part", function()
    local all, sizes = {}, {}
    for position, part in ipairs { data:split(0.6, 3, { seed = 1 }) } do
      sizes[position] = #part
      table.move(labels_of(part), 1, #part, #all + 1, all)
    end
    assert.same({ 6, 3, 1 }, sizes)
    assert.same(labels_of(data:shuffle(1)), all)
    assert.are_not.same(labels_of(data), all)
    table.sort(all)
    assert.same(labels_of(data), all)
  end)

  it("keep the order when told, through parts of parts", function()
    local _, rest = data:split(0.5, 0.5, { shuffle = false })
    assert.same({ 9, 10 }, labels_of(select(2, rest:split(3, { shuffle = false }))))
  end)

  it("refuse sizes that do not fit", function()
    support.fails("more than the 10 samples", data.split, data, 0.8, 0.3)
    support.fails("part 2 would have none", data.split, data, 0.99)
    support.fails("a share between 0 and 1", data.split, data, -1)
  end)
end)

describe("normalize", function()
  it("works by feature, and leaves a constant one finite", function()
    local data = ml.data.tensors(ml.tensor({ { 1e6, 5 }, { 1e6 + 2, 5 } }, "f32")):normalize()
    support.same(data:get(1), { -1, 0 })
    support.same(data:normalize():get(2), { 1, 0 })
  end)

  it("works by channel for images, or as told", function()
    local data = ml.data.tensors(ml.tensor({ { { { 1, 3 } }, { { 10, 30 } } } }, "f32"))
    assert.same({ 2, 20 }, data:normalize():schema().mean)
    local told = data:normalize { mean = { 1, 10 }, deviation = 2 }
    support.same(told:get(1), { { { 0, 1 } }, { { 0, 10 } } })
    support.fails("a list of 2", data.normalize, data, { mean = { 1 }, deviation = 1 })
  end)
end)

describe("augment", function()
  local image = ml.tensor({ { { 1, 2, 3 }, { 4, 5, 6 } } }, "f32")
  local data = ml.data.generator(function()
    return image, 0
  end, 150)

  local function variants(options)
    local varied, seen, list = data:augment(options), {}, {}
    for i = 1, #varied do
      local text = table.concat(varied:get(i):reshape({ 6 }):to("i32"):totable())
      list[#list + 1], seen[text] = not seen[text] and text or nil, true
    end
    table.sort(list)
    return table.concat(list, " ")
  end

  it("flips and shifts", function()
    ml.seed(1)
    assert.equal("123456 321654", variants { flip = true })
    local shifts = "112112 112445 123123 123456 233233 233566 445445 456456 566566"
    assert.equal(shifts, variants { shift = 1 })
  end)

  it("adds noise of the given size", function()
    local x = ml.data.tensors(ml.zeros { 1, 5000 }):augment({ noise = 2 }):get(1)
    assert.near(4, (x * x):mean():item(), 0.3)
  end)

  it("varies each epoch of training, and never evaluation", function()
    local model = ml.model { input = { 1, 2, 3 }, ml.nn.flatten(), ml.nn.linear { units = 2 } }
    model:compile { loss = "cross_entropy", optimizer = ml.optim.sgd { lr = 0 }, batch = 150 }
    local varied = data:augment { brightness = 0.5 }
    local history = model:fit(varied, { epochs = 2, quiet = true })
    assert.is_true(math.abs(history[1].loss - history[2].loss) > 1e-7 * history[1].loss)
    assert.equal(model:evaluate(data).loss, model:evaluate(varied).loss)
  end)

  it("refuses to flip what is no image", function()
    local rows = counting(2)
    support.fails("'flip' takes CxHxW", rows.augment, rows, { flip = true })
  end)
end)

describe("ml.data.raw", function()
  local path = support.folder() .. "/records"
  support.write_file(path, string.pack("<fffffffff", 1, 2, 0, 3, 4, 1, 5, 6, 1))

  it("reads records, from memory or streamed", function()
    for _, memory in ipairs { "1MiB", 1 } do
      local x, y = ml.data.raw(path, { input = { 1, 2 }, label = 1, memory = memory }):get(2)
      support.same({ x, y }, { { { 3, 4 } }, { 1 } })
    end
    assert.same({ 0, 1, 1 }, labels_of(ml.data.raw(path, { input = 2, classes = 2 })))
  end)

  it("refuses a wrong width or id", function()
    support.fails("not whole records of 4 floats", ml.data.raw, path, { input = 3, label = 1 })
    support.fails("record 2: the label 1", labels_of, ml.data.raw(path, { input = 2, classes = 1 }))
  end)

  it("reports a file that shrinks while it streams, and survives a stop", function()
    local long = support.write_file(support.folder() .. "/long", ("\0"):rep(12 * 64))
    local data, model = ml.data.raw(long, { input = 2, classes = 2, memory = 1 }), classifier()
    local function fit(on_step)
      return model:fit(data, { quiet = true, on_step = on_step })
    end
    assert.is_true(fit(function()
      data:get(1)
      return "stop"
    end).stopped)
    support.fails("cut off", fit, function()
      support.write_file(long, "")
    end)
  end)
end)

describe("ml.data.generator", function()
  it("trains as tensors do, from a coroutine, after its maker is gone", function()
    local x, y = {}, {}
    for i = 1, 10 do
      x[i], y[i] = { i, -2 * i }, i % 2
    end
    local function trained(data)
      collectgarbage()
      ml.seed(1)
      local model = classifier()
      coroutine.wrap(model.fit)(model, data, { quiet = true })
      return model:weights()
    end
    support.same(trained(counting(10):shuffle(3)), trained(ml.data.tensors(x, y):shuffle(3)))
  end)

  local function fit_with(second, model)
    local data
    data = ml.data.generator(function(i)
      if i == 2 then
        return second(data)
      end
      return { 1, 2 }, 0
    end, 3)
    return (model or classifier()):fit(data, { quiet = true })
  end

  it("passes errors on, and refuses yields and changed samples", function()
    local thrown = {}
    assert.equal(
      thrown,
      select(
        2,
        pcall(fit_with, function()
          error(thrown)
        end)
      )
    )
    support.fails("yield", coroutine.wrap(fit_with), coroutine.yield)
    support.fails("must return x, y", fit_with, function() end)
    support.fails("sample 2: an input is f32 3, but was f32 2", fit_with, function()
      return { 1, 2, 3 }, 0
    end)
    support.fails("a label is f32 scalar, but was i64", fit_with, function()
      return { 1, 2 }, 0.5
    end)
  end)

  it("may use, and even close, its own data set and model", function()
    local model = classifier()
    assert.equal(1, #fit_with(function(data)
      local x, y = data:get(1)
      model:step(x:unsqueeze(1), y:unsqueeze(1))
      data:close()
      collectgarbage()
      return x, y
    end, model))
    support.fails("stack overflow", fit_with, function(data)
      return data:get(2)
    end)
  end)
end)
