local ml = require "moonlet"
local support = require "support"

local function load(text, options)
  return ml.data.csv(support.write_file(support.folder() .. "/t.csv", text), options)
end

-- Each row's inputs, then its class's name or its label.
local function rows_of(data)
  local rows = {}
  for i = 1, #data do
    local x, y = data:get(i)
    rows[i] = x:totable()
    rows[i][#x + 1] = y and (#data:classes() > 0 and data:class_name(y) or y:item())
  end
  return rows
end

local function utf16(text, unit)
  local units = {}
  for _, code in utf8.codes(text) do
    units[#units + 1] = string.pack(unit, code)
  end
  return table.concat(units)
end

describe("ml.data.csv", function()
  local KIND = { label = "kind" }
  local PLAIN = "size,colour,kind\n1.5,red,pear\n-2000.25,blue,äpple\n3,red,pear\n"
  local ROWS = { { 1.5, 0, 1, "pear" }, { -2000.25, 1, 0, "äpple" }, { 3, 0, 1, "pear" } }

  for name, text in pairs {
    plain = PLAIN,
    ["a byte order mark and CRLF"] = "\u{feff}" .. PLAIN:gsub("\n", "\r\n"),
    ["carriage returns alone"] = PLAIN:gsub("\n", "\r"),
    ["UTF-16 with tabs"] = utf16("\u{feff}" .. PLAIN:gsub(",", "\t"), "<I2"),
    ["big-endian UTF-16"] = utf16("\u{feff}" .. PLAIN, ">I2"),
    ["decimal commas"] = PLAIN:gsub(",", ";"):gsub("%.", ","):gsub("2000", "2.000"),
    ["grouped thousands"] = PLAIN:gsub("%-2000.25", '"\u{2212}2,000.25"'),
    ["titles and comments"] = "# Exported: today\nFruit report,,\n,,\n" .. PLAIN,
    ["Excel's hint"] = "sep=;\n" .. PLAIN:gsub(",", ";"),
    ["blank rows"] = PLAIN:gsub("\n", "\n  \n,,\n"),
    ["quotes and spaces"] = PLAIN:gsub("[^,\n]+", ' "%0" '),
    ["a last empty column"] = PLAIN:gsub("\n", ",\n"),
    ["no last line break"] = PLAIN:sub(1, -2),
    ["a data frame's index"] = "," .. PLAIN:gsub("\n(.)", "\n7,%1"),
    ["other cases and forms"] = PLAIN:gsub("kind", "KIND")
      :gsub("3,red,pear", "3e0,RED\u{a0},Pear."),
  } do
    it("reads " .. name, function()
      assert.same(ROWS, rows_of(load(text, KIND)))
    end)
  end

  it("reads another encoding only when told", function()
    local text = PLAIN:gsub("ä", "\xe4")
    support.fails("line 3, column 'kind': the text is not UTF-8", load, text, KIND)
    assert.same(ROWS, rows_of(load(text, { label = "kind", encoding = "windows-1252" })))
  end)

  it("takes labels as ids, quantities or classes", function()
    local text = "x,y\n1,10\n2,2\n"
    local function label(given, options)
      local _, y = load(given, options):get(1)
      return { y:dtype(), y:totable() }
    end
    assert.same({ "i64", 10 }, label(text, { label = "y" }))
    assert.same({ "f32", { 10 } }, label(text, { label = "y", regression = true }))
    assert.same({ "f32", { 10 } }, label(text .. "3,0.5\n", { label = "y" }))
    assert.same({ "2", "10" }, load(text, { label = "y", categorical = "y" }):classes())
    assert.same({ "A", "a" }, load("x,y\n1,a\n2,A\n", { label = "y" }):classes())
  end)

  it("follows the rule for empty cells", function()
    local text = "a,b,y\n1,u,0\nNA,v,1\n5,,1\n"
    local function rows(rule)
      return rows_of(load(text, { label = "y", empty = rule }))
    end
    support.fails("line 3, column 'a': the cell has no value; pass empty", rows)
    assert.same({ { 1, 1, 0, "0" } }, rows "skip")
    assert.same({ { 1, 1, 0, "0" }, { 3, 0, 1, "1" }, { 5, 0, 0, "1" } }, rows "mean")
    assert.equal(0, rows("zero")[2][1])
    support.fails("line 3, column 'y'", load, "a,y\n1,u\n2,\n", { label = "y", empty = "mean" })
  end)

  it("reads files without a header, and leaves columns out", function()
    local text = "1,7,2,a\n3,8,4,b\n"
    support.fails("pass header = false", load, text, { label = 4 })
    local data = load(text, { label = 4, header = false, ignore = { 2 } })
    assert.same({ { 1, 2, "a" }, { 3, 4, "b" } }, rows_of(data))
  end)

  it("never takes a row with gaps for a title", function()
    assert.equal(3, #load("1,,\n4,5,6\n7,8,9\n", { header = false, empty = "zero" }))
    support.fails("line 2: it has 4 cells", load, "a,b,c\nx,y,z,w\nx,y,z,q\nx,y,z,w\n")
  end)

  it("takes the decimal mark as given", function()
    assert.same({ { 1250, 1 } }, rows_of(load("a;b\n1.250;1\n", { decimal = "," })))
    assert.same({ { 1.25, 1 } }, rows_of(load("a;b\n1.250;1\n", { decimal = "." })))
  end)

  for text, message in pairs {
    ["a;kind\n1.250;x\n"] = "line 2, column 'a': '1.250' could have decimals or thousands",
    ['a,kind\n1,"x\ny"\n#DIV/0!,y\n'] = "line 4, column 'a': '#DIV/0!' is not a number",
    ["a,kind\r\ncm,x\r\n\r\n1,y\r\n"] = "line 4, column 'a': '1' is a number, but 'cm' on line 2",
    ["a,kind\n$5,x\n$6,y\n"] = "'$5' is not a plain number; correct the file, or pass categorical",
    ["a,kind\n2024-01-02,x\n"] = 'ignore = { "a" }',
    ["a,kind\n1e39,x\n"] = "too large",
    ["a,kind\n1,x\n1,5,y\n2,x\n"] = "line 3: it has 3 cells, but line 1 has 2",
    ["a,kind\n1,x\n2,y\n1\n"] = "line 4: it has 1 cell,",
    ['a,kind\n1,"x\n2,y\n'] = "line 2: a quote is never closed",
    ["kind,a\nx,1\ny,2\nTotal,3\n"] = "line 4: the last row looks like a total",
    ["a,a,kind\n1,2,x\n"] = "two columns are named 'a'",
    ["a,b\n1,2\n"] = "no column 'kind' among 'a', 'b'",
    ["a,kind\n"] = "no rows of data",
    ["kind\nx\n"] = "no column is left",
    [""] = "it is empty",
    ["PK\3\4"] = "save the sheet as CSV",
  } do
    it("refuses with: " .. message, function()
      support.fails(message, load, text, KIND)
    end)
  end

  it("gives the same samples and training when it streams", function()
    local lines = { "a,b,kind" }
    for i = 1, 9000 do
      lines[i + 1] = ("%d.5,%.3e,ö%d"):format(i % 7, i / 9000, i % 3)
    end
    local function trained(text, memory)
      ml.seed(1)
      local data = load(text, { label = "kind", memory = memory }):normalize()
      local model = ml.model { input = { 2 }, ml.nn.linear { units = 3 } }
      model:compile { loss = "cross_entropy", optimizer = ml.optim.sgd { lr = 0.1 }, batch = 128 }
      model:fit(data, { epochs = 2, quiet = true })
      return model:predict(data)
    end
    local text = table.concat(lines, "\n")
    support.same(trained(utf16("\u{feff}" .. text, "<I2"), "1KiB"), trained(text))
  end)
end)
