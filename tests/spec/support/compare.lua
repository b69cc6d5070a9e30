local ml = require "moonlet"

local compare = {}

local function plain(value)
  return ml.type(value) == "tensor" and value:totable() or value
end

local function shape_text(tensor)
  return "{" .. table.concat(tensor:shape(), ", ") .. "}"
end

-- Describes the first difference, if any. NaN equals NaN.
local function difference(actual, expected, tolerance, place)
  if ml.type(actual) == "tensor" and ml.type(expected) == "tensor" then
    if shape_text(actual) ~= shape_text(expected) then
      return ("%s has shape %s, not %s"):format(place, shape_text(actual), shape_text(expected))
    end
  end
  actual, expected = plain(actual), plain(expected)
  if type(actual) == "table" and type(expected) == "table" then
    for _, keys in ipairs { expected, actual } do
      for key in pairs(keys) do
        local found = (keys == expected or expected[key] == nil)
          and difference(actual[key], expected[key], tolerance, ("%s[%s]"):format(place, key))
        if found then
          return found
        end
      end
    end
    return nil
  end
  local near = type(actual) == "number"
    and type(expected) == "number"
    and math.abs(actual - expected) / (1 + math.abs(expected)) < tolerance
  if not (near or actual == expected or actual ~= actual and expected ~= expected) then
    return ("%s is %s, not %s"):format(place, actual, expected)
  end
end

-- The tolerance is relative to 1 + |expected|.
function compare.close(actual, expected, tolerance)
  local found = difference(actual, expected, tolerance or 1e-5, "value")
  if found then
    error(found, 2)
  end
end

function compare.same(actual, expected)
  local found = difference(actual, expected, 0, "value")
  if found then
    error(found, 2)
  end
end

function compare.fails(text, action, ...)
  local succeeded, message = pcall(action, ...)
  if succeeded or not tostring(message):find(text, 1, true) then
    error(("expected an error with '%s', got: %s"):format(text, succeeded and "none" or message), 2)
  end
  return message
end

return compare
