-- model:confusion: how often each class is taken for each other one.
local check = require "moonlet.check"
local svg = require "moonlet.svg"
local terminal = require "moonlet.terminal"
local text = require "moonlet.text"

local OPTIONS = { classes = { "table" } }
local WORST_MISTAKES, CELL = 10, 44

---@class moonlet.Confusion
---@field classes string[] the name of id 0 comes first
---@field counts integer[][] a row for each true class, a column for each predicted one
---@field accuracy number
local Confusion = {}
Confusion.__index = Confusion

---@param row integer[]
---@return integer
local function sum(row)
  local total = 0
  for _, count in ipairs(row) do
    total = total + count
  end
  return total
end

---@param numbered boolean whether ids head the columns, which takes less room
---@return string
function Confusion:grid(numbered)
  local rows = { { "true \\ predicted" } }
  for actual, counts in ipairs(self.counts) do
    local name, id, total = self.classes[actual], tostring(actual - 1), sum(counts)
    local row = { numbered and name ~= id and id .. " " .. name or name }
    for predicted, count in ipairs(counts) do
      row[predicted + 1] = count > 0 and tostring(count) or "."
    end
    row[#row + 1] = total > 0 and ("%.1f%%"):format(100 * counts[actual] / total) or ""
    rows[1][actual + 1], rows[actual + 1] = numbered and id or name, row
  end
  table.insert(rows[1], "right")
  return text.columns("l" .. ("r"):rep(#rows), rows)
end

---@return string
function Confusion:mistakes()
  local mistakes, rows = {}, { { "true", "predicted", "samples" } }
  for actual, counts in ipairs(self.counts) do
    for predicted, count in ipairs(counts) do
      mistakes[#mistakes + 1] = count > 0 and actual ~= predicted and { actual, predicted, count }
        or nil
    end
  end
  table.sort(mistakes, function(a, b)
    return a[3] > b[3]
  end)
  for position = 1, math.min(#mistakes, WORST_MISTAKES) do
    local actual, predicted, count = table.unpack(mistakes[position])
    rows[position + 1] = { self.classes[actual], self.classes[predicted], tostring(count) }
  end
  local heading = ("The commonest mistakes among %d classes:\n"):format(#self.classes)
  return #mistakes == 0 and "No mistakes." or heading .. text.columns("llr", rows)
end

function Confusion:__tostring()
  for _, numbered in ipairs(#self.classes * 3 < terminal.width() and { false, true } or {}) do
    local grid = self:grid(numbered)
    if utf8.len(grid:match "[^\n]*") <= terminal.width() then
      return grid
    end
  end
  return self:mistakes()
end

---@param drawing moonlet.Drawing
---@param counts integer[]
---@param left number
---@param top number
local function draw_row(drawing, counts, left, top)
  local total = sum(counts)
  for predicted, count in ipairs(counts) do
    local x, share = left + (predicted - 1) * CELL, count / math.max(total, 1)
    if count > 0 then
      local fill = ('fill="#1d56a8" fill-opacity="%.2f"'):format(0.06 + 0.94 * share)
      drawing:box({ x, top }, { CELL - 1, CELL - 1 }, fill)
      local ink = share > 0.55 and 'fill="#fff"' or nil
      drawing:label(x + CELL / 2, top + CELL / 2 + 4, "middle", tostring(count), ink)
    end
  end
end

---@return string
function Confusion:drawing()
  local room, side = 0, CELL * #self.classes
  for _, name in ipairs(self.classes) do
    room = math.max(room, svg.width_of(name))
  end
  local left, top = 50 + room, 80 + room * 0.75
  local drawing = svg.new(math.max(left + side + 20 + room * 0.75, 260), top + side + 20)
  drawing:title(20, ("Accuracy %s"):format(text.percent(self.accuracy)))
  drawing:label(left + side / 2, 56, "middle", "predicted", 'font-weight="bold"')
  local upright = ('font-weight="bold" transform="rotate(-90 26 %.0f)"'):format(top + side / 2)
  drawing:label(26, top + side / 2, "middle", "true", upright)
  drawing:box({ left - 1, top - 1 }, { side + 1, side + 1 }, 'fill="none" stroke="#ccc"')
  for position, name in ipairs(self.classes) do
    local middle = (position - 0.5) * CELL
    local slanted = ('transform="rotate(-45 %.0f %.0f)"'):format(left + middle, top - 8)
    drawing:label(left + middle, top - 8, "start", name, room > 20 and slanted or nil)
    drawing:label(left - 8, top + middle + 4, "end", name)
    draw_row(drawing, self.counts[position], left, top + middle - CELL / 2)
  end
  return drawing:finish()
end

---@param path? string
---@return string
function Confusion:svg(path)
  return require "moonlet.export"("svg", self.drawing, self, path)
end

---@param model moonlet.Model
---@param data any
---@param given? table
---@return moonlet.Confusion
local function confusion(model, data, given)
  check.type(model, "model", "confusion")
  local names = check.options("confusion", OPTIONS, given).classes
  local metrics = model:evaluate(data, { confusion = true })
  if not metrics.confusion then
    check.fail "confusion: the model does not predict classes"
  end
  local counts, classes = metrics.confusion:totable(), {}
  names = names or #model:classes() == #counts and model:classes() or nil
  if names and #names ~= #counts then
    check.fail("confusion: %d names were given for %d classes", #names, #counts)
  end
  names = names or model:classes()
  for position = 1, #counts do
    classes[position] = tostring(names[position] or position - 1)
  end
  return setmetatable(
    { classes = classes, counts = counts, accuracy = metrics.accuracy },
    Confusion
  )
end

return { confusion = confusion }
