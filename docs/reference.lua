-- Prints reference.md from the runtime's option tables. `make docs` runs it.
local core = require "moonlet.core"
local topics = require "moonlet.topics"

---@param option table
---@return string
local function allowed_values(option)
  local words = { topics.range(option) }
  if #(option.choices or {}) > 12 then
    return "an [activation](#activations)"
  end
  for _, choice in ipairs(option.choices or {}) do
    words[#words + 1] = ('`"%s"`'):format(choice)
  end
  return table.concat(words, ", ")
end

---@param options table[]
local function print_options(options)
  if #options == 0 then
    return
  end
  print "\n| option | values | default | meaning |\n|---|---|---|---|"
  for _, option in ipairs(options) do
    local default = option.default ~= "nan" and option.default and ("`%s`"):format(option.default)
    print(
      ("| `%s` | %s | %s | %s |"):format(
        option.name,
        allowed_values(option),
        option.required and "required" or default or "",
        (option.doc or ""):gsub("|", "\\|")
      )
    )
  end
end

---@param kind table
---@return string
local function input_count(kind)
  if kind.max_inputs > 16 then
    return kind.min_inputs .. " or more"
  end
  local range = kind.max_inputs > kind.min_inputs and " to " .. kind.max_inputs or ""
  return kind.min_inputs .. range
end

---Kinds with options get a heading each, and the others share a table.
---@param group string
---@param prefix string
local function print_kinds(group, prefix)
  local kinds, takes_inputs = core.kinds(group), group == "functions" or group == "layers"
  table.sort(kinds, function(a, b)
    return a.name < b.name
  end)
  local header = "\n| without options | meaning |\n|---|---|\n"
  for _, kind in ipairs(kinds) do
    local inputs = input_count(kind)
    kind.doc = kind.doc .. (takes_inputs and inputs ~= "1" and " Inputs: " .. inputs .. "." or "")
    if #kind.options == 0 then
      print(("%s| `%s%s` | %s |"):format(header, prefix, kind.name, kind.doc:gsub("|", "\\|")))
      header = ""
    end
  end
  for _, kind in ipairs(kinds) do
    if #kind.options > 0 then
      print(("\n### %s%s\n\n%s"):format(prefix, kind.name, kind.doc))
      print_options(kind.options)
    end
  end
end

print [[
# Reference

Every layer, function, loss, optimizer and schedule, with its options. `make docs` generates this
page from the option tables in the source; [the manual](lua.md) shows how the parts are used.

[Layers](#layers) · [Functions](#functions) · [Losses](#losses) · [Optimizers](#optimizers) ·
[Schedules](#schedules) · [Models](#models)

A *position* starts at 1, and a negative one counts from the end. *Integers* and *positions* are one
number or a list. A *size* is a number of bytes or a string such as `"64MiB"`. An option with a dot
in its name is nested, as in `lora = { rank = 4 }`.

## Layers

Each function below is a layer too. Every layer takes these options beside its own:]]
print_options(core.option_table "layer")
print_kinds("layers", "nn.")

print "\n### Activations\n"
for _, kind in ipairs(core.kinds "layers") do
  if kind.name == "activation" then
    print('`"' .. table.concat(kind.options[1].choices, '"`, `"') .. '"`.')
  end
end

print [[

## Functions

Each is `ml.NAME(x, ...)` and `x:NAME(...)`, on tensors and symbols. The inputs come first, then the
options in the order of their table, or by name in a last table.]]
print_kinds("functions", "ml.")

print [[

## Losses

Each also takes `weight`, its factor in the total, and the cross-entropies take `class_weights`.]]
print_kinds("losses", "ml.loss.")

print "\n## Optimizers\n\n`lr` may also be a schedule, or a function of the number of updates made."
print_kinds("optimizers", "ml.optim.")

print "\n## Schedules\n"
print "Steps count updates. `warmup` and `hold` take the next schedule as `after`."
print_kinds("schedules", "ml.schedule.")

print "\n## Data\n\n[Data](data.md) has the rules, and the options that name columns."
for _, call in ipairs { "csv", "images", "audio", "raw", "augment" } do
  print((call == "augment" and "\n### data:" or "\n### ml.data.") .. call)
  print_options(core.option_table(call))
end

print "\n## Models\n\n[The manual](lua.md#training) has the other options of these calls."
for _, call in ipairs { "compile", "fit", "evaluate" } do
  print("\n### model:" .. call)
  print_options(core.option_table(call))
end
