-- Busted runs this first. A spec then draws the same numbers each time, whichever others have run.
local busted = require "busted"
local ml = require "moonlet"
local order = require "support.order"

require "support" -- here, so that all files share it

local function seed()
  ml.seed(1)
  math.randomseed(1)
end

busted.before_each(seed)

busted.subscribe({ "file", "start" }, function(file)
  seed()
  file.env = { pairs = order.pairs } -- not for Moonlet's own Lua, which must work in any order
  return nil, true
end)
