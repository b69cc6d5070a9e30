-- Moonlet's side of harness.compare.
local ml = require "moonlet"

local PROBE = "^probe(%d+)%.offset$"

local function list_of(value)
  return type(value) == "table" and value or { value }
end

local function one_or_list(list)
  return #list == 1 and list[1] or list
end

local function input_like(tensor, open_axes)
  local shape = {}
  for axis = 2, #tensor:shape() do
    shape[axis - 1] = open_axes[axis] and -1 or tensor:size(axis)
  end
  return ml.input(shape, tensor:dtype())
end

-- Models give gradients only for weights. That of this layer's zero weight is a random projection
-- of its input's: the sum, over the batch and the open axes, of the gradient times `direction`.
local function probe(position, tensor, open_axes)
  local shape = {}
  for axis, size in ipairs(tensor:shape()) do
    shape[axis] = (axis == 1 or open_axes[axis]) and 1 or size
  end
  return ml.nn.define {
    name = "probe",
    forward = function(self, x, direction)
      return x + direction * self:weight("offset", shape, { value = 0 })
    end,
  } { name = "probe" .. position }
end

-- The model, and the tensors to feed it.
local function assemble(given, case, probes)
  local inputs, arguments, x = {}, {}, {}
  for position, tensor in ipairs(given.inputs) do
    local symbol = input_like(tensor, case.open_axes)
    inputs[#inputs + 1], x[#x + 1] = symbol, tensor
    if probes[position] then
      local direction = input_like(tensor, case.open_axes)
      inputs[#inputs + 1], x[#x + 1] = direction, probes[position]
      symbol = probe(position, tensor, case.open_axes)(symbol, direction)
    end
    arguments[position] = symbol
  end
  local outputs = { case.build(table.unpack(arguments)) }
  outputs = #outputs == 1 and outputs[1] or outputs
  return ml.model { inputs = one_or_list(inputs), outputs = outputs }, one_or_list(x)
end

-- PyTorch's name for a weight: a lone layer has no prefix there.
local function twin_name(name, state)
  return state[name] and name or name:match "^[^.]*%.(.*)$"
end

local function with_twin_names(tensors, state)
  local renamed = {}
  for name, tensor in pairs(tensors) do
    if not name:find "num_batches_tracked$" then
      renamed[twin_name(name, state)] = tensor
    end
  end
  return renamed
end

local function load_state(model, state)
  local weights = {}
  for name in pairs(model:weights()) do
    if not name:find(PROBE) and not name:find "num_batches_tracked$" then
      weights[name] = state[twin_name(name, state)] or error("the twin has no weight " .. name, 0)
    end
  end
  model:set_weights(weights)
end

local function compile(model, given, case)
  local first = given.inputs[1]
  local settings = { loss = case.loss, optimizer = case.new_optimizer(), batch = #first }
  for axis in pairs(case.open_axes) do
    settings.max_length = math.max(settings.max_length or 1, first:size(axis))
  end
  for name, value in pairs(case.settings) do
    settings[name] = value
  end
  model:compile(settings)
end

return function(given, case)
  local state, y = given.state or {}, one_or_list(given.labels or {})
  local step_options = { weights = given.sample_weights }
  local function prepare(probes)
    local model, x = assemble(given, case, probes)
    load_state(model, state)
    return model, x
  end

  local results = {}
  if case.wanted.input_gradients then
    local model, x = prepare(given.probes)
    compile(model, given, case)
    local loss, gradients = model:gradients(x, y, step_options)
    results.loss, results.input_gradients = { value = loss }, {}
    for position in pairs(given.probes) do
      results.input_gradients[position] = gradients["probe" .. position .. ".offset"]
    end
  end

  local model, x = prepare {}
  results.outputs = list_of(model:predict(x))
  if case.wanted.gradients then
    compile(model, given, case)
    local loss, gradients = model:gradients(x, y, step_options)
    results.loss, results.gradients = { value = loss }, with_twin_names(gradients, state)
    for _ = 1, case.steps do
      model:step(x, y, step_options)
    end
    results.trained = with_twin_names(model:weights(), state)
  end
  return results
end
