-- A plot in characters: braille dots, or marks where colour cannot tell the series apart.
local terminal = require "moonlet.terminal"
local text = require "moonlet.text"

local COLOURS = { "34", "33", "32", "31", "35", "36" }
local MARKS = { "*", "o", "+", "x", "#", "@" }
local BRAILLE = 0x2800
local DOTS = { [0] = 0x01, 0x08, 0x02, 0x10, 0x04, 0x20, 0x40, 0x80 } -- two across, four down
local UNICODE =
  { side = "│", tick = "┤", corner = "└", floor = "─", foot = "┬", key = "──" }
local ASCII = { side = "|", tick = "+", corner = "+", floor = "-", foot = "+" }

---@class moonlet.Canvas
---@field width integer in characters
---@field height integer
---@field dots table<integer, integer> of each cell, counted from 0
---@field owners table<integer, integer> the last series in each cell
---@field frame table<string, string>
---@field braille boolean

---@param canvas moonlet.Canvas
---@param owner integer
---@param from number[]
---@param to number[]
local function draw_segment(canvas, owner, from, to)
  local right, bottom = 2 * canvas.width - 1, 4 * canvas.height - 1
  local across, up = to[1] - from[1], to[2] - from[2]
  local steps = math.ceil(math.max(math.abs(across) * right, math.abs(up) * bottom, 1))
  for step = 0, steps do
    local x = math.floor((from[1] + across * step / steps) * right + 0.5)
    local y = math.floor((1 - from[2] - up * step / steps) * bottom + 0.5)
    local cell = y // 4 * canvas.width + x // 2
    local dots, dot = canvas.dots[cell] or 0, DOTS[y % 4 * 2 + x % 2]
    canvas.dots[cell], canvas.owners[cell] = dots // dot % 2 == 0 and dots + dot or dots, owner
  end
end

---@param canvas moonlet.Canvas
---@param row integer from 0
---@return string
local function row_text(canvas, row)
  local cells = {}
  for cell = row * canvas.width, (row + 1) * canvas.width - 1 do
    local owner = canvas.owners[cell]
    local mark = owner
      and (canvas.braille and utf8.char(BRAILLE + canvas.dots[cell]) or MARKS[owner])
    cells[#cells + 1] = mark and terminal.paint(mark, COLOURS[owner]) or " "
  end
  return (table.concat(cells):gsub(" +$", ""))
end

---@param canvas moonlet.Canvas
---@param axis moonlet.Axis
---@param margin integer
---@return string floor
---@return string labels
local function lower_axis(canvas, axis, margin)
  local floor, labels = {}, ""
  for column = 1, canvas.width do
    floor[column] = canvas.frame.floor
  end
  for _, tick in ipairs(axis.ticks) do
    local column = math.floor(tick.share * (2 * canvas.width - 1) + 0.5) // 2 + 1
    local gap = margin + 2 + column - (#tick.label + 1) // 2 - #labels
    if gap > 0 then
      floor[column], labels = canvas.frame.foot, labels .. (" "):rep(gap) .. tick.label
    end
  end
  return (" "):rep(margin + 1) .. canvas.frame.corner .. table.concat(floor), labels
end

---@param plot moonlet.Plot
---@param canvas moonlet.Canvas
---@return string
local function legend(plot, canvas)
  local keys = {}
  for owner, series in ipairs(plot.series) do
    local key = terminal.paint(canvas.braille and UNICODE.key or MARKS[owner], COLOURS[owner])
    keys[#keys + 1] = series.name ~= "" and key .. " " .. text.plain(series.name) or nil
  end
  keys[#keys + 1] = plot.x_name and "by " .. plot.x_name
  return table.concat(keys, "   ")
end

---@param plot moonlet.Plot
---@return string
return function(plot)
  local width, height = plot.options.width or math.min(terminal.width(), 100), plot.options.height
  local across, up = plot:axes(math.max(width // 12, 2), math.max(height // 2, 2))
  if not (across and up) then
    return "(nothing to plot)"
  end
  local labels, margin, unicode = {}, 0, terminal.has_unicode()
  for _, tick in ipairs(up.ticks) do
    labels[math.floor((1 - tick.share) * (4 * height - 1) + 0.5) // 4] = tick.label
    margin = math.max(margin, #tick.label)
  end
  local canvas =
    { width = math.max(width - margin - 6, 4), height = height, dots = {}, owners = {} }
  canvas.frame = unicode and UNICODE or ASCII
  canvas.braille = unicode and (#plot.series == 1 or terminal.has_colour())
  for owner, series in ipairs(plot.series) do
    plot:each_segment(series, across, up, function(from, to)
      draw_segment(canvas, owner, from, to)
    end)
  end
  local indent = (" "):rep(margin + 2)
  local lines = { plot.options.title and indent .. text.plain(plot.options.title) }
  for row = 0, height - 1 do
    local label, side = labels[row] or "", canvas.frame[labels[row] and "tick" or "side"]
    lines[#lines + 1] = (" "):rep(margin - #label) .. label .. " " .. side .. row_text(canvas, row)
  end
  lines[#lines + 1], lines[#lines + 2] = lower_axis(canvas, across, margin)
  local keys = legend(plot, canvas)
  lines[#lines + 1] = keys ~= "" and indent .. keys or nil
  return table.concat(lines, "\n")
end
