-- Lua orders a table's keys anew in each process. This order is always the same, so that a seed
-- repeats its test.
local order = {}
local next, pairs = next, pairs

-- Numbers and strings, sorted. The second list has the rest, which only addresses tell apart.
function order.keys(value)
  local keys = { number = {}, string = {}, other = {} }
  for key in next, value do
    local list = keys[type(key)] or keys.other
    list[#list + 1] = key
  end
  table.sort(keys.number)
  table.sort(keys.string)
  return table.move(keys.string, 1, #keys.string, #keys.number + 1, keys.number), keys.other
end

local function all_keys(value)
  local keys, others = order.keys(value)
  return table.move(others, 1, #others, #keys + 1, keys)
end

function order.next(value, previous)
  local keys, position = all_keys(value), 1
  for at, key in ipairs(keys) do
    position = rawequal(key, previous) and at + 1 or position
  end
  return keys[position], rawget(value, keys[position])
end

function order.pairs(value)
  local step, state, first = pairs(value)
  if step ~= next and step ~= order.next then
    return step, state, first
  end
  local keys, position = all_keys(state), 0
  return function()
    repeat
      position = position + 1
    until keys[position] == nil or rawget(state, keys[position]) ~= nil
    return keys[position], rawget(state, keys[position])
  end
end

return order
