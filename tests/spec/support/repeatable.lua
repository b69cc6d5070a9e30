-- Busted runs this first. A spec then gets the same numbers each time, whichever ran before it.
local busted = require "busted"
local ml = require "moonlet"
local order = require "support.order"
local support = require "support"

local function start_afresh()
  ml.threads(support.THREADS)
  ml.seed(1)
  math.randomseed(1)
end

busted.before_each(start_afresh)

busted.subscribe({ "file", "start" }, function(file)
  start_afresh()
  file.env = { pairs = order.pairs } -- not for Moonlet's own Lua, which must work in any order
  return nil, true
end)
