-- What fit gives: a list of epochs that prints, and turns into CSV or JSON Lines.
local text = require "moonlet.text"

---@class moonlet.History
---@field [integer] moonlet.Epoch
---@field best? integer
---@field stopped boolean
local History = {}
History.__index = History

local FIRST_COLUMNS = { "epoch", "step", "loss" }

function History:__tostring()
  local lines = {}
  for position, record in ipairs(self) do
    local best = position == self.best and "  best" or ""
    lines[position] = ("epoch %d  %s%s"):format(record.epoch, text.epoch_metrics(record), best)
  end
  return table.concat(lines, "\n")
end

---@param record table
---@return table scalars its named numbers, strings and booleans, with any that on_epoch has added
local function scalars_of(record)
  local scalars = {}
  for name, value in pairs(record) do
    local kind = type(value)
    if type(name) == "string" and (kind == "number" or kind == "string" or kind == "boolean") then
      scalars[name] = value
    end
  end
  return scalars
end

---@param history moonlet.History
---@return string
local function as_csv(history)
  local others = {}
  for _, record in ipairs(history) do
    for name in pairs(scalars_of(record)) do
      others[name] = true
    end
  end
  for _, name in ipairs(FIRST_COLUMNS) do
    others[name] = nil
  end
  others = text.sorted_keys(others)
  local columns =
    table.move(others, 1, #others, #FIRST_COLUMNS + 1, { table.unpack(FIRST_COLUMNS) })
  local lines = { text.csv_row(columns) }
  for position, record in ipairs(history) do
    local scalars, cells = scalars_of(record), {}
    for column, name in ipairs(columns) do
      cells[column] = scalars[name] == nil and "" or scalars[name]
    end
    lines[position + 1] = text.csv_row(cells)
  end
  return table.concat(lines)
end

---@param path? string
---@return string
function History:csv(path)
  return require "moonlet.export"("csv", as_csv, self, path)
end

---@param path? string
---@return string
function History:jsonl(path)
  local lines = {}
  for position, record in ipairs(self) do
    lines[position] = require("moonlet.json").encode(scalars_of(record)) .. "\n"
  end
  return require "moonlet.export"("jsonl", table.concat, lines, path)
end

return History
