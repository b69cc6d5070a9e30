-- Loads the data that a subcommand is given.
local check = require "moonlet.check"
local ml = require "moonlet"
local paths = require "moonlet.program.paths"

local samples = {}

local USUAL_SIZE = 64
local EMPTY_ADVICE = "--empty mean or zero fills it, and in training --empty skip drops the row"

---@type moonlet.CommandOption[]
local TABLE_OPTIONS = {
  {
    "string",
    name = "empty",
    value = "RULE",
    choices = { "skip", "mean", "zero" },
    doc = "for empty cells",
  },
  { "string", name = "separator", value = "C", doc = "between cells (default: whichever fits)" },
  { "string", name = "decimal", value = "C", doc = "the decimal mark (default: whichever fits)" },
  { "string", name = "encoding", value = "NAME", doc = "of a table that is not UTF-8 or UTF-16" },
  { "boolean", name = "no_header", doc = "no row names the columns, which are called 1, 2, ..." },
  { "string", name = "ignore", value = "A,B", doc = "columns to leave out" },
  { "string", name = "categorical", value = "A,B", doc = "columns whose numbers are only names" },
}
for _, option in ipairs(TABLE_OPTIONS) do
  option.only = { "table" }
end

---@type moonlet.CommandOption
samples.SECONDS_OPTION = {
  "number",
  name = "seconds",
  only = { "audio" },
  min = 0,
  doc = "the length of sound to keep (default: 1)",
}

---@param options moonlet.CommandOption[]
---@return moonlet.CommandOption[] options followed by those for reading tables
function samples.with_table_options(options)
  return table.move(TABLE_OPTIONS, 1, #TABLE_OPTIONS, #options + 1, options)
end

---@param list? string with commas
---@return string[]
local function split(list)
  local words = {}
  for word in (list or ""):gmatch "[^,]+" do
    words[#words + 1] = word:match "^%s*(.-)%s*$"
  end
  return words
end

---@param given table the command line
---@return table options for ml.data.csv
function samples.table_options(given)
  local options = { categorical = split(given.categorical), ignore = split(given.ignore) }
  for _, name in ipairs { "label", "empty", "separator", "decimal", "encoding", "memory" } do
    options[name] = given[name]
  end
  if given.no_header then
    options.header = false
  end
  return options
end

---Raises a loader's message with its advice in terms of the command line.
---@param message string
local function fail_with_flags(message)
  local function flag(name, value)
    return ("--%s %s"):format(name, value:find "^[%w_.,-]+$" and value or "'" .. value .. "'")
  end
  message = message:gsub('pass empty = "skip" to .-, or "mean".*', EMPTY_ADVICE)
  message = message:gsub('(%a+) = { "(.-)" }', flag):gsub('(%a+) = "(.-)"', flag)
  error(message:gsub("header = false", "--no-header"):gsub("pass 'seconds'", "pass --seconds"), 0)
end

---@param loader function
---@param path string
---@param options table
---@return any data
function samples.read(loader, path, options)
  local loaded, data = pcall(loader, path, options)
  return loaded and data or fail_with_flags(data)
end

---Leaves out each column that the loader objects to, unless it is needed.
---@param path string
---@param options table
---@param needed table<string, boolean> names in lower case
---@return any data
---@return { name: string, problem: string }[] left_out
local function read_usable_columns(path, options, needed)
  local left_out = {}
  needed[(options.label or ""):lower()] = true
  while true do
    local loaded, data = pcall(ml.data.csv, path, options)
    local column, problem = (loaded and "" or data):match "column '(.-)': ([^;]*)"
    if not column or needed[column:lower()] then
      return loaded and data or fail_with_flags(data), left_out
    end
    needed[column:lower()], options.ignore[#options.ignore + 1] = true, column
    left_out[#left_out + 1] = { name = column, problem = problem }
  end
end

---Reads what can be read of a table, to show it.
---@param given table
---@return any data
---@return { name: string, problem: string }[] left_out
function samples.survey_table(given)
  local options = samples.table_options(given)
  options.empty = options.empty or "mean"
  return read_usable_columns(given.data, options, {})
end

---@param data any
---@param trained table[] the columns of a model's schema
---@return table<string, boolean> columns with a text that training did not have, in lower case
local function columns_with_new_texts(data, trained)
  local known, found = {}, {}
  for _, column in ipairs(trained) do
    for _, category in ipairs(column.categories or {}) do
      known[(column.name .. "\0" .. category):lower()] = true
    end
  end
  for _, column in ipairs(data:schema().columns) do
    for _, category in ipairs(column.categories or {}) do
      if not known[(column.name .. "\0" .. category):lower()] then
        found[column.name:lower()] = true
      end
    end
  end
  return found
end

---@param given table
---@param schema table a model's
---@param plain? table<string, boolean> columns in which marks such as NA stand for an empty cell
---@return any data
local function table_for_model(given, schema, plain)
  local options, needed = samples.table_options(given), {}
  if not schema.columns then
    return samples.read(ml.data.csv, given.data, options)
  elseif schema.classes and schema.classes[1]:find "^%-?%d+[.,]%d+$" then
    options.categorical[#options.categorical + 1] = given.label -- or 1.0 would be read as 1
  end
  for _, column in ipairs(schema.columns) do
    needed[column.name:lower()] = true
    if column.categories and not (plain and plain[column.name:lower()]) then
      table.insert(options.categorical, column.name)
    end
  end
  local data = read_usable_columns(given.data, options, needed)
  local doubtful = given.empty and not plain and columns_with_new_texts(data, schema.columns) or {}
  if not next(doubtful) then
    return data
  end
  data:close()
  return table_for_model(given, schema, doubtful)
end

---@param given table
---@param model? moonlet.Model
---@return table options
local function image_options(given, model)
  local shape = model and model:inputs()[1]:shape()
  if not shape then
    return { size = given.size or USUAL_SIZE, channels = given.grey and 1 or 3 }
  elseif #shape ~= 4 then
    check.fail("%s: the model does not take images", given.data)
  end
  local resize = (model:schema().source or ""):match "resized by (%a+)"
  return { channels = shape[2], size = { shape[3], shape[4] }, resize = resize }
end

---@param given table
---@param model? moonlet.Model
---@return table options
local function audio_options(given, model)
  local source = model and model:schema().source or ""
  local frames, mels, rate, window, hop =
    source:match "^(%d+)x(%d+) log%-mel frames at (%d+) Hz, of (%d+) samples, (%d+) apart"
  if not frames then
    return { seconds = given.seconds }
  end
  local options = { mels = tonumber(mels), rate = tonumber(rate) }
  options.window, options.hop = window / rate, hop / rate
  options.seconds = ((frames - 1) * hop + window) / rate
  return options
end

---@param given table the command line, with the path as `data`
---@param model? moonlet.Model one that has been trained, whose way of reading data is followed
---@return any data
---@return string kind
---@return any? test MNIST's
function samples.load(given, model)
  local path, kind = given.data, paths.kind(given.data)
  if kind == "mnist" then
    local train, test = ml.data.mnist(path)
    return train, kind, test
  elseif kind == "table" then
    return table_for_model(given, model and model:schema() or {}), kind
  elseif kind ~= "images" and kind ~= "audio" then
    check.fail("%s: expected a .csv or .tsv file, images, sounds or a folder like MNIST's", path)
  end
  local options = (kind == "images" and image_options or audio_options)(given, model)
  options.memory = given.memory
  return samples.read(ml.data[kind], path, options), kind
end

return samples
