local check = require "moonlet.check"
local ini = require "moonlet.program.ini"
local json = require "moonlet.json"
local ml = require "moonlet"
local paths = require "moonlet.program.paths"
local samples = require "moonlet.program.samples"
local text = require "moonlet.text"

---@param model moonlet.Model
---@param outputs moonlet.Value a row for each sample
---@param has_classes boolean
---@return string[] names of the columns
---@return fun(position: integer): table cells
local function read_outputs(model, outputs, has_classes)
  if has_classes then
    local names, ids, confidences = model:classes(), outputs:argmax(2), outputs:softmax(2):max(2)
    return { "class", "confidence" }, function(position)
      return {
        names[ids[position] + 1] or ids[position],
        tonumber(("%.4f"):format(confidences[position])),
      }
    end
  end
  local names = {}
  for column = 1, outputs:size(2) do
    names[column] = outputs:size(2) == 1 and "value" or "value_" .. column
  end
  return names,
    function(position)
      local cells = outputs[position]:totable()
      for column, value in ipairs(cells) do
        cells[column] = tonumber(("%.7g"):format(value)) or value
      end
      return cells
    end
end

---Class names do not tell: MNIST has none, and whole numbers may have been learned as a quantity.
---@param folder string
---@return boolean
local function is_classifier(folder)
  local loss = (json.read(folder .. "/model.json").losses or {})[1]
  return loss ~= nil and loss.kind == "cross_entropy"
end

---@param given table
---@param model moonlet.Model
---@param is_ini boolean
---@return any data
---@return string kind
local function load_samples(given, model, is_ini)
  local kind = paths.kind(given.data)
  paths.refuse_unsuited_flags(given, given.data, kind)
  if is_ini and kind == "floats" then
    return ini.records(model, given.data), kind
  end
  local data, _, test = samples.load(given, model)
  return test or data, kind
end

---@param given table
local function run(given)
  if given.empty == "skip" then
    check.fail "predict gives an answer for every row, so --empty must be mean or zero"
  end
  local is_ini = json.exists(given.model) and paths.kind(given.model) == "ini"
  if given.weights and not is_ini then
    check.fail("%s: --weights does not apply to it, only to an INI file", given.model)
  end
  local model = is_ini and ini.trained(given) or ml.load(given.model, { memory = given.memory })
  if #model:outputs() > 1 then
    check.fail("%s: it has several outputs; use model:predict in a script", given.model)
  end
  local data, kind = load_samples(given, model, is_ini)
  local outputs = model:predict(data):reshape { #data, -1 }
  local names, cells_of = read_outputs(model, outputs, not is_ini and is_classifier(given.model))
  local has_files = kind == "images" or kind == "audio"
  table.insert(names, 1, has_files and "file" or "row")
  io.write(given.json and "" or text.csv_row(names))
  for position = 1, #data do
    local cells, record = cells_of(position), {}
    table.insert(cells, 1, has_files and data:file(position) or position)
    for column, name in ipairs(names) do
      record[name] = cells[column]
    end
    io.write(given.json and json.encode(record) .. "\n" or text.csv_row(cells))
  end
end

---@type moonlet.Subcommand
return {
  about = "Prints what a saved model makes of each sample, as CSV.",
  arguments = {
    { name = "model", doc = "a saved model's folder, or an INI file" },
    {
      name = "data",
      doc = "a CSV file, an image, a sound, or a folder of them, or .dat or .f32 records",
    },
  },
  options = samples.with_table_options {
    { "boolean", name = "json", doc = "print JSON Lines" },
    {
      "string",
      name = "weights",
      value = "FILE",
      doc = "for an INI file (default: its save_path)",
    },
    { "string", name = "memory", value = "SIZE", doc = "the most that the model may take" },
  },
  run = run,
}
