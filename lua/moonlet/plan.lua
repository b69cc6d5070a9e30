-- A model's memory plan, as fields and as text.
local core = require "moonlet.core"
local text = require "moonlet.text"

local bytes = core.format_bytes

---@class moonlet.Plan sizes are in bytes
---@field peak integer weights + optimizer + batch + arena
---@field weights integer
---@field optimizer integer
---@field batch integer
---@field arena integer
---@field lower_bound integer
---@field unshared integer
---@field budget? integer
---@field samples integer in a batch
---@field share integer samples of a batch that one rank takes
---@field sent integer by each rank, for a step or an average
---@field micro_batch integer samples that run at once
---@field recomputed integer
---@field narrowed integer
---@field written integer
---@field read integer
---@field away integer
---@field steps { op: string, layer: string, phase: string }[]
---@field buffers { first: integer, last: integer, size: integer, offset: integer, role: string }[]
local Plan = {}
Plan.__index = Plan

---@param plan moonlet.Plan
---@return string[]
local function recomputed_layers(plan)
  local names, seen = {}, { [""] = true }
  for _, step in ipairs(plan.steps) do
    if step.phase == "recompute" and not seen[step.layer] then
      names[#names + 1], seen[step.layer] = step.layer, true
    end
  end
  return names
end

---What the plan gives up to save memory, and what it does with other ranks.
---@param plan moonlet.Plan
---@return string[][]
local function savings(plan)
  local rows, layers = {}, recomputed_layers(plan)
  for _, saving in ipairs {
    { "recomputed", plan.recomputed, #layers > 0 and "in " .. text.list(layers, 8) or "" },
    { "narrowed", plan.narrowed, "of activations wait in 16 bits" },
    { "swapped out", plan.written, "written to files for each batch" },
    { "read in", plan.read, "from files for each batch" },
    { "in files", plan.away, "of weights and optimizer state" },
    { "sent", plan.sent, "by each of " .. core.ranks .. " ranks, in one exchange" },
  } do
    if saving[2] > 0 then
      rows[#rows + 1] = { saving[1], bytes(saving[2]), saving[3] }
    end
  end
  if plan.share < plan.samples then
    rows[#rows + 1] = { "share", tostring(plan.share), "samples of the batch on each rank" }
  end
  if plan.micro_batch < plan.share then
    local note = ("of the batch's %d samples at a time"):format(plan.samples)
    rows[#rows + 1] = { "micro-batch", tostring(plan.micro_batch), note }
  end
  return rows
end

function Plan:__tostring()
  local arena = ("lower bound %s; %s without reuse"):format(
    bytes(self.lower_bound),
    bytes(self.unshared)
  )
  local rows = {
    { "weights", bytes(self.weights) },
    { "optimizer", bytes(self.optimizer) },
    { "batch", bytes(self.batch), self.samples .. (self.samples == 1 and " sample" or " samples") },
    { "arena", bytes(self.arena), arena },
    { "peak", bytes(self.peak), self.budget and "of a budget of " .. bytes(self.budget) },
  }
  for position, row in ipairs(savings(self)) do
    if position == 1 then
      rows[#rows + 1] = {}
    end
    rows[#rows + 1] = row
  end
  return text.columns("lrl", rows)
end

---Draws the arena over time.
---@param path? string the file to write
---@return string svg
function Plan:svg(path)
  return require "moonlet.export"("svg", require "moonlet.plan_svg", self, path)
end

return {
  ---@param model moonlet.Model
  ---@return moonlet.Plan
  plan = function(model)
    return setmetatable(core.plan(model), Plan)
  end,
}
