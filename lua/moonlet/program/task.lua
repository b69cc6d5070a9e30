-- Works out what `moonlet train` is to learn from its data.
local check = require "moonlet.check"
local ml = require "moonlet"
local paths = require "moonlet.program.paths"
local samples = require "moonlet.program.samples"
local text = require "moonlet.text"

-- Whole numbers up to this are taken for classes, and larger ones for a quantity.
local MOST_NUMBERED_CLASSES = 20
local FEW_CATEGORIES = 20

---@param given table
local function ask_for_label(given)
  local names = {}
  for position, column in ipairs(samples.survey_table(given):schema().columns) do
    names[position] = column.name
  end
  check.fail("%s: name the column to learn with --label: %s", given.data, text.list(names, 40))
end

---Names and other free text would be learned by heart, and no new row would match them.
---@param data any
---@param given table
local function refuse_free_text(data, given)
  local wanted = check.set_of(samples.table_options(given).categorical)
  for _, column in ipairs(data:schema().columns) do
    local count = #(column.categories or {})
    if count > FEW_CATEGORIES and 2 * count > #data and not wanted[column.name] then
      local format = "%s: column '%s' has %d different texts in %d rows; name it in --ignore, or "
        .. "in --categorical to learn from it all the same"
      check.fail(format, given.data, column.name, count, #data)
    end
  end
end

---Reads a label of numbers again as names, so that only those that occur are classes.
---@param data any which this closes
---@param path string
---@param options table that read it
---@return any data
local function name_classes(data, path, options)
  local count, numbered = #data, data:schema().numbered
  data:close()
  table.insert(options.categorical, options.label)
  data = samples.read(ml.data.csv, path, options)
  if #data == count then
    return data
  end
  -- Labels such as NA, whose rows were left out, have become classes.
  data:close()
  if not numbered then
    check.fail("%s: column '%s' has cells such as NA; empty them", path, options.label)
  end
  table.remove(options.categorical)
  return samples.read(ml.data.csv, path, options)
end

---@param given table
---@return any data
local function new_table(given)
  if not given.label then
    ask_for_label(given)
  end
  local options = samples.table_options(given)
  options.regression = given.task == "quantity"
  local data = samples.read(ml.data.csv, given.data, options)
  refuse_free_text(data, given)
  local numbered, classes = data:schema().numbered, #data:classes()
  if numbered and classes > MOST_NUMBERED_CLASSES + 1 and given.task ~= "classes" then
    options.regression = true
  elseif numbered or classes == 0 and given.task == "classes" then
    return name_classes(data, given.data, options)
  else
    return data
  end
  data:close()
  return samples.read(ml.data.csv, given.data, options)
end

---@param data any MNIST's, whose classes have no names
---@return integer
local function count_classes(data)
  local most = 0
  for position = 1, #data do
    most = math.max(most, (select(2, data:get(position)):item()))
  end
  return most + 1
end

---@param given table
---@param model? moonlet.Model
---@return any data
---@return string kind
---@return any? test
local function load(given, model)
  local schema = model and model:schema() or {}
  given.label = given.label or schema.label
  if paths.kind(given.data) == "table" and not schema.columns then
    return new_table(given), "table"
  end
  return samples.load(given, model)
end

---@param given table the command line
---@param model? moonlet.Model one that was saved
---@return moonlet.Task task
---@return any train
---@return any? validation
return function(given, model)
  local data, kind, validation = load(given, model)
  local x, y = data:get(1)
  local outputs = kind == "mnist" and count_classes(data) or #data:classes()
  if not y then
    check.fail("%s: it needs a subfolder for each class", given.data)
  elseif outputs == 1 and not model then
    check.fail("%s: every sample is of one class, so there is nothing to learn", given.data)
  end
  if given.validation >= 1 then
    check.fail "--validation is a share of the samples, below 1"
  elseif given.validation == 0 then
    validation = nil
  elseif not validation then
    data, validation = data:split(1 - given.validation, { seed = given.seed })
  end
  if kind ~= "mnist" and not model then
    data = data:normalize()
  end
  if kind == "images" then
    data = data:augment { shift = x:size(2) // 16, brightness = 0.1, flip = given.flip }
  end
  return { input = x:shape(), outputs = math.max(outputs, 1) }, data, validation
end
