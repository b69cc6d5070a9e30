local ml = require "moonlet"
local support = require "support"
local complete = require "moonlet.repl.complete"
local pretty = require "moonlet.repl.pretty"

local function answers(lines)
  return (support.run({ "-i" }, lines):gsub("^.-\n", "", 1):gsub(">+ ", ""):gsub("\n+$", ""))
end

describe("locals at the prompt", function()
  it("last, and stay the variables that closures hold", function()
    local output = answers [[
      local count, limit <const> = 0, 5
      local function bump() count = count + 1 end
      bump() bump()
      count = count * 10
      bump()
      count, limit, _G.count
      local count = "another"
      bump()
      count
      do local inner = 1 end
      inner
    ]]
    assert.equal("21\t5\tnil\nanother\nnil", output)
  end)

  it("may be more than one function can hold", function()
    local lines = {}
    for i = 1, 300 do
      lines[i] = ("local v%d = %d"):format(i, i)
    end
    assert.equal("301", answers(table.concat(lines, "\n") .. "\nreturn v1 + v300\n"))
  end)
end)

describe("pretty printing", function()
  it("writes tables as Lua does, within bounds", function()
    local loop = { 1, "a\n", z = { [true] = 2 }, ["a b"] = ml.zeros { 20, 3 } }
    loop.me = loop
    local expected = '{ 1, "a\\n", ["a b"] = tensor f32 20x3, me = {...}, z = { [true] = 2 } }'
    assert.equal(expected, (pretty(loop):gsub(",?\n}", " }"):gsub("%s+", " ")))
    assert.matches("100, %.%.%. 900 more", (pretty(ml.arange(1, 1001):totable()):gsub("%s+", " ")))
  end)

  it("shows a model's layers, and no escape sequences", function()
    local model = ml.model { input = { 2 }, ml.nn.linear { name = "a\27[2J", units = 3 } }
    assert.matches("a?[2J  linear", pretty(model), 1, true)
    assert.equal("?]0;x?\n?1m", pretty "\27]0;x\a\n\u{9b}1m")
    model:close()
    assert.equal("closed model", pretty(model))
  end)
end)

describe("completion", function()
  local trap = setmetatable({ own = 1 }, { __index = error })
  local variables = { ml = ml, nn = ml.nn, t = ml.ones { 2 }, trap = trap, s = "" }
  variables.model = ml.model { input = { 2 }, ml.nn.relu() }

  for typed, expected in pairs {
    ["x = mod"] = "el",
    ["ml.optim.sg"] = "d",
    ["'a' ..ml.zer"] = "os",
    ["t:tota"] = "ble",
    ["s:upp"] = "er",
    ["trap.o"] = "wn",
    ["trap.other.x"] = "",
    ["ml.ones(2):su"] = "",
    ["nn.conv2d { fil"] = "ters = ",
    ["nn.conv2d { kernel = { 3, 3 }, name = '{',\n  dil"] = "ation = ",
    ["nn.linear { lora = { ra"] = "nk = ",
    ['nn.linear({ activation = "sil'] = 'u"',
    ["ml.model { nn.linear { trai"] = "nable = ",
    ["ml.model { nn.lst"] = "m",
    ["model:fit(ml.data.tensors(t, t), { epo"] = "chs = ",
    ["model:compile { loss = 'ms"] = "e'",
    ["model:compile { optimizer = ml.optim.adam { weight_d"] = "ecay = ",
    ["do\n"] = "  ",
  } do
    it(("continues %q"):format(typed), function()
      assert.equal(expected, (complete(typed, variables)))
    end)
  end

  it("lists the candidates when they share no more", function()
    assert.matches("^adam +adamw$", select(2, complete("ml.optim.adam", variables)))
  end)
end)

describe("help", function()
  it("describes calls from their option tables and the manual", function()
    assert.matches("filters +[^\n]*required", answers "help(nn.conv2d)\n")
    assert.matches("^ml.sum%(x, ", answers "help(ml.sum)\n")
    assert.matches("ml.zeros(shape", answers "help(ml.zeros)\n", 1, true)
    assert.matches("patience.*keep_best", answers "help 'fit'\n")
    assert.matches("totable", answers "help(ml.ones { 1 })\n")
    assert.matches("did you mean 'conv2d'", answers "help 'conv2'\n")
  end)

  it("starts with an example that trains", function()
    local example = answers("help()\n"):match "\n\n(.-)\n\n"
    assert.equal(
      "1.0",
      answers("ml.seed(1)\n" .. example .. "\nmodel:evaluate(data).accuracy\n"):match "[^\n]*$"
    )
  end)
end)
