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
    for name, value in pairs(outputs[position]) do
      result[name] = value
    end
  end
  return result
end

---@class moonlet.Fitting
---@field model moonlet.Model
---@field data any
---@field options table
---@field run_options table
---@field display? moonlet.Progress
---@field step integer
---@field stopped? boolean by on_step

---@param fitting moonlet.Fitting
---@param epoch integer
---@return number loss
local function train_epoch(fitting, epoch)
  local run <close> = start_run(fitting.model, fitting.data, true, fitting.run_options)
  local on_step, progress = fitting.options.on_step, {}
  repeat
    local more = run:next(progress)
    fitting.step = fitting.step + 1
    if fitting.display then
      fitting.display:update(epoch, progress)
    end
    if on_step then
      local event = { epoch = epoch, step = fitting.step }
      for name, value in pairs(progress) do
        event[name] = value
      end
      fitting.stopped = on_step(event) == "stop"
    end
  until not more or fitting.stopped
  if fitting.stopped then
    fitting.model:flush()
  end
  return progress.mean_loss
end

---@param fitting moonlet.Fitting
---@param epoch integer
---@return moonlet.Epoch
local function run_epoch(fitting, epoch)
  local started, model, validation = ml.clock(), fitting.model, fitting.options.validation
  local record = { epoch = epoch, loss = train_epoch(fitting, epoch) }
  record.step, record.lr = fitting.step, model:optimizer():state().lr
  for name, value in pairs(validation and M.evaluate(model, validation) or {}) do
    record["val_" .. name] = value
  end
  record.seconds = ml.clock() - started
  return record
end

---@class moonlet.Best the best epoch so far
---@field epoch? integer
---@field score number lower is better
---@field weights? table
---@field improved integer the last epoch that gained more than `min_delta`
---@field improved_score number

---@param best moonlet.Best
---@param record moonlet.Epoch
---@param fitting moonlet.Fitting
local function track_best(best, record, fitting)
  local options = fitting.options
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
    best.weights = options.keep_best and fitting.model:weights() or nil
  end
end

---@param model moonlet.Model
---@param data any
---@param given? table
---@return moonlet.Epoch[] history with the fields `best` and `stopped` too
function M.fit(model, data, given)
  local options, run_options = check.options("fit", FIT, given, "fit")
  options.monitor = options.monitor or options.validation and "val_loss" or "loss"
  if options.monitor ~= "loss" and not options.validation then
    check.fail("fit: monitoring '%s' needs the option 'validation'", options.monitor)
  end
  local display <close> = not options.quiet and require("moonlet.progress").new(options.epochs)
    or nil
  ---@type moonlet.Fitting
  local fitting = {
    model = model,
    data = data,
    options = options,
    run_options = run_options,
    display = display,
    step = 0,
  }
  local history, best =
    { stopped = false }, { score = math.huge, improved = 0, improved_score = math.huge }
  for epoch = 1, options.epochs do
    local record = run_epoch(fitting, epoch)
    history[epoch] = record
    track_best(best, record, fitting)
    if display then
      display:finish_epoch(record)
    end
    local asked = options.on_epoch and options.on_epoch(record) == "stop"
    local stale = options.patience and epoch - best.improved >= math.max(options.patience, 1)
    if asked or stale or fitting.stopped then
      history.stopped = true
      break
    end
  end
  if best.weights then
    model:set_weights(best.weights)
  end
  history.best = best.epoch
  return require("moonlet.reports").history(history)
end

return M
