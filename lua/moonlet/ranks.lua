-- What a Lua state does differently under mpirun.
local core = require "moonlet.core"

local M = {}

---Only rank 0 prints. This leaves the process's own output, which may be a host's, as it is.
function M.silence()
  _G.print = function() end
  if io then
    rawset(io, "stdout", io.output "/dev/null")
  end
end

---For the program, before it runs anything. Lua gives each process a seed of its own.
function M.start()
  require "moonlet"
  math.randomseed(core.first_rank_has(math.random(0)))
end

---Shows the message that ends the program, once if rank 0 ends with it too.
---@param message string
function M.report(message)
  io.stdout:flush()
  if core.rank == 0 then
    io.stderr:write("moonlet: ", message, "\n")
  end
  if not core.failing(message) and core.rank ~= 0 then
    io.stderr:write("moonlet: on rank ", core.rank, ": ", message, "\n")
  end
end

return M
