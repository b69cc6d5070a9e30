-- The training loop and evaluation, over the runtime's stepper.
local check = require "moonlet.check"
local core = require "moonlet.core"
local losses = require "moonlet.losses"

local ml = core.ml
local M = {}

local FIT = {
  epochs = { "integer", default = 1, min = 0 },
  validation = { "data set" },
  on_step = { "function" },
  on_epoch = { "function" },
  quiet = { "boolean", default = false },
  patience = { "integer", min = 0 },
  monitor = { "string", choices = { "loss", "val_loss", "val_accuracy", "val_mean_error" } },
  min_delta = { "number", default = 0, min = 0 },
  keep_best = { "boolean", default = false },
  checkpoint = { "string" },
  checkpoint_every = { "integer", min = 1 },
}

---@class moonlet.Epoch
---@field epoch integer
---@field step integer batches trained since fit began
---@field loss number the mean over the epoch
---@field lr number
---@field seconds number
---@field val_loss? number
---@field val_accuracy? number
---@field val_mean_error? number

---@param model moonlet.Model
---@param data any
---@param training boolean
---@param options? table
---@return any
local function start_run(model, data, training, options)
  local what = training and "fit" or "evaluate"
  check.type(model, "model", what)
  if ml.type(data) ~= "data set" then
    check.fail("%s: expected a data set such as ml.data.tensors(x, y), got %s", what, ml.type(data))
  end
  losses.adapt(model, data)
  return core.run(model, data, training, options)
end

---@param model moonlet.Model
---@param data any
---@param options? { top_k?: integer, confusion?: boolean }
---@return table metrics `loss`, those of the first output that has each, and `outputs`
function M.evaluate(model, data, options)
  local run <close> = start_run(model, data, false, options)
  local progress = {}
  repeat
  until not run:next(progress)
  local outputs = run:metrics()
  local result = { loss = progress.mean_loss, outputs = #outputs > 1 and outputs or nil }
  for position = #outputs, 1, -1 do
    check.merge(result, outputs[position])
  end
  return result
end

---@class moonlet.Best the best epoch so far
---@field epoch? integer
---@field score number lower is better
---@field improved integer the last epoch that gained more than `min_delta`
---@field improved_score number

---@class moonlet.FitHooks what a language model does another way
---@field evaluate fun(model: moonlet.Model, data: any): table
---@field adapter? integer a checksum of the one that it loaded, for a checkpoint to compare

---@class moonlet.Fitting
---@field model moonlet.Model
---@field data any
---@field options table
---@field run_options table
---@field hooks moonlet.FitHooks
---@field display? moonlet.Progress
---@field checkpoint? moonlet.Checkpoint
---@field run? any the pass over the data that is under way
---@field step integer
---@field seconds number that an earlier process spent on this pass
---@field history moonlet.Epoch[]
---@field best moonlet.Best
---@field keeps_best? boolean the model has reserved a copy of its best weights
---@field stopped? boolean by a callback
local Fitting = {}
Fitting.__index = Fitting

---A callback may have unfrozen some weights, which are still as they were at the best epoch.
function Fitting:copy_changing_weights()
  if self.keeps_best and self.best.epoch then
    core.best(self.model, "keep_missing")
  end
end

function Fitting:start_pass()
  self:copy_changing_weights()
  self.run = self.run or start_run(self.model, self.data, true, self.run_options)
end

function Fitting:end_pass()
  if self.run then
    self.run:close()
  end
  self.run, self.seconds = nil, 0
end

function Fitting:__close()
  self:end_pass()
  if self.keeps_best then
    core.best(self.model, "drop")
  end
end

---@param due any
---@param seconds number spent on the pass
function Fitting:save_if(due, seconds)
  local checkpoint = self.checkpoint
  local interrupted = checkpoint and checkpoint.interrupted()
  if checkpoint and (due or interrupted) then
    checkpoint:save(seconds)
  end
  if interrupted then
    check.fail "interrupted!"
  end
end

---@param epoch integer
---@param progress table
function Fitting:report_step(epoch, progress)
  self.step = self.step + 1
  if self.display then
    self.display:update(epoch, progress)
  end
  if self.options.on_step then
    local event = check.merge({ epoch = epoch, step = self.step }, progress)
    self.stopped = self.options.on_step(event) == "stop"
    self:copy_changing_weights()
  end
  if core.ranks > 1 then
    self.stopped = core.any_rank(self.stopped)
  end
end

---@param epoch integer
---@param started number
---@return number loss
---@return boolean whole
function Fitting:train_epoch(epoch, started)
  local every, progress, more = self.options.checkpoint_every, {}, true
  while more and not self.stopped do
    more = self.run:next(progress)
    self:report_step(epoch, progress)
    if more and self.checkpoint then
      self:save_if(self.stopped or every and self.step % every == 0, ml.clock() - started)
    end
  end
  if more then
    self.model:flush()
  end
  return progress.mean_loss, not more
end

---@param record moonlet.Epoch
function Fitting:track_best(record)
  local options, best = self.options, self.best
  local score = record[options.monitor]
  if not score then
    check.fail("fit: cannot monitor '%s', which this model does not report", options.monitor)
  end
  score = options.monitor == "val_accuracy" and -score or score
  if score < best.improved_score - options.min_delta then
    best.improved, best.improved_score = record.epoch, score
  end
  if score < best.score then
    best.epoch, best.score = record.epoch, score
    if self.keeps_best then
      core.best(self.model, "keep")
    end
  end
end

function Fitting:run_epoch()
  local epoch, started, options = #self.history + 1, ml.clock() - self.seconds, self.options
  self:start_pass()
  local loss, whole = self:train_epoch(epoch, started)
  local record =
    { epoch = epoch, loss = loss, step = self.step, lr = self.model:optimizer():state().lr }
  for name, value in
    pairs(options.validation and self.hooks.evaluate(self.model, options.validation) or {})
  do
    record["val_" .. name] = value
  end
  record.seconds = ml.clock() - started
  self.history[epoch] = record
  self:track_best(record)
  if self.display then
    self.display:finish_epoch(record)
  end
  self.stopped =
    core.any_rank(options.on_epoch and options.on_epoch(record) == "stop" or self.stopped)
  if whole then
    self:save_if(true, 0)
  end
  self:end_pass()
end

---@return boolean
function Fitting:is_stale()
  local patience = self.options.patience
  return core.any_rank(patience and #self.history - self.best.improved >= math.max(patience, 1))
end

---@param given? table
---@return table own
---@return table for_the_run
local function fit_options(given)
  local options, run_options = check.options("fit", FIT, given, "fit")
  options.monitor = options.monitor or options.validation and "val_loss" or "loss"
  if options.monitor ~= "loss" and not options.validation then
    check.fail("fit: monitoring '%s' needs the option 'validation'", options.monitor)
  elseif options.checkpoint_every and not options.checkpoint then
    check.fail "fit: 'checkpoint_every' needs the option 'checkpoint', a folder"
  end
  return options, run_options
end

---@param hooks moonlet.FitHooks
---@param model moonlet.Model
---@param data any
---@param given? table
---@return moonlet.Epoch[] history with the fields `best` and `stopped` too
function M.fit_with(hooks, model, data, given)
  local options, run_options = fit_options(given)
  local fitting <close> = setmetatable({
    model = model,
    data = data,
    options = options,
    run_options = run_options,
    hooks = hooks,
    step = 0,
    seconds = 0,
    history = {},
    best = { score = math.huge, improved = 0, improved_score = math.huge },
  }, Fitting)
  if options.keep_best then
    core.best(model, "reserve")
    fitting.keeps_best = true
  end
  local checkpoint <close> = options.checkpoint and require("moonlet.checkpoint").new(fitting)
  local resumed = checkpoint and checkpoint:open()
  local display <close> = not options.quiet and require("moonlet.progress").new(options.epochs)
    or nil
  if display and resumed then
    display:resume(options.checkpoint, fitting.step, fitting.seconds)
  end
  fitting.checkpoint, fitting.display = checkpoint, display
  while #fitting.history < options.epochs and not fitting.stopped and not fitting:is_stale() do
    fitting:run_epoch()
  end
  if fitting.keeps_best then
    core.best(model, "restore")
  end
  local history = fitting.history --[[@as table]]
  history.best, history.stopped = fitting.best.epoch, fitting.stopped or fitting:is_stale()
  return setmetatable(history, (require "moonlet.history"))
end

---@param model moonlet.Model
---@param data any
---@param given? table
---@return moonlet.Epoch[]
function M.fit(model, data, given)
  return M.fit_with({ evaluate = M.evaluate }, model, data, given)
end

return M
