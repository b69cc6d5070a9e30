-- Describes each kind of file for `moonlet inspect`: named facts, and lists of records.
local check = require "moonlet.check"
local core = require "moonlet.core"
local json = require "moonlet.json"
local ml = require "moonlet"
local paths = require "moonlet.program.paths"
local samples = require "moonlet.program.samples"
local text = require "moonlet.text"

---@type table<string, fun(given: table): table>
local contents = {}

local LONGEST_LIST = 16

---@param report table
---@param tensors table<string, moonlet.Value>
---@return table report
local function add_tensors(report, tensors)
  report.tensors, report.bytes, report.values =
    report.tensors or {}, report.bytes or 0, report.values or 0
  for _, name in ipairs(text.sorted_keys(tensors)) do
    local tensor, values = tensors[name], 1
    for _, size in ipairs(tensor:shape()) do
      values = values * size
    end
    report.bytes, report.values = report.bytes + tensor:nbytes(), report.values + values
    table.insert(
      report.tensors,
      { name = name, dtype = tensor:dtype(), shape = tensor:shape(), bytes = tensor:nbytes() }
    )
  end
  return report
end

---@param settings table
---@return table metadata with long lists, such as a vocabulary, counted
local function abridge(settings)
  local metadata = {}
  for key, value in pairs(settings) do
    local is_long = type(value) == "table" and #value > LONGEST_LIST
    metadata[key] = is_long and ("a list of %s"):format(text.count(#value)) or value
  end
  return metadata
end

function contents.tensors(given)
  local tensors, metadata = ml.read(given.data, { map = true })
  local report =
    { kind = metadata and "GGUF" or "tensors", metadata = metadata and abridge(metadata) }
  return add_tensors(report, ml.type(tensors) == "tensor" and { array = tensors } or tensors)
end

function contents.idx(given)
  return add_tensors({ kind = "IDX" }, { array = core.read_idx(given.data) })
end

---@param kind string
---@param settings? string the name of its JSON file
---@return fun(given: table): table
local function weights_folder(kind, settings)
  return function(given)
    local path = settings and core.within(given.data, settings)
    local report =
      { kind = kind, metadata = path and json.exists(path) and abridge(json.read(path)) or nil }
    for _, name in ipairs(paths.list(given.data) or {}) do
      if name:find "%.safetensors$" then
        add_tensors(report, (ml.read(core.within(given.data, name), { map = true })))
      end
    end
    return report
  end
end

contents["language model"] = weights_folder("Hugging Face folder", "config.json")
contents.adapter = weights_folder("PEFT adapter", "adapter_config.json")
contents.checkpoint = weights_folder "checkpoint"

---@param symbols moonlet.Value[]
---@return string
local function describe_symbols(symbols)
  local parts = {}
  for position, symbol in ipairs(symbols) do
    parts[position] = symbol:dtype() .. " " .. text.shape(symbol:shape())
  end
  return table.concat(parts, ", ")
end

---@param model moonlet.Model
---@param given table
---@return table
local function describe_model(model, given)
  local summary, schema, optimizer = model:summary(), model:schema(), model:optimizer()
  if given.svg then
    model:svg(given.svg)
  end
  return {
    kind = "model",
    inputs = describe_symbols(model:inputs()),
    outputs = describe_symbols(model:outputs()),
    weights = summary.weights,
    optimizer = optimizer and optimizer:state().kind,
    updates = optimizer and optimizer:state().updates,
    source = schema.source,
    label = schema.label,
    classes = schema.classes,
    columns = schema.columns,
    layers = summary.layers,
  }
end

function contents.model(given)
  return describe_model(ml.load(given.data), given)
end

function contents.ini(given)
  local model = ml.nntrainer.load(given.data)
  local report, settings = describe_model(model, given), ml.nntrainer.settings(model)
  report.kind, report.updates = "NNTrainer model", nil
  report.epochs, report.batch, report.save_path =
    settings.epochs, settings.batch, settings.save_path
  for set, fact in pairs { train = "samples", valid = "valid_samples", test = "test_samples" } do
    local path = settings[set]
    report[fact] = path
      and (json.exists(path) and #ml.nntrainer.data(model, path) or path .. " is missing")
  end
  return report
end

---@param data any
---@return { name: string, samples: integer }[]?
local function class_counts(data)
  local names, counts = data:classes(), {}
  for position = 1, #data do
    local _, label = data:get(position)
    if not label or label:dtype() == "f32" then
      return nil
    end
    for id = #counts, label:item() do
      counts[id + 1] = { name = names[id + 1] or tostring(id), samples = 0 }
    end
    counts[label:item() + 1].samples = counts[label:item() + 1].samples + 1
  end
  return counts
end

---@param given table
---@return table
local function describe_samples(given)
  given.size = 1 -- an image's own size is not reported, so decoding need keep nothing
  local data, kind, test = samples.load(given)
  return {
    kind = kind,
    samples = #data,
    test_samples = test and #test,
    shape = kind ~= "images" and data:get(1):shape() or nil,
    class_counts = class_counts(data),
  }
end

contents.audio, contents.images, contents.mnist =
  describe_samples, describe_samples, describe_samples

function contents.records(given)
  local count, fields = 0, {}
  local function visit(record)
    count = count + 1
    for name in pairs(type(record) == "table" and record or {}) do
      fields[name] = type(name) == "string" or nil
    end
  end
  local file <close> = require("moonlet.lm.records").open(given.data)
  local read, problem =
    pcall(file.format == "array" and file.each_item or file.each_line, file, visit)
  if not read then
    check.fail("%s: %s: %s", given.data, file.place or "line 1", problem)
  end
  return { kind = "JSON Lines", samples = count, fields = text.sorted_keys(fields) }
end

function contents.table(given)
  local data, left_out = samples.survey_table(given)
  return {
    kind = "table",
    samples = #data,
    label = data:schema().label,
    columns = data:schema().columns,
    unreadable = left_out,
    class_counts = class_counts(data),
  }
end

return contents
