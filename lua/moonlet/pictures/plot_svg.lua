-- A plot as SVG.
local svg = require "moonlet.svg"

local LEFT, RIGHT, TOP, BOTTOM, HEIGHT = 80, 680, 50, 370, 420

---@param point number[] shares of the axes
---@return number x
---@return number y
local function place(point)
  return LEFT + (RIGHT - LEFT) * point[1], BOTTOM - 8 - (BOTTOM - TOP - 8) * point[2]
end

---@param drawing moonlet.Drawing
---@param across moonlet.Axis
---@param up moonlet.Axis
local function draw_axes(drawing, across, up)
  for _, tick in ipairs(up.ticks) do
    local _, y = place { 0, tick.share }
    drawing:line({ LEFT - 4, y }, { RIGHT, y }, svg.GRID)
    drawing:label(LEFT - 8, y + 4, "end", tick.label)
  end
  for _, tick in ipairs(across.ticks) do
    local x = place { tick.share, 0 }
    drawing:line({ x, BOTTOM }, { x, BOTTOM + 4 }, svg.INK)
    drawing:label(x, BOTTOM + 18, "middle", tick.label)
  end
  drawing:line({ LEFT, BOTTOM }, { RIGHT, BOTTOM }, svg.INK)
end

---@param plot moonlet.Plot
---@return string
return function(plot)
  local legend_width = 0
  for _, series in ipairs(plot.series) do
    legend_width = math.max(legend_width, series.name ~= "" and 40 + svg.width_of(series.name) or 0)
  end
  local drawing = svg.new(RIGHT + 30 + legend_width, HEIGHT)
  local across, up = plot:axes(10, 8)
  drawing:title(LEFT, plot.options.title or across and "" or "Nothing to plot")
  if not (across and up) then
    return drawing:finish()
  end
  draw_axes(drawing, across, up)
  drawing:label((LEFT + RIGHT) / 2, BOTTOM + 38, "middle", plot.x_name or "")
  for position, series in ipairs(plot.series) do
    local moves, colour, key_y = {}, svg.COLOURS[position], TOP + 20 * position - 14
    plot:each_segment(series, across, up, function(from, to)
      -- With round caps, h0 shows a point that has no neighbour.
      moves[#moves + 1] = (from == to and "M%.1f %.1fh0" or "L%.1f %.1f"):format(place(to))
    end)
    local style = 'fill="none" stroke-width="2" stroke-linecap="round" stroke-linejoin="round"'
    drawing:add('<path d="%s" stroke="%s" %s/>', table.concat(moves), colour, style)
    if series.name ~= "" then
      drawing:box({ RIGHT + 20, key_y - 1 }, { 18, 3 }, ('fill="%s"'):format(colour))
      drawing:label(RIGHT + 44, key_y + 4, "start", series.name)
    end
  end
  return drawing:finish()
end
