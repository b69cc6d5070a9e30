-- What fit shows: a bar on a terminal, and plain lines elsewhere.
local core = require "moonlet.core"
local text = require "moonlet.text"

local clock = core.ml.clock

local BAR_SECONDS, LINE_SECONDS = 0.1, 30
local WIDEST_BAR, NARROWEST_BAR = 30, 5
local CLEAR_LINE = "\r\27[K"

---@class moonlet.Progress
---@field epochs integer
---@field output file*
---@field terminal boolean
---@field started number when fit began
---@field epoch_started number
---@field shown number when it last wrote
---@field samples integer trained in this epoch
---@field skipped? number the epochs that were done before fit began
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
    terminal = core.terminal_width(output) ~= nil and os.getenv "TERM" ~= "dumb",
    started = now,
    epoch_started = now,
    shown = now,
    samples = 0,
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
  return text.count(math.floor(self.samples / math.max(seconds, 1e-6))) .. " samples/s"
end

---@param head string
---@param share number
---@param tail string
function Progress:draw(head, share, tail)
  local columns = (core.terminal_width(self.output) or 0) - 1
  local width = math.min(WIDEST_BAR, columns - #head - #tail - #" [] ")
  local filled = math.floor(width * share)
  local bar = (" [%s%s] "):format(("="):rep(filled), (" "):rep(width - filled))
  local line = head .. (width >= NARROWEST_BAR and bar or "  ") .. tail
  self:write(line:sub(1, columns), "")
end

---@param epoch integer
---@param progress { batch: integer, batches: integer, samples: integer, mean_loss: number }
function Progress:update(epoch, progress)
  local now = clock()
  self.samples = progress.samples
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
