-- Jobs at a usual size and at ten times that, for scaling_cases.py. Run from the project's root.
--   scaling.lua               lists them, each with its usual size
--   scaling.lua NAME SIZE     prints the CPU seconds of one, and the peak of resident bytes
package.path = "tests/spec/?.lua;" .. package.path
local ml = require "moonlet"
local system = require "support.system"
local tokenizers = require "support.tokenizers"
local nn = ml.nn

local jobs = {}

-- `prepare(size)` gives the function to time.
local function job(name, size, prepare)
  jobs[#jobs + 1] = { name = name, size = size, prepare = prepare }
end

local function list_of(count, make)
  local list = {}
  for position = 1, count do
    list[position] = make(position)
  end
  return list
end

local function file_of(name, lines)
  return system.write_file(system.folder() .. "/" .. name, table.concat(lines, "\n"))
end

-- Models

local function deep(layers)
  local input = ml.input { 16 }
  local x = input
  for _ = 1, layers // 2 do
    x = x + nn.linear { units = 16, activation = "tanh" }(nn.layer_norm()(x))
  end
  return ml.model { inputs = input, outputs = x }
end

local function trained(model, memory)
  model:compile { loss = "mse", optimizer = ml.optim.adam(), batch = 64, memory = memory }
  model:step(ml.rand { 64, 16 }, ml.rand { 64, 16 })
  return model
end

local function model_job(name, prepare, work)
  job("layers: " .. name, 200, function(layers)
    local prepared = prepare(layers)
    return function()
      work(prepared)
    end
  end)
end

local function ready(layers)
  return trained(deep(layers))
end

local function saved(model)
  local folder = system.folder()
  model:save(folder)
  return folder
end

model_job("build", tonumber, deep)
model_job("compile and step", deep, trained)
model_job("the same in a budget", function(layers)
  local plan = trained(deep(layers), "1GiB"):plan()
  return { deep(layers), plan.peak - plan.arena * 2 // 3 }
end, function(given)
  trained(table.unpack(given))
end)
model_job("save", ready, saved)
model_job("load", function(layers)
  return saved(ready(layers))
end, ml.load)
model_job("summary and plan", ready, function(model)
  return tostring(model:summary()), tostring(model:plan())
end)
model_job("get and set weights", deep, function(model)
  model:set_weights(model:weights())
end)

-- Tables

local function csv_job(name, size, columns_and_rows, cell)
  job(name, size, function(count)
    local columns, rows = columns_and_rows(count)
    local path = file_of(
      "a.csv",
      list_of(rows + 1, function(row)
        local cells = list_of(columns, function(column)
          return row == 1 and "c" .. column or cell(row, column)
        end)
        return (row == 1 and "y" or row % 2) .. "," .. table.concat(cells, ",")
      end)
    )
    return function()
      local categorical = name:find "categories" and { "c1" } or nil
      local data = ml.data.csv(path, { label = "y", categorical = categorical })
      data = categorical and data or data:normalize()
      local model = ml.model { input = data:get(1):shape(), nn.linear(2) }
      model:compile { loss = "cross_entropy", optimizer = ml.optim.adam() }
      model:fit(categorical and data:split(64 / #data) or data, { quiet = true })
      ml.load(saved(model))
    end
  end)
end

local function number(row, column)
  return (row * 31 + column * 17) % 101 + 0.5
end

csv_job("CSV rows: read, fit, save, load", 20000, function(count)
  return 8, count
end, number)
csv_job("CSV columns: the same", 2000, function(count)
  return count, 40
end, number)
csv_job("CSV categories: the same, fitting 64 rows", 5000, function(count)
  return 1, count
end, function(row)
  return "kind " .. row
end)

-- Files of tensors

for _, format in ipairs { "safetensors", "gguf" } do
  job(("tensors in %s: write, read"):format(format), 2000, function(count)
    local tensors, path = {}, system.folder() .. "/a." .. format
    for position = 1, count do
      tensors["block." .. position] = ml.rand { 8 }
    end
    return function()
      ml.write(path, tensors)
      ml.read(path)
    end
  end)
end

-- Text

local load_tokenizer = require("moonlet.lm.tokenizer").load

job("vocabulary: load", 20000, function(count)
  local folder = tokenizers.byte_level(function(main)
    for id = 267, count do
      local word = tostring(id - 257)
      main.model.vocab[word] = word ~= "12" and id or main.model.vocab[word]
      table.insert(main.model.merges, word:sub(1, -2) .. " " .. word:sub(-1))
    end
  end)
  return function()
    load_tokenizer(folder)
  end
end)

for _, text in ipairs { { "text", "hello w 12, é\n\n" }, { "one word", "helloaa" } } do
  for _, family in ipairs { "byte_level", "sentencepiece" } do
    job(("bytes of %s: %s"):format(text[1], family:gsub("_", " ")), 100000, function(bytes)
      local tokenizer, long = load_tokenizer(tokenizers[family]()), text[2]:rep(bytes // #text[2])
      return function()
        tokenizer:decode(tokenizer:encode(long))
      end
    end)
  end
end

for _, mask in ipairs { false, true } do
  job(mask and "chat turns: encode for training" or "chat turns: encode", 20, function(count)
    local tokenizer = load_tokenizer(tokenizers.byte_level())
    local messages = list_of(count, function(turn)
      return { role = turn % 2 == 1 and "user" or "assistant", content = ("hello "):rep(40) }
    end)
    local chat = require "moonlet.lm.chat"
    return function()
      chat.encode(tokenizer, messages, { mask = mask })
    end
  end)
end

local name, size = ...
for _, each in ipairs(jobs) do
  if not name then
    print(each.name, each.size)
  elseif each.name == name then
    ml.threads(1)
    local work = each.prepare(math.tointeger(size))
    collectgarbage()
    system.write_file("/proc/self/clear_refs", "5") -- forgets the peak so far
    local start = os.clock()
    work()
    print(os.clock() - start, 1024 * system.read_file("/proc/self/status"):match "VmHWM:%s*(%d+)")
  end
end
