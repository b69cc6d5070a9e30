-- ml.plot: lines from histories, lists and tensors, and the axes that both forms of it share.
local check = require "moonlet.check"
local core = require "moonlet.core"
local text = require "moonlet.text"

local ml = core.ml

local OPTIONS = {
  title = { "string" },
  metric = { "string" },
  x = { "table|tensor" },
  log = { "boolean", default = false },
  width = { "integer", min = 20, max = 1000 },
  height = { "integer", default = 12, min = 3, max = 1000 },
}

local MOST_SERIES = 6

---@class moonlet.Series
---@field name string
---@field values number[]

---@class moonlet.Plot
---@field series moonlet.Series[]
---@field options table
---@field x_name? string
---@field x? number[]
local Plot = {}
Plot.__index = Plot

---@param source any
---@param name string
---@return number[]
local function numbers_of(source, name)
  local list = ml.type(source) == "tensor" and source:rank() == 1 and source:totable() or source
  if type(list) ~= "table" then
    check.fail("plot: %s must be a list of numbers or a vector, got a %s", name, ml.type(source))
  end
  local numbers = {}
  for position = 1, check.last_position(list) do
    local item = list[position]
    numbers[position] = ml.type(item) == "tensor" and item:item() or item == nil and 0 / 0 or item
    if type(numbers[position]) ~= "number" then
      check.fail("plot: item %d of %s is a %s, not a number", position, name, ml.type(item))
    end
  end
  return numbers
end

---@param history moonlet.Epoch[]
---@param metric string
---@return table<string, number[]>
local function history_lines(history, metric)
  local lines, known = {}, {}
  for position, record in ipairs(history) do
    for name, value in pairs(record) do
      known[name] = true
      if name == metric or name == "val_" .. metric then
        lines[name] = lines[name] or {}
        lines[name][position] = value
      end
    end
  end
  return next(lines) and lines or core.unknown("plot: the history has no", metric, known)
end

---@param source table
---@return moonlet.Series[]
local function series_of(source)
  local first, series = source[1], {}
  if type(first) == "number" or ml.type(first) == "tensor" and first:rank() == 0 then
    return { { name = "", values = numbers_of(source, "the list") } }
  end
  for key, values in pairs(source) do
    local name = tostring(key)
    series[#series + 1] = { name = name, values = numbers_of(values, "series '" .. name .. "'") }
  end
  if #series > MOST_SERIES then
    check.fail("plot: %d series are too many; it draws up to %d", #series, MOST_SERIES)
  end
  core.in_c_locale(table.sort)(series, function(a, b)
    return a.name < b.name
  end)
  return series
end

---@class moonlet.Axis
---@field low number
---@field high number
---@field ticks { share: number, label: string }[] at shares of its length

---@param low number
---@param high number
---@param count integer about how many ticks
---@param kind? "whole"|"log"
---@return moonlet.Axis
local function new_axis(low, high, count, kind)
  if high - low <= math.abs(high) * 1e-9 + 1e-300 then
    local margin = (kind or high == 0) and 1 or math.abs(high) / 10 + 1e-300
    low, high = low - margin, high + margin
  end
  local rough = (high - low) / count
  local unit = 10 ^ math.floor(math.log(rough, 10))
  local step = unit
    * (rough <= unit and 1 or rough <= 2 * unit and 2 or rough <= 5 * unit and 5 or 10)
  if kind == "whole" or kind == "log" and high - low >= 2 then
    step = math.max(step, 1)
  end
  local digits = math.log(math.max(math.abs(low), math.abs(high)) / step, 10)
  local format = kind == "log" and "%.3g" or ("%%.%dg"):format(math.max(math.ceil(digits) + 1, 6))
  local ticks = {}
  for index = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) do
    ticks[#ticks + 1] = {
      share = math.min(math.max((index * step - low) / (high - low), 0), 1),
      label = format:format(kind == "log" and 10 ^ (index * step) or index * step),
    }
  end
  return { low = low, high = high, ticks = ticks }
end

---Calls `visit` with each point; y is nil where there is a gap.
---@param series moonlet.Series
---@param visit fun(x: number, y?: number)
function Plot:each_point(series, visit)
  for position, value in ipairs(series.values) do
    local x, y = self.x and self.x[position] or position, value
    y = self.options.log and math.log(y, 10) or y
    visit(x, math.abs(x) < 1e300 and math.abs(y) < 1e300 and y or nil)
  end
end

---@param x_ticks integer
---@param y_ticks integer
---@return moonlet.Axis? x nil if there is no finite point
---@return moonlet.Axis? y
function Plot:axes(x_ticks, y_ticks)
  local left, right, low, high = math.huge, -math.huge, math.huge, -math.huge
  for _, series in ipairs(self.series) do
    self:each_point(series, function(x, y)
      if y then
        left, right = math.min(left, x), math.max(right, x)
        low, high = math.min(low, y), math.max(high, y)
      end
    end)
  end
  if left <= right then
    return new_axis(left + 0.0, right + 0.0, x_ticks, not self.x and "whole" or nil),
      new_axis(low + 0.0, high + 0.0, y_ticks, self.options.log and "log" or nil)
  end
end

---Calls `join` with each point and the one before it (itself, after a gap), as shares of the axes.
---@param series moonlet.Series
---@param across moonlet.Axis
---@param up moonlet.Axis
---@param join fun(from: number[], to: number[])
function Plot:each_segment(series, across, up, join)
  local last
  self:each_point(series, function(x, y)
    local point = y
      and { (x - across.low) / (across.high - across.low), (y - up.low) / (up.high - up.low) }
    if point then
      join(last or point, point)
    end
    last = point
  end)
end

function Plot:__tostring()
  return require "moonlet.pictures.plot_text"(self)
end

---@param path? string
---@return string
function Plot:svg(path)
  return require "moonlet.export"("svg", require "moonlet.pictures.plot_svg", self, path)
end

---@param source any
---@param given? table
---@return moonlet.Plot
local function plot(source, given)
  local self = setmetatable({ options = check.options("plot", OPTIONS, given) }, Plot)
  if ml.type(source) == "tensor" then
    if source:rank() ~= 1 and source:rank() ~= 2 then
      local hint = "a vector or a matrix with a line in each row (ml.image shows images)"
      check.fail("plot: expected %s, got %s", hint, text.shape(source:shape()))
    end
    source = source:totable()
  end
  check.type(source, "table", "plot")
  if type(source[1]) == "table" and source[1].epoch then
    source, self.x_name = history_lines(source, self.options.metric or "loss"), "epoch"
  elseif self.options.metric then
    check.fail "plot: option 'metric' is for a history"
  end
  self.series = series_of(source)
  self.x = self.options.x and numbers_of(self.options.x, "option 'x'")
  for _, series in ipairs(self.x and self.series or {}) do
    if #series.values ~= #self.x then
      check.fail("plot: option 'x' has %d numbers for %d values", #self.x, #series.values)
    end
  end
  return self
end

return { plot = plot }
