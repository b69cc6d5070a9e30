-- Fine-tuning a language model: its data, fit and evaluate.
local check = require "moonlet.check"
local core = require "moonlet.core"
local dataset = require "moonlet.lm.dataset"
local fit = require "moonlet.fit"
local ml = require "moonlet"
local network = require "moonlet.lm.network"

local M = {}

local USUAL_CONTEXT, NO_LOSS, LENGTH_STEP = 512, -100, 32

---@type table<any, { report: moonlet.DatasetReport, length: integer }> by data set
local known = setmetatable({}, { __mode = "k" })

---@param options any
---@param what string
---@return table
local function copy(options, what)
  check.type(options or {}, "table", what)
  return check.merge({}, options)
end

---Gives one value, so that it can be the last argument of fit.
---@param lm moonlet.LanguageModel
---@param path string
---@param given? { context?: integer, template?: moonlet.Template|false }
---@return any data
function M.dataset(lm, path, given)
  local options, most = copy(given, "dataset"), lm.source.config.max_position_embeddings
  local context = options.context or lm.context or math.min(USUAL_CONTEXT, most)
  options.context = check.option("dataset", "context", { "integer", min = 1, max = most }, context)
  local data, report = dataset.load(lm:need_tokenizer "dataset", path, options)
  -- As the runtime pads a batch: to a multiple of 16, or of a power of two above a 16th of it.
  local step = math.tointeger(2 ^ math.max(4, math.ceil(math.log(report.longest, 2)) - 4))
  known[data] =
    { report = report, length = math.min(options.context, math.ceil(report.longest / step) * step) }
  return data
end

---@param lm moonlet.LanguageModel
---@param data any
---@param position? integer
---@return moonlet.DatasetReport|string about the whole, or one sample with its trained parts marked
function M.describe(lm, data, position)
  if not known[data] then
    check.fail("describe: expected a data set from lm:dataset, got %s", ml.type(data))
  end
  return position and dataset.show(lm:need_tokenizer "describe", data, position)
    or known[data].report
end

---@param lm moonlet.LanguageModel
---@param given any a data set or a path
---@param what string
---@return any data
---@return integer length that a batch of it may have
local function data_of(lm, given, what)
  local data = type(given) == "string" and M.dataset(lm, given) or given
  if ml.type(data) ~= "data set" then
    check.fail("%s: expected a data set from lm:dataset, or a path, got %s", what, ml.type(data))
  end
  return data, known[data] and known[data].length or #data > 0 and #data:get(1) or 1
end

---@param lm moonlet.LanguageModel
---@param given any
---@return any data
local function data_to_fit(lm, given)
  local data, length = data_of(lm, given, "fit")
  if length > lm.context then
    check.fail(
      "fit: a batch may have %d tokens, but compile had context = %d; give dataset that too",
      length,
      lm.context
    )
  end
  return data
end

---@param loss number
---@return { loss: number, perplexity: number }
local function metrics_of(loss)
  return { loss = loss, perplexity = math.exp(loss) }
end

---For a model that is not compiled. The loss is inside the graph, or a budget would have to hold
---the logits.
---@param lm moonlet.LanguageModel
---@param data any
---@param longest integer
---@return number
local function mean_loss(lm, data, longest)
  local ids, labels, settings = ml.input({ -1 }, "i32"), ml.input({ -1 }, "i32"), lm:make_room()
  local loss = ml.cross_entropy(network.logits(lm.parts, ids), labels)
  local model <close> = ml.model { inputs = { ids, labels }, outputs = loss }
  settings.batch, settings.max_length = 1, longest
  model:compile(settings)
  local total, count = 0, 0
  for position = 1, #data do
    local x, y = data:get(position)
    local shape = { 1, math.min(longest, math.ceil(#x / LENGTH_STEP) * LENGTH_STEP) }
    local padded = { ml.zeros(shape, "i32"), ml.full(shape, NO_LOSS, "i32") }
    padded[1]:slice(2, 1, #x):fill(x)
    padded[2]:slice(2, 1, #y):fill(y)
    local trained = y:ge(0):to("f32"):sum():item()
    total, count = total + trained * model:predict(padded):item(), count + trained
  end
  if count == 0 then
    check.fail "evaluate: no token of the data carries loss"
  end
  return total / count
end

---Accuracy would need all the logits at once.
---@param model moonlet.Model
---@param data any
---@return { loss: number, perplexity: number }
local function score(model, data)
  return metrics_of(fit.evaluate(model, data, { metrics = false }).loss)
end

---@param lm moonlet.LanguageModel
---@param given any
---@return { loss: number, perplexity: number } over the tokens that carry loss
function M.evaluate(lm, given)
  local data, length = data_of(lm, given, "evaluate")
  if lm.context and length <= lm.context then
    return score(lm:model(), data)
  end
  return metrics_of(mean_loss(lm, data, length))
end

---@param model moonlet.Model
---@return table<string, moonlet.Value> copies
function M.adapter_weights(model)
  local weights = {}
  for position, weight in ipairs(core.list_weights(model, "weights")) do
    weights[weight.name] = weight.name:find "%.lora_[AB]%.weight$"
        and core.get_weight(model, position)
      or nil
  end
  return weights
end

---@param lm moonlet.LanguageModel
---@param given any
---@param fit_options? table as for a model
---@return moonlet.Epoch[]
function M.fit(lm, given, fit_options)
  local options = copy(fit_options, "fit")
  if not (lm.context and lm:optimizer()) then
    check.fail "fit: call lora or load_adapter, and then compile with an optimizer"
  end
  local data = data_to_fit(lm, given)
  options.validation = options.validation and data_to_fit(lm, options.validation)
  for _, shown in
    ipairs(options.quiet and {} or { { "data", data }, { "validation", options.validation } })
  do
    if known[shown[2]] then
      io.write(shown[1], ": ", tostring(known[shown[2]].report), "\n")
    end
  end
  lm:changed()
  lm.last_data = options.validation or data
  return fit.fit_with(
    { evaluate = score, adapter = lm.parts.loaded_adapter },
    lm:model(),
    data,
    options
  )
end

return M
