local check = require "moonlet.check"
local contents = require "moonlet.program.contents"
local core = require "moonlet.core"
local json = require "moonlet.json"
local paths = require "moonlet.program.paths"
local samples = require "moonlet.program.samples"
local text = require "moonlet.text"

local WIDEST_VALUE = 60

local FACTS = {
  "kind",
  "samples",
  "valid_samples",
  "test_samples",
  "fields",
  "shape",
  "inputs",
  "outputs",
  "weights",
  "values",
  "bytes",
  "optimizer",
  "updates",
  "epochs",
  "batch",
  "save_path",
  "source",
  "label",
  "classes",
}

---How a fact or a cell is shown, by its name.
local SHOW = {
  bytes = core.format_bytes,
  shape = text.shape,
  output = text.shape,
  fill = function(mean)
    return ("numbers, with a mean of %.6g"):format(mean)
  end,
}

---@type any[][] the field, the alignment, the header, and the fields of its records
local LISTS = {
  { "columns", "ll", { "column", "holds" }, { "name", "fill" } },
  { "unreadable", "ll", { "unreadable column", "why" }, { "name", "problem" } },
  { "class_counts", "lr", { "class", "samples" }, { "name", "samples" } },
  {
    "layers",
    "lllr",
    { "layer", "kind", "output", "weights" },
    { "name", "kind", "output", "weights" },
  },
  {
    "tensors",
    "lllr",
    { "tensor", "dtype", "shape", "size" },
    { "name", "dtype", "shape", "bytes" },
  },
}

---@param record table
---@param name string
---@return string
local function cell(record, name)
  local value = record[name]
  if name == "fill" and record.categories then
    return ("%d categories: %s"):format(#record.categories, text.list(record.categories, 5))
  elseif value == nil or SHOW[name] then
    return value and SHOW[name](value) or ""
  end
  return type(value) == "table" and text.list(value, 12)
    or math.type(value) and text.count(value)
    or value
end

---@param metadata table
---@return string
local function metadata_text(metadata)
  local rows = {}
  for position, key in ipairs(text.sorted_keys(metadata)) do
    local value = metadata[key]
    local shown = math.type(value) == "float" and ("%.7g"):format(value)
      or text.plain(type(value) == "string" and value:gsub("%s+", " ") or json.encode(value))
    local cut = utf8.len(shown) > WIDEST_VALUE and utf8.offset(shown, WIDEST_VALUE - 2)
    rows[position] = { tostring(key), cut and shown:sub(1, cut - 1) .. "..." or shown }
  end
  return text.columns("ll", rows)
end

---@param report table
---@return string
local function report_text(report)
  local facts = {}
  for _, name in ipairs(FACTS) do
    facts[#facts + 1] = report[name] and { (name:gsub("_", " ")), cell(report, name) }
  end
  local parts = { text.columns("ll", facts), report.metadata and metadata_text(report.metadata) }
  for _, list in ipairs(LISTS) do
    local key, align, header, names = table.unpack(list)
    local rows = { header }
    for position, record in ipairs(report[key] or {}) do
      rows[position + 1] = {}
      for column, name in ipairs(names) do
        rows[position + 1][column] = cell(record, name)
      end
    end
    parts[#parts + 1] = #rows > 1 and text.columns(align, rows) or nil
  end
  return table.concat(parts, "\n\n")
end

---@param given table
local function run(given)
  local kind = paths.kind(given.path)
  if kind == "script" then
    check.fail("%s: inspect runs no code; `moonlet plan` takes a Lua file", given.path)
  elseif kind == "floats" then
    check.fail("%s: it has no header; inspect the INI file that names it", given.path)
  elseif given.svg and kind ~= "model" and kind ~= "ini" then
    check.fail("%s: --svg draws a saved model, which this is not", given.path)
  end
  paths.refuse_unsuited_flags(given, given.path, kind)
  given.data = given.path
  local report = contents[kind](given)
  print(given.json and json.encode(report) or report_text(report))
end

---@type moonlet.Subcommand
return {
  about = "Shows what a model, a file of tensors (safetensors, GGUF, NPY, NPZ, IDX) or data holds.",
  arguments = { { name = "path", doc = "a file or a folder" } },
  options = samples.with_table_options {
    { "boolean", name = "json", doc = "print JSON" },
    { "string", name = "svg", value = "FILE", doc = "draw a saved model's graph" },
    samples.SECONDS_OPTION,
    {
      "string",
      name = "label",
      only = { "table" },
      value = "COLUMN",
      doc = "count the rows of each class in a column",
    },
  },
  run = run,
}
