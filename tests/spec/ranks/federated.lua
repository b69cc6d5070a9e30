-- federated.lua FOLDER: two ranks break and resume federated runs. Run again without mpirun, it
-- takes up one that they have left.
package.path = "tests/spec/?.lua;" .. package.path
local compare = require "support.compare"
local core = require "moonlet.core"
local ml = require "moonlet"

local folder, rank = ..., ml.info().rank

-- Gives the weights and the last loss. Rank 1 has the most data.
local function fit(name, fatal_step, changed)
  ml.seed(rank)
  local count = 9 + 10 * rank
  local x, y = ml.randn { count, 2, 4 }, ml.randint(changed == "labels" and 2 or 3, { count })
  local model = ml.model {
    input = { 2, 4 },
    ml.nn.gru { units = 5, stateful = true },
    ml.nn.dropout { rate = 0.2 },
    ml.nn.linear { units = 3 },
  }
  model:compile {
    loss = "cross_entropy",
    optimizer = ml.optim.adam { lr = 0.05 },
    batch = 3,
    accumulate = 2,
    average_every = changed == "period" and 5 or 4,
  }
  local history = model:fit(ml.data.tensors(x, y), {
    epochs = 2,
    checkpoint = folder .. "/" .. name,
    checkpoint_every = 1,
    quiet = true,
    on_step = function(event)
      assert(event.step ~= fatal_step, "broken")
    end,
  })
  return { model:weights(), history[2].loss }
end

-- Does `command` to the files while no rank is using them.
local function between_runs(command)
  core.any_rank()
  assert(rank > 0 or os.execute(("cd '%s' && %s"):format(folder, command)))
  core.any_rank()
end

if ml.info().ranks == 1 then
  fit "left"
else
  local unbroken = fit "unbroken"
  for _, step in ipairs { 3, 4, 7, 10 } do
    compare.fails("broken", fit, "broken", step)
  end
  -- As if the power had gone when rank 1 had saved step 10, and rank 0 had not.
  between_runs "mkdir earlier && cp broken/checkpoint* earlier"
  compare.fails("broken", fit, "broken", 11)
  between_runs "cp earlier/* broken"
  compare.fails("its run had other data", fit, "broken", nil, rank == 1 and "labels")
  compare.fails("its run had average_every = 4", fit, "broken", nil, "period")
  compare.same(fit "broken", unbroken)
  compare.fails("broken", fit, "left", 6)
end
print "resumed"
