-- Deep Q-learning balances a pole on a cart.
--   moonlet models/examples/dqn.lua [MOST_STEPS]
local ml = require "moonlet"
local mlp = require "moonlet.models.mlp"

local BATCH, DISCOUNT, SYNC_EVERY, LONGEST = 64, 0.99, 50, 500

-- A state is the cart's position and speed, then the pole's angle and spin.
local function upright()
  return (0.1 * ml.rand { 4 } - 0.05):totable()
end

-- Action 0 pushes left and 1 right. Gives the next state, and whether the episode goes on.
local function push(state, action)
  local x, speed, angle, spin = table.unpack(state)
  local sin, cos, tick = math.sin(angle), math.cos(angle), 0.02
  local shove = (20 * action - 10 + 0.05 * spin ^ 2 * sin) / 1.1
  local torque = (9.8 * sin - cos * shove) / (2 / 3 - 0.05 * cos ^ 2 / 1.1)
  local pull = shove - 0.05 * torque * cos / 1.1
  state = { x + tick * speed, speed + tick * pull, angle + tick * spin, spin + tick * torque }
  return state, math.abs(state[1]) < 2.4 and math.abs(state[3]) < 0.21
end

ml.seed(1)
math.randomseed(1)
local q = ml.model {
  input = { 4 },
  function(state)
    return state / ml.tensor { 1, 1, 0.1, 1 } -- the angle is small, but it matters most
  end,
  mlp { features = 4, hidden = { 64, 64 }, classes = 2 },
}
local target = q:clone()
q:compile { loss = "huber", optimizer = ml.optim.adam { lr = 1e-3 }, batch = BATCH }

local function best_action(state)
  return q:predict(ml.tensor { state }):argmax(2):item()
end

local function learn(memory)
  local before, taken, after, alive = {}, {}, {}, {}
  for i = 1, BATCH do
    before[i], taken[i], after[i], alive[i] = table.unpack(memory[math.random(#memory)])
  end
  local value = 0.1 + DISCOUNT * ml.tensor(alive) * target:predict(ml.tensor(after)):max(2)
  -- Both actions get this label, but the one that was not taken has weight 0.
  local labels = value:reshape { BATCH, 1 } * ml.ones { 2 }
  q:step(ml.tensor(before), labels, { weights = ml.tensor(taken) })
end

local function mean_balance(trials)
  local total = 0
  for _ = 1, trials do
    local state, alive, age = upright(), true, 0
    while alive and age < LONGEST do
      state, alive = push(state, best_action(state))
      age = age + 1
    end
    total = total + age
  end
  return total / trials
end

local memory, state, age = {}, upright(), 0
for step = 1, tonumber(arg[1]) or 40000 do
  local explores = math.random() < math.max(0.1, 1 - step / 3000)
  local action = explores and math.random(0, 1) or best_action(state)
  local next_state, alive = push(state, action)
  memory[step] = { state, { 1 - action, action }, next_state, alive and 1 or 0 }
  state, age = next_state, age + 1
  if not alive or age == LONGEST then
    state, age = upright(), 0
  end
  learn(memory)
  if step % SYNC_EVERY == 0 then
    target:set_weights(q:weights())
  end
  -- Q-learning forgets as readily as it learns, so stop once the task is solved.
  if step % 500 == 0 and mean_balance(10) == LONGEST then
    print(("solved after %d steps"):format(step))
    break
  end
end
print(("balanced for %.0f steps of %d on average"):format(mean_balance(20), LONGEST))
