-- Helpers for specs of memory budgets.
local assert = require "luassert"
local compare = require "support.compare"

local budgets = {}

local UNITS = { B = 1, KiB = 2 ^ 10, MiB = 2 ^ 20, GiB = 2 ^ 30 }

function budgets.with(settings, changes)
  local merged = {}
  for _, source in ipairs { settings, changes } do
    for key, value in pairs(source) do
      merged[key] = value
    end
  end
  return merged
end

-- The smallest budget that a refusal offers, in bytes and as it was printed.
function budgets.smallest(model, settings)
  local message =
    compare.fails("cannot be met", model.compile, model, budgets.with(settings, { memory = 1 }))
  local text, amount, unit = message:match "the smallest that can is (([%d.]+) (%a+))"
  return math.floor(amount * UNITS[unit]), text
end

function budgets.check_layout(plan, budget)
  assert(plan.peak <= budget, "the plan passes its budget")
  assert(plan.peak == plan.weights + plan.optimizer + plan.batch + plan.arena)
  for i, a in ipairs(plan.buffers) do
    assert(a.offset >= 0 and a.offset + a.size <= plan.arena, "a buffer is outside the arena")
    for j = 1, i - 1 do
      local b = plan.buffers[j]
      local together = a.first <= b.last and b.first <= a.last
      if together and a.offset < b.offset + b.size and b.offset < a.offset + a.size then
        error(("buffers %d and %d overlap"):format(j, i))
      end
    end
  end
end

-- The relative L2 distance between two tables of tensors.
function budgets.distance(actual, expected)
  local gap, size = 0, 0
  for name, tensor in pairs(expected) do
    gap = gap + (actual[name] - tensor):square():sum():item()
    size = size + tensor:square():sum():item()
  end
  return math.sqrt(gap / size)
end

return budgets
