-- Tables with fields for scripts, which print as text for people.
local check = require "moonlet.check"
local core = require "moonlet.core"
local text = require "moonlet.text"

local bytes = core.format_bytes
local M = {}

---@param show fun(report: table): string
---@return fun(report: table): table
local function printable(show)
  local metatable = { __tostring = show }
  return function(report)
    return setmetatable(report, metatable)
  end
end

---@param summary { tensors: table[], bytes: integer }
---@return string text empty if every weight is f32
local function describe_storage(summary)
  local dtypes, seen = {}, { f32 = true }
  for _, tensor in ipairs(summary.tensors) do
    dtypes[#dtypes + 1] = not seen[tensor.dtype] and tensor.dtype or nil
    seen[tensor.dtype] = true
  end
  local note = ("; %s with %s"):format(core.format_bytes(summary.bytes), table.concat(dtypes, ", "))
  return dtypes[1] and note or ""
end

local as_summary = printable(function(summary)
  local rows = { { "layer", "kind", "output", "weights" } }
  for _, layer in ipairs(summary.layers) do
    local frozen = layer.weights - layer.trained
    rows[#rows + 1] = {
      layer.name,
      layer.kind,
      text.shape(layer.output),
      layer.weights > 0 and text.count(layer.weights) or "",
      frozen == 0 and "" or layer.trained == 0 and "frozen" or text.count(frozen) .. " frozen",
    }
  end
  return ("%s\n%s weights, %s trained%s"):format(
    text.columns("lllrl", rows),
    text.count(summary.weights),
    text.count(summary.trained),
    describe_storage(summary)
  )
end)

---@param model moonlet.Model
---@return { layers: table[], tensors: table[], weights: integer, trained: integer, bytes: integer }
function M.summary(model)
  local tensors = core.list_weights(model, "summary")
  local summary = { layers = core.list_layers(model), tensors = tensors, weights = 0, trained = 0 }
  summary.bytes = 0
  for _, tensor in ipairs(tensors) do
    local count = tensor.statistic and 0 or 1
    for _, size in ipairs(tensor.shape) do
      count = count * size
    end
    summary.bytes = summary.bytes + tensor.bytes
    summary.weights = summary.weights + count
    summary.trained = summary.trained + (tensor.trained and count or 0)
  end
  return as_summary(summary)
end

---@class moonlet.Cost
---@field seconds number
---@field flops number
---@field bytes integer
---@field gflops? number per second

---@param row string[] the leading cells
---@param cost moonlet.Cost
---@param total moonlet.Cost
---@return string[]
local function with_cost(row, cost, total)
  row[#row + 1] = text.duration(cost.seconds)
  row[#row + 1] = ("%.1f%%"):format(total.seconds > 0 and 100 * cost.seconds / total.seconds or 0)
  row[#row + 1] = cost.flops > 0 and ("%.1f"):format(cost.gflops) or ""
  row[#row + 1] = bytes(cost.bytes)
  return row
end

local as_profile = printable(function(profile)
  local steps = { { "step", "phase", "layer", "op", "shape", "time", "share", "GFLOP/s", "bytes" } }
  for position, step in ipairs(profile.steps) do
    local row = { tostring(position), step.phase, step.layer, step.op, text.shape(step.shape) }
    steps[position + 1] = with_cost(row, step, profile)
  end
  local ops = { { "op", "steps", "time", "share", "GFLOP/s", "bytes" } }
  for position, op in ipairs(profile.ops) do
    ops[position + 1] = with_cost({ op.op, tostring(op.steps) }, op, profile)
  end
  ops[#ops + 1] = with_cost({ "total", tostring(#profile.steps) }, profile, profile)
  if profile.waiting_seconds > 0 then
    ops[#ops + 1] = { "waiting for files", "", text.duration(profile.waiting_seconds) }
  end
  return text.columns("rllllrrrr", steps) .. "\n\n" .. text.columns("lrrrrr", ops)
end)

---@param cost moonlet.Cost
local function set_speed(cost)
  cost.gflops = cost.seconds > 0 and cost.flops / cost.seconds / 1e9 or 0
end

---@param total table
---@param step moonlet.Cost
local function add_cost(total, step)
  for _, name in ipairs { "seconds", "flops", "bytes" } do
    total[name] = total[name] + step[name]
  end
  set_speed(total)
end

local PROFILE = { repeats = { "integer", default = 10, min = 1, max = 1000000 } }

---Takes `[x, y,] [options]`.
---@param model moonlet.Model
---@param ... any
---@return table
function M.profile(model, ...)
  local arguments = table.pack(...)
  local last, given = arguments[arguments.n], nil
  if arguments.n >= 3 or type(last) == "table" and last[1] == nil then
    given, arguments[arguments.n] = last, nil
  end
  local repeats = check.options("profile", PROFILE, given).repeats
  local plan = core.profile(model, repeats, arguments[1], arguments[2])
  local steps = plan.steps
  local profile, by_op =
    { steps = steps, ops = {}, seconds = 0, flops = 0, bytes = 0, gflops = 0 }, {}
  for _, step in ipairs(steps) do
    if not by_op[step.op] then
      by_op[step.op] = { op = step.op, steps = 0, seconds = 0, flops = 0, bytes = 0 }
      table.insert(profile.ops, by_op[step.op])
    end
    by_op[step.op].steps = by_op[step.op].steps + 1
    set_speed(step)
    add_cost(by_op[step.op], step)
    add_cost(profile, step)
  end
  table.sort(profile.ops, function(a, b)
    return a.seconds > b.seconds
  end)
  profile.waiting_seconds = plan.waiting_seconds
  return as_profile(profile)
end

return M
