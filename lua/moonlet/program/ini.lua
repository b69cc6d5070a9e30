-- The subcommands' work on NNTrainer's INI files.
local check = require "moonlet.check"
local json = require "moonlet.json"
local ml = require "moonlet"
local networks = require "moonlet.program.networks"
local paths = require "moonlet.program.paths"
local text = require "moonlet.text"
local nntrainer = ml.nntrainer

local ini = {}

---@param path string
---@param given table the command line
---@param wants_saved fun(settings: table): boolean whether to start from `save_path`
---@return moonlet.Model
---@return string? weights the file that it has read
local function load(path, given, wants_saved)
  local options = networks.settings(given)
  local model = nntrainer.load(path, given.weights, options)
  local settings = nntrainer.settings(model)
  if given.weights or not (settings.save_path and wants_saved(settings)) then
    return model, given.weights
  end
  model:close()
  ml.seed(given.seed or 1) -- so that the samples come in the same order as before
  return nntrainer.load(path, settings.save_path, options), settings.save_path
end

---@param given table the command line, with the file as `model`
---@return moonlet.Model
function ini.trained(given)
  local model, weights = load(given.model, given, function()
    return true
  end)
  return weights and model
    or check.fail("%s: it has no save_path, so name its .bin file with --weights", given.model)
end

---@param model moonlet.Model
---@param path string a .dat file, or the same without labels
---@return any data
function ini.records(model, path)
  if path:lower():find "%.dat$" then
    return nntrainer.data(model, path)
  end
  return ml.data.raw(path, { input = { table.unpack(model:inputs()[1]:shape(), 2) } })
end

---@param given table
---@return moonlet.Model
---@return string? weights
local function load_to_train(given)
  local model, weights = load(given.data, given, function(settings)
    return settings.continue_train and json.exists(settings.save_path)
  end)
  local settings = nntrainer.settings(model)
  if not settings.train then
    check.fail("%s: it names no data; add [train_set], with type = file and a path", given.data)
  elseif not model:optimizer() then
    check.fail("%s: it has no [Optimizer]", given.data)
  elseif given.lr then
    model:optimizer():set { lr = given.lr }
  end
  for _, path in pairs { settings.save_path, settings.save_best_path } do
    paths.check_writable(path:match "^(.*)/" or ".")
  end
  return model, weights
end

---NNTrainer's rule: the higher accuracy, and then the lower loss.
---@param a table
---@param b? table
---@return boolean
local function is_better(a, b)
  return not b
    or (a.accuracy or 0) > (b.accuracy or 0)
    or a.accuracy == b.accuracy and a.loss < b.loss
end

---@param given table
---@param model moonlet.Model
---@param valid? any
---@return fun(epoch: moonlet.Epoch) on_epoch which writes the files that the INI names
local function saver(given, model, valid)
  local settings, best = nntrainer.settings(model), nil
  local best_path = valid and settings.save_best_path
  if best_path and settings.finished_epochs > 0 and json.exists(best_path) then
    local earlier <close> = nntrainer.load(given.data, best_path, networks.settings(given))
    best = earlier:evaluate(valid)
  end
  return function(epoch)
    if settings.save_path then
      nntrainer.save_weights(model, settings.save_path, { optimizer = true })
    end
    local score = { accuracy = epoch.val_accuracy, loss = epoch.val_loss }
    if best_path and score.loss < math.huge and is_better(score, best) then
      best = score
      nntrainer.save_weights(model, best_path, { optimizer = true })
    end
  end
end

---@param given table the command line, with the file as `data`
---@return moonlet.Training
function ini.training(given)
  local model, weights = load_to_train(given)
  local settings, train, valid, test = nntrainer.settings(model), nntrainer.data(model)
  if not select(2, train:get(1)) then
    check.fail("%s: it has no loss; give [Model] one, or end with a loss layer", given.data)
  end
  local epochs, saved = given.epochs or settings.epochs, {}
  if settings.finished_epochs >= epochs then
    local format = "%s: it is from epoch %d, so continue_train needs more --epochs than that"
    check.fail(format, weights, settings.finished_epochs)
  end
  saved[#saved + 1] = settings.save_path
  saved[#saved + 1] = valid and settings.save_best_path
  local start = weights and ("from %s, "):format(weights) or ""
  local finish = #saved > 0 and "saving to " .. table.concat(saved, " and ")
    or given.out and "saving to " .. given.out
    or "saving nothing: for that, give it a save_path, or pass --out"
  return {
    model = model,
    train = train,
    validation = valid,
    test = test,
    earlier_epochs = settings.finished_epochs,
    goal = text.plain(("Training %s, %s%s"):format(given.data, start, finish)),
    options = {
      epochs = epochs - settings.finished_epochs,
      drop_last = true,
      on_epoch = saver(given, model, valid),
    },
  }
end

return ini
