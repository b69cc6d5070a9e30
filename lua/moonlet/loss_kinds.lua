-- The constructors in ml.loss.
local core = require "moonlet.core"
local losses = require "moonlet.losses"

local kinds = {}

for _, name in ipairs(core.loss_names) do
  ---@param options? table
  kinds[name] = function(options)
    return losses.new(name, options)
  end
end

return kinds
