local ml = require "moonlet"
local sizes = require "moonlet.models.sizes"

--- Classifies N x steps x features sequences by an LSTM's last state. `steps = -1` leaves it open.
---@param options? { steps: integer?, features: integer?, units: integer?, classes: integer? }
return function(options)
  local size = sizes("lstm", options, { steps = 64, features = 64, units = 256, classes = 10 })
  return ml.model {
    input = { size.steps, size.features },
    ml.nn.lstm { name = "lstm", units = size.units },
    ml.nn.linear { name = "fc", units = size.classes },
  }
end
