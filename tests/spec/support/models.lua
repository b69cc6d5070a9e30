local compare = require "support.compare"
local ml = require "moonlet"
local system = require "support.system"

local models = {}

local function as_tensors(inputs)
  local tensors = {}
  for position, input in ipairs(inputs) do
    tensors[position] = ml.type(input) == "tensor" and input or ml.randn(input)
  end
  return tensors
end

local function input_like(tensor)
  return ml.input({ table.unpack(tensor:shape(), 2) }, tensor:dtype())
end

local function outputs_of(subject, symbols)
  local outputs = { subject(table.unpack(symbols)) }
  return type(outputs[1]) == "table" and outputs[1] or outputs
end

function models.model_of(subject, inputs)
  local tensors, symbols = as_tensors(inputs), {}
  for position, tensor in ipairs(tensors) do
    symbols[position] = input_like(tensor)
  end
  return ml.model { inputs = symbols, outputs = outputs_of(subject, symbols) }, tensors
end

function models.reloaded(model)
  local folder = system.folder()
  model:save(folder)
  return ml.load(folder)
end

function models.check_round_trip(subject, inputs)
  local model, tensors = models.model_of(subject, inputs)
  local loaded = models.reloaded(model)
  compare.same(loaded:weights(), model:weights())
  compare.same(loaded:predict(tensors), model:predict(tensors))
  return loaded
end

-- Only weights have gradients, so each f32 input becomes a weight whose rows are fed by id.
local function model_with_inputs_as_weights(subject, tensors)
  local inputs, fed, arguments, weights = {}, {}, {}, {}
  for position, tensor in ipairs(tensors) do
    local float, name = tensor:dtype() == "f32", "input_" .. position
    fed[position] = float and ml.arange(#tensor) or tensor
    inputs[position] = input_like(fed[position])
    arguments[position] = inputs[position]
    if float then
      weights[name .. ".weight"] = tensor
      local rows = ml.nn.parameter { name = name, shape = tensor:shape() }
      arguments[position] = ml.lookup(rows(inputs[position]), inputs[position])
    end
  end
  -- The loss weighs each element of each output by its own fixed factor.
  local total
  for position, output in ipairs(outputs_of(subject, arguments)) do
    if output:dtype() == "f32" then
      local flat = output:reshape { -1 }
      local factors = (ml.arange(flat:size(1)):to "f32" * 2.4 + position):sin()
      local term = (flat * factors):sum()
      total = total and total + term or term
    end
  end
  local batch = #tensors[1]
  local per_sample = ml.arange(inputs[1]:size(1)):to "f32" * 0 + total
  local model = ml.model { inputs = inputs, outputs = per_sample }
  model:set_weights(weights)
  model:compile {
    loss = function(output)
      return output
    end,
    optimizer = ml.optim.sgd { lr = 0 },
    batch = batch,
  }
  return model, fed
end

local function slope_at(model, fed, name, weight, position, step)
  local flat, losses = weight:reshape({ -1 }):clone(), {}
  local middle = flat[position]
  for side, offset in ipairs { step, -step } do
    flat[position] = middle + offset
    model:set_weights { [name] = flat:reshape(weight:shape()) }
    losses[side] = model:gradients(fed)
  end
  model:set_weights { [name] = weight }
  return (losses[1] - losses[2]) / (2 * step)
end

-- Compares the gradients of inputs and weights, in training mode, with central differences at
-- `probes` elements of each. Smaller steps are tried too, in case one straddles a kink.
function models.check_gradients(subject, inputs, options)
  options = options or {}
  local tolerance, step = options.tolerance or 1e-2, options.step or 1e-2
  local model, fed = model_with_inputs_as_weights(subject, as_tensors(inputs))
  local weights, _, gradients = model:weights(), model:gradients(fed)
  assert(next(gradients), "nothing has a gradient")
  for name, gradient in pairs(gradients) do
    local flat = gradient:reshape { -1 }
    local allowed = tolerance * math.max(flat:abs():max():item(), 0.1)
    local probes = math.min(options.probes or 12, #flat)
    for probe = 1, probes do
      local position = probes == #flat and probe or (probe * 7919) % #flat + 1
      local slopes, agrees = {}, false
      for _, shrink in ipairs { 1, 4, 16 } do
        slopes[#slopes + 1] = slope_at(model, fed, name, weights[name], position, step / shrink)
        agrees = math.abs(slopes[#slopes] - flat[position]) <= allowed
        if agrees then
          break
        end
      end
      if not agrees then
        local message = "%s, element %d: the gradient is %g, but differences give %s"
        error(message:format(name, position, flat[position], table.concat(slopes, ", ")), 2)
      end
    end
  end
end

return models
