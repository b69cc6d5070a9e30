local ml = require "moonlet"
local support = require "support"
local close, same, fails = support.close, support.same, support.fails

local NAN, INF = 0 / 0, math.huge

describe("functions along axes", function()
  local x = ml.tensor { { 1, 5, 3 }, { 4, 2, 6 } }

  it("reduce all axes, one or a list", function()
    same(x:sum():shape(), {})
    same(x:sum():item(), 21)
    same(x:sum(1), { 5, 7, 9 })
    close(x:mean(-1, true), { { 3 }, { 4 } })
    same(x:max({ 1, 2 }, { keep = true }), { { 6 } })
    same(x:min(2), { 1, 2 })
    close(x:var(2), { 4, 4 })
    close(x:std(1, { correction = 0 }), { 1.5, 1.5, 1.5 })
    close(x:norm():item(), math.sqrt(91))
    same(x:norm(1, 2), { 9, 12 })
    same(x:cumsum(), { { 1, 6, 9 }, { 4, 6, 12 } })
    same(ml.ones({ 2, 3, 4, 5, 6 }):sum { 1, 3, 5 }, ml.ones { 3, 5 } * 48)
  end)

  it("give ids from 0, the first of equals", function()
    same(x:argmax():item(), 5)
    same(x:argmin(1), { 0, 1, 0 })
    same(x:argmax { keep = true }, { { 5 } })
    same(ml.tensor({ 1, 7, 7 }):argmax():item(), 1)
    same({ x:topk(2) }, { { { 5, 3 }, { 6, 4 } }, { { 1, 2 }, { 2, 0 } } })
    same({ x:topk(1, 1, false) }, { { { 1, 2, 3 } }, { { 0, 1, 0 } } })
  end)

  it("sum integers exactly and floats without drift", function()
    assert.equal(math.maxinteger, ml.tensor({ math.maxinteger - 1, 1 }, "i64"):sum():item())
    assert.equal(400, ml.tensor({ 200, 200 }, "u8"):sum():item())
    close(x:gt(3):mean():item(), 0.5)
    close((ml.ones { 1000000 } * 0.1):mean():item() * 10, 1, 1e-6)
    close((x + 1e4):var(2), { 4, 4 })
  end)

  it("bear huge values, infinities and NaN", function()
    local extreme = ml.tensor { { 1000, 1000, -INF }, { 1, NAN, 2 } }
    close(extreme:softmax(), { { 0.5, 0.5, 0 }, { NAN, NAN, NAN } })
    close(extreme:log_softmax()[1], { -math.log(2), -math.log(2), -INF })
    close(extreme:logsumexp(), { 1000 + math.log(2), NAN })
    same(ml.tensor({ { -INF, -INF }, { INF, 0 } }):logsumexp(), { -INF, INF })
    same(extreme:max(1), { 1000, NAN, 2 })
    same(extreme:min(2), { -INF, NAN })
    same(extreme:argmin(2), { 2, 1 })
  end)

  it("handle empty axes", function()
    local empty = ml.zeros { 2, 0 }
    same(empty:sum(2), { 0, 0 })
    same(empty:sum(1):shape(), { 0 })
    same(empty:mean():item(), NAN)
    same(ml.zeros({ 0, 3, 2 }):sum { 1, 3 }, { 0, 0, 0 })
    same(empty:softmax():shape(), { 2, 0 })
    fails("an empty axis of 2x0 has no max", ml.max, empty, 2)
    fails("cannot pick 1", ml.argmax, empty, 2)
  end)

  it("refuse bad axes", function()
    fails("no axis 3", ml.sum, x, 3)
    fails("positions start at 1", ml.sum, x, 0)
    fails("axis 2 is given twice", ml.sum, x, { 2, -1 })
    fails("one axis", ml.softmax, x, { 1, 2 })
    fails("cannot pick 4 along axis 2 of 2x3", ml.topk, x, 4)
  end)

  it("take the mean over an open axis", function()
    local steps = ml.input { -1 }
    local model = ml.model { inputs = steps, outputs = steps:mean(2) }
    close(model:predict(x), { 3, 4 })
    close(model:predict(x:slice(2, 1, 2)), { 3, 3 })
  end)

  for name in ("sum mean max min var std norm logsumexp softmax log_softmax cumsum"):gmatch "%S+" do
    it("differentiate and save " .. name, function()
      for axis = 2, 3 do
        local function subject(input)
          return ml[name](input:permute { 1, 3, 2 }, { axis = axis })
        end
        support.check_gradients(subject, { { 2, 3, 4 } })
        support.check_round_trip(subject, { { 2, 3, 4 } })
      end
    end)
  end

  it("differentiate and save topk", function()
    local function subject(input)
      return input:topk(2, 2, false)
    end
    support.check_gradients(subject, { { 2, 4, 3 } })
    support.check_round_trip(subject, { { 2, 4, 3 } })
  end)
end)
