-- NNTrainer's recurrent and attention layers against their formulas.
local layers = require "support.nntrainer_layers"
local ml = require "moonlet"
local support = require "support"

local check, close, fails, random = layers.check, support.close, support.fails, layers.random

local UNITS, WIDTH, STEPS = 3, 2, 4
local GATES = { rnn = 1, gru = 3, lstm = 4 }

local function cell_weights(kind, biases)
  local rows = GATES[kind] * UNITS
  local shapes = { { WIDTH, rows }, { UNITS, rows }, { rows }, { rows } }
  return random(table.unpack(shapes, 1, 2 + biases))
end

local function part(gates, index)
  return gates:slice(-1, (index - 1) * UNITS + 1, index * UNITS)
end

-- One step, with the gates in NNTrainer's order. Gives h and c.
local function step(form, w, x, h, c)
  local squash, gate = ml[form.squash or "tanh"], ml[form.gate or "sigmoid"]
  local function from_state(state)
    return state:matmul(w[2]) + (w[4] or 0)
  end
  local input = x:matmul(w[1]) + (w[3] or 0)
  local gates = input + from_state(h)
  if form.kind == "rnn" then
    return squash(gates)
  elseif form.kind == "lstm" then
    c = gate(part(gates, 2)) * c + gate(part(gates, 1)) * squash(part(gates, 3))
    return gate(part(gates, 4)) * squash(c), c
  end
  local z, r = gate(part(gates, 1)), gate(part(gates, 2))
  local recalled = form.reset_before and part(from_state(r * h), 3) or r * part(from_state(h), 3)
  return z * h + (1 - z) * squash(part(input, 3) + recalled)
end

local function run(form, w, x)
  local h, states = ml.zeros { #x, 1, 1, UNITS }, {}
  local c = h
  for t = 1, x:size(3) do
    h, c = step(form, w, x:slice(3, t, t), h, c)
    states[t] = h
  end
  return ml.concat(states, { axis = 3 })
end

local function properties(form)
  return table.concat({
    "unit=" .. UNITS,
    ({ [0] = "disable_bias=true", "integrate_bias=true", "" })[form.biases],
    "hidden_state_activation=" .. (form.squash or "tanh"),
    form.gate and "recurrent_activation=" .. form.gate or "",
    form.reset_before and "reset_after=false" or "",
  }, " ")
end

local FORMS = {
  { kind = "rnn", biases = 2 },
  { kind = "rnn", biases = 1, squash = "relu" },
  { kind = "rnn", biases = 0, squash = "sigmoid" },
  { kind = "gru", biases = 2 },
  { kind = "gru", biases = 1 },
  { kind = "gru", biases = 2, reset_before = true },
  { kind = "gru", biases = 1, squash = "sigmoid" },
  { kind = "lstm", biases = 2 },
  { kind = "lstm", biases = 1 },
  { kind = "lstm", biases = 0 },
  { kind = "lstm", biases = 2, gate = "tanh" },
}

describe("NNTrainer's recurrent layers", function()
  local x
  before_each(function()
    ml.seed(5)
    x = ml.randn { 2, 1, STEPS, WIDTH }
  end)

  it("run over sequences", function()
    for _, form in ipairs(FORMS) do
      local w, layer = cell_weights(form.kind, form.biases), form.kind .. " " .. properties(form)
      local states = run(form, w, x)
      check(layer .. " return_sequences=true", { x }, w, states)
      close(layers.apply(layer, { x }, w), states:slice(3, STEPS, STEPS), 1e-4)
    end
  end)

  it("take single steps", function()
    for _, form in ipairs(FORMS) do
      local w, state = cell_weights(form.kind, form.biases), { 2, 1, 1, UNITS }
      local inputs = random({ 2, 1, 1, WIDTH }, state, form.kind == "lstm" and state or nil)
      local h, c = step(form, w, table.unpack(inputs))
      close(layers.apply(form.kind .. "cell " .. properties(form), inputs, w), c and { h, c } or h)
    end
  end)

  it("run both ways, and end both at the last position", function()
    for _, form in ipairs {
      { kind = "lstm", biases = 2 },
      { kind = "lstm", biases = 1, gate = "tanh" },
    } do
      local ahead, back = cell_weights("lstm", form.biases), cell_weights("lstm", form.biases)
      local states =
        ml.concat(run(form, ahead, x), run(form, back, x:flip(3)):flip(3), { axis = 4 })
      local w = table.move(back, 1, #back, #ahead + 1, ahead)
      local layer = "lstm bidirectional=true " .. properties(form)
      check(layer .. " return_sequences=true", { x }, w, states)
      check(layer, { x }, w, states:slice(3, STEPS, STEPS))
    end
  end)

  it("unroll more steps than one concat takes", function()
    local form, long =
      { kind = "rnn", biases = 2, squash = "sigmoid" }, ml.randn { 1, 1, 260, WIDTH }
    local w = cell_weights("rnn", 2)
    local states = layers.apply("rnn return_sequences=true " .. properties(form), { long }, w)
    local first = run(form, w, long:slice(3, 1, 250))
    close(states:slice(3, 1, 250), first)
    close(
      states:slice(3, 260, 260),
      step(form, w, long:slice(3, 260, 260), states:slice(3, 259, 259))
    )
  end)

  it("drop the carried state in training alone", function()
    local w = cell_weights("gru", 2)
    local spec =
      { "gru gru unit=3 dropout_rate=1 return_sequences=true input_shape=4:2", model = "loss=mse" }
    local model, states = layers.net(spec, w), run({ kind = "gru" }, w, x)
    close(model:predict(x), states)
    close(model:gradients(x, states), states:square():mean():item())
  end)

  it("zone out by the expected share in inference", function()
    local w, inputs =
      cell_weights("lstm", 2), random({ 2, 1, 1, 2 }, { 2, 1, 1, 3 }, { 2, 1, 1, 3 })
    local h, c = step({ kind = "lstm" }, w, table.unpack(inputs))
    local layer = "zoneout_lstmcell unit=3 hidden_state_zoneout_rate=0.25 cell_state_zoneout_rate=1"
    check(layer, inputs, w, { 0.75 * h + 0.25 * inputs[2], inputs[3] + 0 * c })
    fails("test=true", layers.single, layer .. " test=true", inputs)
    fails("a state must be 1:1:unit", layers.single, "lstmcell unit=4", inputs)
  end)
end)

describe("NNTrainer's attention", function()
  before_each(function()
    ml.seed(6)
  end)

  it("takes the value before the key, and scales and masks on request", function()
    local query, value, key = table.unpack(random({ 2, 1, 3, 4 }, { 2, 1, 3, 4 }, { 2, 1, 3, 4 }))
    local scores = query:matmul(key:transpose())
    local future = ml.tensor { { 0, -1e9, -1e9 }, { 0, 0, -1e9 }, { 0, 0, 0 } }
    local inputs, strict =
      { query, value, key }, "attention scaled_dot_product=true causal_mask=true"
    check("attention", inputs, nil, scores:softmax():matmul(value))
    check(strict, inputs, nil, (scores / 2 + future):softmax():matmul(value))
  end)

  it("adds a mask to each head's scores, and gives the weights", function()
    local inputs = random({ 2, 1, 3, 4 }, { 2, 1, 5, 3 }, { 2, 1, 5, 2 }, { 2, 2, 3, 5 })
    local w = random({ 4, 4 }, { 4 }, { 3, 4 }, { 4 }, { 2, 6 }, { 6 }, { 6, 4 }, { 4 })
    local function heads(index)
      local projected = inputs[index]:matmul(w[2 * index - 1]) + w[2 * index]
      return projected:reshape({ 2, projected:size(3), 2, -1 }):transpose(2, 3)
    end
    local weights = (heads(1):matmul(heads(2):transpose()) / math.sqrt(2) + inputs[4]):softmax()
    local output = weights:matmul(heads(3)):transpose(2, 3):reshape({ 2, 1, 3, 6 }):matmul(w[7])
      + w[8]
    local layer = "multi_head_attention num_heads=2 projected_value_dim=3"
    check(layer, inputs, w, output)
    local mean = weights:mean { axis = 2, keep = true }
    check(layer .. " return_attention_weight=after dropout_rate=0.2", inputs, w, { output, mean })
    fails("set projected_key_dim", layers.single, "multi_head_attention num_heads=3", inputs)
  end)

  it("mixes logistics up to each length, and gives the state if it is read", function()
    local query, value, state = table.unpack(random({ 2, 1, 1, 4 }, { 2, 1, 5, 4 }, { 2, 1, 1, 2 }))
    local lengths = ml.tensor({ 3.0, 5 }):reshape { 2, 1, 1, 1 }
    local w = random({ 4, 3 }, { 3 }, { 3, 6 })
    local parts = { (query:matmul(w[1]) + w[2]):tanh():matmul(w[3]):split(4, 3) }
    local centres, positions = state + parts[1]:exp(), ml.arange(5):to("f32"):unsqueeze(2) + 1
    local function below(shift)
      return ((positions + shift - centres) / parts[2]:exp()):sigmoid()
    end
    local scores = ((below(0.5) - below(-0.5)) * parts[3]:softmax()):sum { axis = 4, keep = true }
    local mixed = (scores * positions:le(lengths):to "f32"):transpose():matmul(value)
    local model = layers.net({
      "q input input_shape=4",
      "v input input_shape=5:4",
      "s input input_shape=2",
      "n input input_shape=1",
      "mol mol_attention unit=3 MoL_K=2 input_layers=q,v,s,n",
      "both concat axis=3 input_layers=mol,mol(1)",
      model = "input_layers=q,v,s,n",
    }, w)
    close(model:predict { query, value, state, lengths }, ml.concat(mixed, centres, { axis = 4 }))
  end)
end)
