local ml = require "moonlet"
local check = require "moonlet.check"

local OPTIONS = {
  steps = { "integer", default = 64 },
  features = { "integer", default = 64, min = 1 },
  units = { "integer", default = 256, min = 1 },
  classes = { "integer", default = 10, min = 1 },
}

--- Classifies N x steps x features sequences by an LSTM's last state. `steps = -1` leaves it open.
---@param options? table see OPTIONS
---@return moonlet.Model
return function(options)
  local size = check.options("lstm", OPTIONS, options)
  return ml.model {
    input = { size.steps, size.features },
    ml.nn.lstm { name = "lstm", units = size.units },
    ml.nn.linear { name = "fc", units = size.classes },
  }
end
