-- Feeds ids through a graph with caches of keys and values, and remembers what those hold.
local ml = require "moonlet"
local network = require "moonlet.lm.network"

local CAPACITY_STEP, CHUNK, CHUNK_UNDER_A_BUDGET = 256, 512, 64

---@class moonlet.Decoder
---@field model moonlet.Model
---@field capacity integer
---@field chunk integer the most ids in one run
---@field held integer[] the ids whose keys and values are in the caches
---@field one moonlet.Value
---@field past moonlet.Value
local Decoder = {}
Decoder.__index = Decoder

---@param parts moonlet.Parts
---@param length integer the most ids that it will see
---@param settings table for compile
---@return moonlet.Decoder
function Decoder.new(parts, length, settings)
  local capacity = (length + CAPACITY_STEP - 1) // CAPACITY_STEP * CAPACITY_STEP
  local ids, past = ml.input({ -1 }, "i32"), ml.input({ 1 }, "i32")
  local model = ml.model {
    inputs = { ids, past },
    outputs = network.logits(parts, ids, past, capacity):flatten(2),
  }
  local chunk = math.min(capacity, settings.memory and CHUNK_UNDER_A_BUDGET or CHUNK)
  if settings.memory then
    settings.batch, settings.max_length = 1, chunk
    model:compile(settings)
  end
  local one, count = ml.zeros({ 1, 1 }, "i32"), ml.zeros({ 1, 1 }, "i32")
  return setmetatable(
    { model = model, capacity = capacity, chunk = chunk, held = {}, one = one, past = count },
    Decoder
  )
end

---@param ids moonlet.Value 1 x T
---@return moonlet.Value logits 1 x V
function Decoder:run(ids)
  self.past:fill(#self.held)
  return self.model:predict { ids, self.past }
end

---@param id integer
---@return moonlet.Value logits of the id after it
function Decoder:append(id)
  local logits = self:run(self.one:fill(id))
  table.insert(self.held, id)
  return logits
end

---Starts a text. What it has in common with the last one is not run again.
---@param ids integer[]
---@return moonlet.Value logits of the id after them
function Decoder:start(ids)
  local kept, logits = 0, nil
  while kept < #ids - 1 and self.held[kept + 1] == ids[kept + 1] do
    kept = kept + 1
  end
  self.held = table.move(ids, 1, kept, 1, {})
  for first = kept + 1, #ids, self.chunk do
    local last = math.min(#ids, first + self.chunk - 1)
    logits = self:run(ml.tensor({ table.move(ids, first, last, 1, {}) }, "i32"))
    table.move(ids, first, last, first, self.held)
  end
  return logits
end

return Decoder
