local ml = require "moonlet"
local support = require "support"
local schedule = ml.schedule

local function assert_rates(rates, expected)
  for position, rate in ipairs(expected) do
    assert.near(rate, rates(position - 1), 1e-12)
  end
end

describe("a schedule", function()
  it("counts updates from 0", function()
    assert_rates(schedule.constant { lr = 2 }, { 2, 2 })
    assert_rates(schedule.step { lr = 8, every = 2, factor = 0.5 }, { 8, 8, 4, 4, 2 })
    assert_rates(schedule.step { lr = 1, milestones = { 1, 3 } }, { 1, 0.1, 0.1, 0.01, 0.01 })
    assert_rates(schedule.exponential { lr = 8, factor = 0.25, every = 2 }, { 8, 4, 2, 1 })
  end)

  it("stays at its end unless it restarts", function()
    assert_rates(schedule.linear { lr = 5, to = 1, steps = 2 }, { 5, 3, 1, 1 })
    assert_rates(schedule.cosine { lr = 4, steps = 3 }, { 4, 3, 1, 0, 0 })
    assert_rates(schedule.cosine { lr = 4, steps = 3, restart = true }, { 4, 3, 1, 4, 3 })
  end)

  it("warms up without wasting the first update", function()
    assert_rates(schedule.warmup { steps = 4, lr = 8 }, { 2, 4, 6, 8, 8, 8 })
    assert_rates(schedule.warmup { steps = 2, from = 2, lr = 8 }, { 2, 5, 8, 8 })
    local after = schedule.linear { lr = 8, steps = 2 }
    assert_rates(schedule.warmup { steps = 2, after = after }, { 4, 8, 8, 4, 0 })
  end)

  it("holds a rate until the next schedule starts", function()
    local after = schedule.hold { lr = 9, steps = 1, after = schedule.linear { lr = 4, steps = 2 } }
    assert_rates(schedule.hold { lr = 1, steps = 2, after = after }, { 1, 1, 9, 4, 2, 0 })
    support.fails("a schedule to follow", schedule.hold, { lr = 1, steps = 2 })
  end)

  it("refuses options that do not go together", function()
    local constant = schedule.constant { lr = 1 }
    support.fails("either the option 'lr'", schedule.warmup, { steps = 2 })
    support.fails(
      "either the option 'lr'",
      schedule.warmup,
      { steps = 2, lr = 1, after = constant }
    )
    support.fails("'every' or 'milestones'", schedule.step, { lr = 1 })
    support.fails("only a warm-up", schedule.constant, { lr = 1, after = constant })
    support.fails("option 'lr'", schedule.constant, { lr = -1 })
  end)

  it("refuses a rate that is not finite", function()
    support.fails("gave the rate inf", schedule.exponential { lr = 1, factor = 10 }, 400)
  end)
end)
