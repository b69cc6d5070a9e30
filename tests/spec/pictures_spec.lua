local ml = require "moonlet"
local json = require "moonlet.json"
local support = require "support"
local nn = ml.nn

local NASTY = "<b>&\27[2J\u{9b}"
local ESCAPED = "&lt;b&gt;&amp;?[2J?"

local function assert_is_text(svg)
  assert.matches(ESCAPED, svg, 1, true)
  assert.not_matches("<b>", svg)
  assert.not_matches("[\27]", svg)
end

-- What the code prints outside a terminal, under a locale.
local function printed(locale, code)
  local program = ("LC_ALL=%s %s/moonlet -lml=moonlet -e "):format(locale, support.build)
  return (support.shell(program .. support.quote("print(" .. code .. ")")))
end

describe("ml.plot", function()
  it("draws points where they belong", function()
    local expected = {
      "2 +     *****",
      "1 +  ****   ****",
      "0 +***         ***",
      "  ++------+------+",
      "   1      2      3",
    }
    local drawn = printed("C", "ml.plot({ 0, 2, 0 }, { width = 22, height = 3 })")
    assert.equal(table.concat(expected, "\n") .. "\n", drawn)
    assert.matches("⠤⠤⠤", printed("C.UTF-8", "ml.plot(ml.ones { 5 }, { height = 3 })"))
  end)

  it("leaves gaps, and takes any finite numbers", function()
    local svg = ml.plot({ 1, 2, 0 / 0, 3, math.huge, 4, 5 }):svg()
    assert.matches('d="M[^LM]*h0L[^LM]*M[^LM]*h0M[^LM]*h0L[^LM]*"', svg)
    assert.equal("(nothing to plot)", tostring(ml.plot {}))
    assert.equal("(nothing to plot)", tostring(ml.plot({ 0, -1 }, { log = true })))
    for _, values in ipairs { { 0 }, { 1e-320, 0 }, { -1e299, 1e299 }, { 1e15, 1e15 + 1 } } do
      assert.not_matches("nan", tostring(ml.plot(values)) .. ml.plot(values):svg())
    end
  end)

  it("keeps names as text", function()
    local plot = ml.plot({ [NASTY] = { 1, 2 }, other = ml.ones { 3 } }, { title = NASTY })
    assert_is_text(plot:svg())
    assert.not_matches("\27%[2J", tostring(plot))
  end)

  it("names what it cannot draw", function()
    support.fails("ml.image shows images", ml.plot, ml.ones { 1, 2, 2 })
    support.fails("item 2 of the list is a string", ml.plot, { 1, "2" })
    support.fails("'x' has 1 numbers for 2", ml.plot, { 1, 2 }, { x = { 1 } })
    support.fails("did you mean 'loss'", ml.plot, { { epoch = 1, loss = 1 } }, { metric = "los" })
    support.fails("a folder, not a file", ml.plot({ 1 }).svg, ml.plot { 1 }, support.folder())
  end)
end)

describe("ml.image", function()
  it("tiles a batch, and scales its values", function()
    local image = ml.image(ml.tensor { { { { 0, 1 } } }, { { { 0.5, 0 / 0 } } } })
    assert.same({ 5, 1, "\0\255\255\128\0" }, { image.width, image.height, image.pixels })
    assert.equal("\0\128\255", ml.image(ml.tensor { { -2, 0, 2 } }).pixels)
    assert.equal("\7\7\7\7", ml.image(ml.tensor({ { 7 } }, "u8"), { scale = 2 }).pixels)
    assert.equal("\255\0", ml.image(ml.tensor { { 9, 1 } }, { range = { 2, 3 } }).pixels)
    assert.equal(" @\n", printed("C", "ml.image(ml.tensor { { 0, 1 } })"))
    support.fails("1, 3 or 4 channels, got 8x8x3", ml.image, ml.ones { 8, 8, 3 })
    support.fails("got 3", ml.image, ml.ones { 3 })
  end)

  it("writes PNG", function()
    local path = support.folder() .. "/a.png"
    local bytes = ml.image(ml.rand { 3, 5, 7 }):png(path)
    assert.equal(bytes, support.read_file(path))
    assert.same({ "IHDR", 7, 5, 8, 2, 27 }, { (">c4I4I4BB"):unpack(bytes, 13) })
  end)
end)

describe("pictures of a model", function()
  it("count its confusions", function()
    local model = ml.model { input = { 2 }, nn.relu() }:compile { loss = "cross_entropy" }
    local data = ml.data.tensors({ { 1, 0 }, { 0, 1 }, { 0, 1 }, { 0, 1 } }, { 0, 0, 0, 1 })
    local confusion = model:confusion(data, { classes = { "cat", NASTY } })
    assert.same({ { 1, 2 }, { 0, 1 } }, confusion.counts)
    assert.matches("\ncat +1 +2 +33.3%%\n<b>&%?%[2J%? +%. +1 +100.0%%", tostring(confusion))
    assert_is_text(confusion:svg())
    support.fails("1 names were given for 2", model.confusion, model, data, { classes = { "a" } })
  end)

  it("use the model's class names", function()
    local path = support.write_file(support.folder() .. "/t.csv", "x,y\n1,cat\n2,dog\n")
    local data = ml.data.csv(path, { label = "y" })
    local model = ml.model { input = { 1 }, nn.linear { units = 2 } }
    model
      :compile({ loss = "cross_entropy", optimizer = ml.optim.sgd() })
      :fit(data, { quiet = true })
    assert.same({ "cat", "dog" }, model:confusion(data).classes)
  end)

  it("list the commonest mistakes among many classes", function()
    local model = ml.model { input = { 500 }, nn.relu() }:compile { loss = "cross_entropy" }
    local x = ml.zeros { 2, 500 }
    x[1][8], x[2][8] = 1, 1
    assert.matches("\n3 +7 +2$", tostring(model:confusion(ml.data.tensors(x, { 3, 3 }))))
  end)

  it("show each call of a layer, and each connection", function()
    local x, shared = ml.input { 4 }, nn.linear { name = NASTY, units = 4 }
    local svg = ml.model({ inputs = x, outputs = shared(shared(x):tanh()) + x }):svg()
    assert_is_text(svg)
    assert.equal(5, select(2, svg:gsub('rx="6"', "")))
    assert.equal(5, select(2, svg:gsub("l4 5l4", "")))
  end)
end)

describe("a history", function()
  local model = ml.model { input = { 1 }, nn.linear { units = 1 } }
  model:compile { loss = "mse", optimizer = ml.optim.sgd() }
  local data = ml.data.tensors({ { 1 } }, { { 2 } })
  local history = model:fit(data, {
    epochs = 2,
    validation = data,
    quiet = true,
    on_epoch = function(record)
      record["@note"] = record.epoch == 2 and '=A1,"b"' or nil
    end,
  })

  it("is CSV without formulas", function()
    local lines = history:csv():gmatch "[^\n]+"
    assert.equal("epoch,step,loss,'@note,lr,seconds,val_loss,val_mean_error", lines())
    assert.near(history[1].loss, tonumber(lines():match "^1,1,([^,]+),,"), 1e-9)
    assert.matches([[,"'=A1,""b""",]], lines(), 1, true)
  end)

  it("is JSON Lines, and a plot", function()
    assert.same(history[2], json.decode(history:jsonl():match "\n(.*)\n"))
    assert.matches(">loss<.*>val_loss<", ml.plot(history):svg())
  end)
end)
