-- Writes SVG. Text from users goes through svg.escape, as it does in Drawing:label.
local text = require "moonlet.text"

local svg = { INK = "#333", GRID = "#e3e3e3" }
svg.COLOURS = { "#3b7dd8", "#e8833a", "#3a9e78", "#c9457b", "#8a63c9", "#2aa5b8" }

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" }

---@param words string
---@return string
function svg.escape(words)
  return (text.plain(words):gsub("[&<>]", ENTITIES))
end

---@param words string
---@return number pixels about as many as it takes
function svg.width_of(words)
  return 7.2 * utf8.len(text.plain(words))
end

---@class moonlet.Drawing
---@field [integer] string elements
local Drawing = {}
Drawing.__index = Drawing
svg.Drawing = Drawing

---@param width number
---@param height number
---@return moonlet.Drawing
function svg.new(width, height)
  local drawing = setmetatable({}, Drawing)
  local head = '<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" '
    .. 'viewBox="0 0 %.0f %.0f" font-family="sans-serif" font-size="12" fill="%s">'
  drawing:add(head, width, height, width, height, svg.INK)
  drawing:add '<rect width="100%%" height="100%%" fill="#fff"/>'
  return drawing
end

---@param format string
---@param ... any
function Drawing:add(format, ...)
  self[#self + 1] = format:format(...)
end

---@param x number
---@param y number
---@param anchor "start"|"middle"|"end"
---@param words string
---@param attributes? string
function Drawing:label(x, y, anchor, words, attributes)
  local format = '<text x="%.1f" y="%.1f" text-anchor="%s" %s>%s</text>'
  self:add(format, x, y, anchor, attributes or "", svg.escape(words))
end

---@param x number
---@param words string
function Drawing:title(x, words)
  self:label(x, 30, "start", words, 'font-size="16" font-weight="bold"')
end

---@param from number[]
---@param to number[]
---@param colour string
---@param dashes? string
function Drawing:line(from, to, colour, dashes)
  local format = '<path d="M%.1f %.1fL%.1f %.1f" stroke="%s" stroke-dasharray="%s"/>'
  self:add(format, from[1], from[2], to[1], to[2], colour, dashes or "none")
end

---@param corner number[]
---@param size number[]
---@param attributes string
function Drawing:box(corner, size, attributes)
  local format = '<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" %s/>'
  self:add(format, corner[1], corner[2], size[1], size[2], attributes)
end

---@return string
function Drawing:finish()
  return table.concat(self, "\n") .. "\n</svg>\n"
end

return svg
