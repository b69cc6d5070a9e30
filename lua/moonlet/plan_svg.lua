-- Draws a plan's arena: steps across, offsets up, and a rectangle for each buffer.
local core = require "moonlet.core"
local svg = require "moonlet.svg"

local bytes = core.format_bytes

local WIDTH, HEIGHT = 960, 540
local LEFT, RIGHT, TOP, BOTTOM = 80, 940, 70, 490
local TICKS = 8
local INK, GRID = svg.INK, svg.GRID
local ROLES = { "activation", "gradient", "scratch", "weight" }
local COLOURS =
  { activation = "#3b7dd8", gradient = "#e8833a", scratch = "#a3a9b0", weight = "#3a9e78" }

---@class moonlet.ArenaDrawing: moonlet.Drawing
---@field plan moonlet.Plan
local Drawing = setmetatable({}, svg.Drawing)
Drawing.__index = Drawing

---@param steps number done so far
---@return number
function Drawing:x(steps)
  return LEFT + (RIGHT - LEFT) * steps / math.max(#self.plan.steps, 1)
end

---@param offset number
---@return number
function Drawing:y(offset)
  return BOTTOM - (BOTTOM - TOP) * offset / math.max(self.plan.arena, 1)
end

function Drawing:axes()
  local byte_step, step_step = 1, 1
  while self.plan.arena > byte_step * TICKS do
    byte_step = byte_step * 2
  end
  for offset = 0, self.plan.arena, byte_step do
    self:line({ LEFT - 4, self:y(offset) }, { RIGHT, self:y(offset) }, GRID)
    self:label(LEFT - 8, self:y(offset) + 4, "end", bytes(offset))
  end
  while #self.plan.steps > step_step * TICKS * 2 do
    step_step = step_step * (tostring(step_step):find "^1" and 5 or 2)
  end
  for step = step_step, #self.plan.steps, step_step do
    local x = self:x(step - 0.5)
    self:line({ x, BOTTOM }, { x, BOTTOM + 4 }, INK)
    self:label(x, BOTTOM + 18, "middle", tostring(step))
  end
  self:line({ LEFT, BOTTOM }, { RIGHT, BOTTOM }, INK)
  self:label((LEFT + RIGHT) / 2, BOTTOM + 38, "middle", "step")
end

function Drawing:buffers()
  self:add '<g stroke="#fff" stroke-width="0.4">'
  for _, buffer in ipairs(self.plan.buffers) do
    local maker = self.plan.steps[buffer.first] or { layer = "", op = "" }
    local x, y = self:x(buffer.first - 1), self:y(buffer.offset + buffer.size)
    self:add(
      '<rect x="%.2f" y="%.2f" width="%.2f" height="%.2f" fill="%s"><title>%s</title></rect>',
      x,
      y,
      self:x(buffer.last) - x,
      self:y(buffer.offset) - y,
      COLOURS[buffer.role],
      svg.escape(("%s of %s: %s %s"):format(buffer.role, bytes(buffer.size), maker.layer, maker.op))
    )
  end
  self:add "</g>"
end

function Drawing:divide()
  for position, step in ipairs(self.plan.steps) do
    if step.phase ~= "forward" then
      local x = self:x(position - 1)
      self:line({ x, TOP - 20 }, { x, BOTTOM }, INK, "5 4")
      self:label(x - 8, TOP - 8, "end", "forward")
      self:label(x + 8, TOP - 8, "start", "backward")
      return
    end
  end
end

function Drawing:heading()
  local plan, used, x = self.plan, {}, RIGHT
  local title = ("Arena of %s; lower bound %s"):format(bytes(plan.arena), bytes(plan.lower_bound))
  self:title(LEFT, title)
  for _, buffer in ipairs(plan.buffers) do
    used[buffer.role] = true
  end
  for position = #ROLES, 1, -1 do
    local role = ROLES[position]
    if used[role] then
      x = x - 95
      self:add('<rect x="%d" y="19" width="12" height="12" fill="%s"/>', x, COLOURS[role])
      self:label(x + 17, 30, "start", role)
    end
  end
end

---@param plan moonlet.Plan
---@return string
return function(plan)
  local drawing = setmetatable(svg.new(WIDTH, HEIGHT), Drawing) --[[@as moonlet.ArenaDrawing]]
  drawing.plan = plan
  drawing:heading()
  drawing:axes()
  drawing:buffers()
  drawing:divide()
  return drawing:finish()
end
