-- What fit shows: a bar on a terminal, and plain lines elsewhere.
local core = require "moonlet.core"
local terminal = require "moonlet.terminal"
local text = require "moonlet.text"

local clock = core.ml.clock

local BAR_SECONDS, LINE_SECONDS = 0.1, 30
local WIDEST_BAR, NARROWEST_BAR = 30, 5
local CLEAR_LINE = "\r\27[K"
local SPARKS, LOWEST_SPARK, SPARK_LEVELS = 12, 0x2581, 8

---@class moonlet.Progress
---@field epochs integer
---@field output file*
---@field terminal boolean
---@field started number when fit began
---@field epoch_started number
---@field shown number when it last wrote
---@field samples integer trained in this epoch
---@field skipped? number the epochs that were done before fit began
---@field trend { sum: number, count: integer }[] losses since fit began, in runs of one length
---@field drawn boolean whether a bar is on the screen
local Progress = {}
Progress.__index = Progress

---@param epochs integer
---@return moonlet.Progress
function Progress.new(epochs)
  local now, output = clock(), io.output()
  return setmetatable({
    epochs = epochs,
    output = output,
    terminal = terminal.is_capable(output),
    started = now,
    epoch_started = now,
    shown = now,
    samples = 0,
    trend = {},
    drawn = false,
  }, Progress)
end

---@param line string
---@param ending string
function Progress:write(line, ending)
  self.output:write(self.drawn and CLEAR_LINE or "", line, ending)
  self.output:flush()
  self.drawn, self.shown = ending ~= "\n", clock()
end

---@param folder string
---@param step integer
---@param seconds number already spent on the epoch
function Progress:resume(folder, step, seconds)
  self:write(("resuming %s after step %d"):format(folder, step), "\n")
  self.epoch_started = self.epoch_started - seconds
end

---@param seconds number
---@return string
function Progress:rate(seconds)
  local rate = self.samples / math.max(seconds, 1e-6)
  return (rate < 10 and ("%.2f"):format(rate) or text.count(math.floor(rate))) .. " samples/s"
end

---When the sparkline is full, neighbours merge, so it always spans the whole of the training.
---@param loss number
function Progress:record(loss)
  local trend = self.trend
  local last = trend[#trend]
  if #trend == SPARKS and last.count == trend[1].count then
    for position = 1, SPARKS do
      local first, second = trend[2 * position - 1], trend[2 * position]
      trend[position] = first and { sum = first.sum + second.sum, count = 2 * first.count }
    end
    last = trend[#trend]
  end
  if last and last.count < trend[1].count then
    last.sum, last.count = last.sum + loss, last.count + 1
  else
    trend[#trend + 1] = { sum = loss, count = 1 }
  end
end

---@return string
function Progress:sparkline()
  local low, high, sparks = math.huge, -math.huge, {}
  for _, run in ipairs(self.trend) do
    low, high = math.min(low, run.sum / run.count), math.max(high, run.sum / run.count)
  end
  for position, run in ipairs(self.trend) do
    local share = high > low and (run.sum / run.count - low) / (high - low) or 0
    sparks[position] = utf8.char(LOWEST_SPARK + math.floor(share * (SPARK_LEVELS - 1) + 0.5))
  end
  return table.concat(sparks) .. (" "):rep(SPARKS - #sparks)
end

---@param head string
---@param share number
---@param tail string
function Progress:draw(head, share, tail)
  local columns = terminal.width(self.output) - 1
  local width = columns - #head - #tail - #" [] "
  local has_trend = width >= SPARKS and terminal.has_unicode()
  width = math.min(WIDEST_BAR, has_trend and width - SPARKS - 1 or width)
  local filled = math.floor(width * share)
  local bar = (" [%s%s] "):format(("="):rep(filled), (" "):rep(width - filled))
  local start = head .. (width >= NARROWEST_BAR and bar or "  ")
  local trend = has_trend and terminal.paint(self:sparkline(), "34", self.output) .. " "
  self:write(trend and start .. trend .. tail or (start .. tail):sub(1, columns), "")
end

---@param epoch integer
---@param progress table<string, number> as on_step gets it
function Progress:update(epoch, progress)
  local now = clock()
  self.samples = progress.samples
  if self.terminal and progress.loss then
    self:record(progress.loss)
  end
  self.skipped = self.skipped or epoch - 1 + (progress.batch - 1) / progress.batches
  if now - self.shown < (self.terminal and BAR_SECONDS or LINE_SECONDS) then
    return
  end
  local share = progress.batch / progress.batches
  local done = epoch - 1 + share
  local left = (now - self.started) * (self.epochs - done) / (done - self.skipped)
  local head = ("epoch %d/%d %3d%%"):format(epoch, self.epochs, math.floor(100 * share))
  local tail = ("loss %s  %s  %s left"):format(
    text.metric(progress.mean_loss),
    self:rate(now - self.epoch_started),
    left < 60 and ("%d s"):format(math.ceil(left)) or text.duration(left)
  )
  if self.terminal then
    self:draw(head, share, tail)
  else
    self:write(head .. "  " .. tail, "\n")
  end
end

---@param record moonlet.Epoch
function Progress:finish_epoch(record)
  local line = ("epoch %d/%d  %s  %s"):format(
    record.epoch,
    self.epochs,
    text.epoch_metrics(record),
    text.duration(record.seconds)
  )
  self:write(record.val_loss and line or line .. "  " .. self:rate(record.seconds), "\n")
  self.epoch_started = clock()
end

---Leaves the last bar in view, and the cursor below it for an error message.
function Progress:__close()
  if self.drawn then
    self.output:write "\n"
    self.output:flush()
  end
end

return Progress
