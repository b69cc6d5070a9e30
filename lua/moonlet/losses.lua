-- Turns compile's `loss` into the runtime's losses.
--
-- A Lua function is traced on symbols, which need the labels' shapes before any label is seen. So
-- it is first traced on a guess, and a hook traces it again when a batch brings other labels.
local check = require "moonlet.check"
local core = require "moonlet.core"

local ml = core.ml
local losses = {}

local OPEN = -1

---@alias moonlet.Loss any userdata

---@class moonlet.Field an output or a label
---@field shape integer[] of one sample
---@field dtype string

---@class moonlet.Term a loss with its share of the model's outputs
---@field loss? moonlet.Loss|false
---@field compute? function in place of `loss`
---@field weight? number
---@field outputs? moonlet.Field[]

---How each loss was made, so that `loss_weights` can make it again with another weight.
---@type table<moonlet.Loss, { name: string, options: table }>
local recipes = setmetatable({}, { __mode = "k" })

---@param name string
---@param options? table
---@return moonlet.Loss
function losses.new(name, options)
  local loss = core.loss(name, options)
  recipes[loss] = { name = name, options = check.merge({}, options) }
  return loss
end

---@param given any one entry of compile's `loss`
---@param weight? number
---@param outputs moonlet.Field[]
---@return moonlet.Term
local function new_term(given, weight, outputs)
  if type(given) == "function" then
    return { compute = given, weight = weight, outputs = outputs }
  elseif type(given) == "string" then
    return { loss = core.loss(given, { weight = weight }) }
  elseif given and ml.type(given) ~= "loss" then
    check.fail("compile: a loss is a name, a function or from ml.loss, not a %s", ml.type(given))
  elseif given and weight then
    local options = check.merge({}, recipes[given].options)
    options.weight = weight * (options.weight or 1)
    return { loss = core.loss(recipes[given].name, options) }
  end
  return { loss = given or false }
end

---@param value moonlet.Value with a batch axis
---@return moonlet.Field
local function field_of(value)
  return { shape = { table.unpack(value:shape(), 2) }, dtype = value:dtype() }
end

---@param fields moonlet.Field[]
---@param inputs moonlet.Value[] gets the new symbols
---@return moonlet.Value|moonlet.Value[]|nil argument for the loss function
local function make_symbols(fields, inputs)
  local symbols = {}
  for position, field in ipairs(fields) do
    symbols[position] = ml.input(field.shape, field.dtype)
    inputs[#inputs + 1] = symbols[position]
  end
  return #symbols > 1 and symbols or symbols[1]
end

---@param term moonlet.Term
---@param labels moonlet.Field[]
---@return moonlet.Loss|false
local function trace(term, labels)
  if not term.compute then
    return term.loss
  end
  local inputs = {}
  local result = term.compute(make_symbols(term.outputs, inputs), make_symbols(labels, inputs))
  return core.custom_loss({ weight = term.weight }, #term.outputs, result, inputs)
end

---A lone term reads every label; each of several reads one.
---@param terms moonlet.Term[]
---@param labels moonlet.Field[]
---@return (moonlet.Loss|false)[]
local function trace_all(terms, labels)
  if #terms == 1 then
    return { trace(terms[1], labels) }
  end
  local list, used = {}, 0
  for position, term in ipairs(terms) do
    used = used + (term.loss == false and 0 or 1)
    if used > #labels then
      check.fail("loss: there is no label for output %d", position)
    end
    list[position] = trace(term, { labels[used] })
  end
  return list
end

---Allocates nothing, since it runs before every step.
---@param fields? moonlet.Field[]
---@param ... moonlet.Value
---@return boolean
local function fit_fields(fields, ...)
  if not fields or #fields ~= select("#", ...) then
    return false
  end
  for position, field in ipairs(fields) do
    local label = select(position, ...)
    if label:dtype() ~= field.dtype or label:rank() ~= #field.shape + 1 then
      return false
    end
    for axis, size in ipairs(field.shape) do
      if size ~= OPEN and size ~= label:size(axis + 1) then
        return false
      end
    end
  end
  return true
end

---A label's axis is taken to be open where its output's is.
---@param outputs moonlet.Field[] those that have a loss
---@param ... moonlet.Value
---@return moonlet.Field[]
local function fields_of_labels(outputs, ...)
  local fields = {}
  for position, label in ipairs { ... } do
    local field, output = field_of(label), outputs[position] or outputs[1]
    for axis in ipairs(field.shape) do
      field.shape[axis] = output.shape[axis] == OPEN and OPEN or field.shape[axis]
    end
    fields[position] = field
  end
  return fields
end

---@param terms moonlet.Term[]
---@param outputs moonlet.Field[]
---@param traced? moonlet.Field[] the labels that the model's losses take now
---@return fun(model: moonlet.Model, ...: moonlet.Value)
local function new_hook(terms, outputs, traced)
  return function(model, ...)
    if not fit_fields(traced, ...) then
      local labels = fields_of_labels(outputs, ...)
      core.set_losses(model, trace_all(terms, labels), new_hook(terms, outputs, labels))
    end
  end
end

---@param terms moonlet.Term[]
---@param outputs moonlet.Field[]
---@return (moonlet.Loss|false)[], function
local function trace_on_a_guess(terms, outputs)
  local ids = {}
  for position, output in ipairs(outputs) do
    ids[position] = { shape = { table.unpack(output.shape, 1, #output.shape - 1) }, dtype = "i64" }
  end
  local about = #terms == 1 and debug.getinfo(terms[1].compute, "u")
  local takes_no_label = about and about.nparams < 2 and not about.isvararg
  for _, labels in ipairs(takes_no_label and { {} } or { outputs, ids }) do
    local traced, list = pcall(trace_all, terms, labels)
    if traced then
      return list, new_hook(terms, outputs, labels)
    end
  end
  return {}, new_hook(terms, outputs)
end

---@param loss any
---@param weights? number[]
---@param outputs moonlet.Field[]
---@return moonlet.Term[]
local function list_terms(loss, weights, outputs)
  if weights and #weights ~= #outputs then
    check.fail("compile: %d loss_weights for %d outputs", #weights, #outputs)
  elseif type(loss) == "table" and check.last_position(loss) > #outputs then
    check.fail("compile: %d losses for %d outputs", check.last_position(loss), #outputs)
  end
  if type(loss) ~= "table" and not weights then
    return { new_term(loss, nil, outputs) }
  end
  local terms = {}
  for position, output in ipairs(outputs) do
    local given = loss
    if type(loss) == "table" then
      given = loss[position]
    end
    if given == nil then
      check.fail("compile: no loss for output %d; false stands for none", position)
    elseif weights then
      check.type(weights[position], "number", "compile: loss_weights")
    end
    terms[position] = new_term(given, weights and weights[position], { output })
  end
  return terms
end

---@param model moonlet.Model
---@param loss any
---@param weights? number[]
---@return (moonlet.Loss|false)[] losses
---@return function? hook to run before each batch, with the model and the labels
function losses.for_model(model, loss, weights)
  if loss == nil and weights == nil then
    return {}
  end
  local outputs, labelled, list, traced = {}, {}, {}, false
  for position, output in ipairs(model:outputs()) do
    outputs[position] = field_of(output)
  end
  local terms = list_terms(loss, weights, outputs)
  for position, term in ipairs(terms) do
    list[position], traced = term.loss, traced or term.compute ~= nil
    if term.loss ~= false then
      labelled[#labelled + 1] = outputs[position]
    end
  end
  if traced then
    return trace_on_a_guess(terms, #terms == 1 and outputs or labelled)
  end
  return list
end

---Traces the model's loss function, if it has one, on a data set's labels.
---@param model moonlet.Model
---@param data any
function losses.adapt(model, data)
  local hook = core.label_hook(model)
  if hook and #data > 0 then
    local _, y = data:get(1)
    local labels = type(y) == "table" and y or { y }
    for position, label in ipairs(labels) do
      labels[position] = label:unsqueeze(1)
    end
    hook(model, table.unpack(labels))
  end
end

return losses
