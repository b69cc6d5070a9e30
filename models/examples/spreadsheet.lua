-- Learns one column of a CSV file from the others, saves the model, and predicts with it.
--   moonlet models/examples/spreadsheet.lua [CSV_FILE LABEL_COLUMN [NEW_ROWS]]
-- Without arguments it makes up a table of fruit.
local ml = require "moonlet"
local nn = ml.nn

local function write_fruit(path)
  local FRUIT = { { "apple", 170, "smooth" }, { "plum", 60, "smooth" }, { "kiwi", 75, "hairy" } }
  local file <close> = assert(io.open(path, "w"))
  file:write "grams,skin,days ripe,fruit\n"
  for row, noise in ipairs(ml.randn({ 300 }):totable()) do
    local name, grams, skin = table.unpack(FRUIT[row % #FRUIT + 1])
    file:write(("%.1f,%s,%d,%s\n"):format(grams * (1 + noise / 8), skin, row % 7, name))
  end
  return path
end

ml.seed(1)
local path = arg[1] or write_fruit "fruit.csv"
local label = arg[1] and assert(arg[2], "give the name of the label's column") or "fruit"
local data = ml.data.csv(path, { label = label, empty = "mean" })
local classes = #data:classes()
assert(classes > 1, "this example classifies, but the label is a quantity")
local train, test = data:split(0.8)

local model = ml.model {
  input = data:get(1):shape(),
  nn.linear { units = 32, activation = "relu" },
  nn.linear { units = classes },
}
model:compile { loss = "cross_entropy", optimizer = ml.optim.adam { lr = 0.01 }, batch = 32 }
-- The model keeps the columns, the classes and the normalisation, and applies them to other data.
model:fit(train:normalize(), { epochs = 10, validation = test })
print(("test accuracy %.1f%%"):format(100 * model:evaluate(test).accuracy))
model:save "spreadsheet-model"

local saved = ml.load "spreadsheet-model"
local ids = saved:predict(ml.data.csv(arg[3] or path, { empty = "mean" })):argmax(2)
for row = 1, arg[3] and #ids or math.min(#ids, 3) do
  print(("row %d: %s"):format(row, saved:class_name(ids[row])))
end
