-- model:svg: the graph from top to bottom, with a box for each call of a layer or a function.
local core = require "moonlet.core"
local svg = require "moonlet.svg"
local text = require "moonlet.text"

local MARGIN, BOX_HEIGHT, ROW_HEIGHT, GAP, LANE = 20, 40, 68, 20, 12
local FILLS = { ends = "#dff2e9", weights = "#dfeafa", plain = "#f3f4f6" }

---@class moonlet.Box
---@field layer? integer
---@field title string
---@field shape integer[]
---@field weights integer
---@field is_end? boolean
---@field sources moonlet.Box[]
---@field reads table<moonlet.Box, boolean> the same as a set
---@field row integer
---@field x number of its middle

---@param node table
---@param layers table[]
---@return moonlet.Box
local function new_box(node, layers)
  local layer = layers[node.layer] or { name = node.op, kind = node.op, weights = 0 }
  local says_kind = layer.name:find(layer.kind, 1, true)
  local title = says_kind and layer.name or ("%s (%s)"):format(layer.name, layer.kind)
  return {
    layer = node.layer,
    title = title,
    weights = layer.weights,
    sources = {},
    reads = {},
    row = 1,
  }
end

---@param box moonlet.Box
---@param source? moonlet.Box
local function connect(box, source)
  if source and source ~= box and not box.reads[source] then
    box.sources[#box.sources + 1], box.reads[source] = source, true
    box.row = math.max(box.row, source.row + 1)
  end
end

---Leaves out what does not depend on the inputs, such as weights and constants.
---@param model moonlet.Model
---@return moonlet.Box[]
local function boxes_of(model)
  local layers, inputs, boxes, box_of = core.list_layers(model), #model:inputs(), {}, {}
  for position, node in ipairs(core.list_nodes(model)) do
    local drawn = position <= inputs
    for _, source in ipairs(node.inputs) do
      drawn = drawn or box_of[source] ~= nil
    end
    if drawn then
      local last = boxes[#boxes]
      local box = node.layer and last and last.layer == node.layer and last or new_box(node, layers)
      for _, source in ipairs(node.inputs) do
        connect(box, box_of[source])
      end
      box.shape, box.is_end = node.shape, box.is_end or position <= inputs or node.is_output
      boxes[#boxes + (box == last and 0 or 1)], box_of[position] = box, box
    end
  end
  return boxes
end

---@param box moonlet.Box
---@return string
local function details(box)
  local weights = box.weights > 0 and (", %s weights"):format(text.count(box.weights)) or ""
  return text.shape(box.shape) .. weights
end

---Puts each box below its first source if there is room, or else further right.
---@param boxes moonlet.Box[]
---@param width number
---@return number[] edges the right edge of each row
local function place(boxes, width)
  local edges = {}
  for _, box in ipairs(boxes) do
    local leftmost = math.huge
    for _, source in ipairs(box.sources) do
      leftmost = math.min(leftmost, source.x)
    end
    local free = (edges[box.row] or MARGIN - GAP) + GAP + width / 2
    box.x = #box.sources > 0 and math.max(free, leftmost) or free
    edges[box.row] = box.x + width / 2
  end
  return edges
end

---@param row integer
---@return number
local function top_of(row)
  return MARGIN + (row - 1) * ROW_HEIGHT
end

---A curve through the space below a row.
---@param from number
---@param to number
---@param row integer
---@return string path
local function bend(from, to, row)
  local top, bottom = top_of(row) + BOX_HEIGHT, top_of(row + 1)
  local format = "V%.0fC%.0f %.0f %.0f %.0f %.0f %.0fv5"
  return format:format(top, from, bottom, to, top, to, bottom - 5)
end

---An arrow that skips rows passes to their right, and widens them for the next one.
---@param source moonlet.Box
---@param box moonlet.Box
---@param edges number[]
---@return string path
local function route(source, box, edges)
  local path, lane = ("M%.0f %.0f"):format(source.x, top_of(source.row)), source.x
  for row = source.row + 1, box.row - 1 do
    lane = math.max(lane, edges[row] + LANE)
  end
  for row = source.row + 1, box.row - 1 do
    edges[row] = lane
  end
  path = path .. (lane ~= source.x and bend(source.x, lane, source.row) or "")
  return path .. bend(lane, box.x, box.row - 1) .. "m-4 -6l4 5l4 -5"
end

---@param model moonlet.Model
---@return string
local function draw(model)
  local boxes, width, arrows = boxes_of(model), 0, {}
  for _, box in ipairs(boxes) do
    width = math.max(width, svg.width_of(box.title) + 30, svg.width_of(details(box)) + 10)
  end
  local edges, right = place(boxes, width), 0
  for _, box in ipairs(boxes) do
    for _, source in ipairs(box.sources) do
      arrows[#arrows + 1] = route(source, box, edges)
    end
  end
  for _, edge in ipairs(edges) do
    right = math.max(right, edge)
  end
  local drawing = svg.new(right + MARGIN, top_of(#edges) + BOX_HEIGHT + MARGIN)
  drawing:add('<path d="%s" fill="none" stroke="#777" stroke-width="1.3"/>', table.concat(arrows))
  for _, box in ipairs(boxes) do
    local top, fill = top_of(box.row), box.is_end and "ends" or box.weights > 0 and "weights"
    local style = ('rx="6" fill="%s" stroke="#a3a9b0"'):format(FILLS[fill or "plain"])
    drawing:box({ box.x - width / 2, top }, { width, BOX_HEIGHT }, style)
    drawing:label(box.x, top + 17, "middle", box.title, 'font-weight="bold"')
    drawing:label(box.x, top + 32, "middle", details(box), 'font-size="11"')
  end
  return drawing:finish()
end

return {
  ---@param model moonlet.Model
  ---@param path? string
  ---@return string
  svg = function(model, path)
    return require "moonlet.export"("svg", draw, model, path)
  end,
}
