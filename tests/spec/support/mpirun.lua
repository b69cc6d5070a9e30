-- Starts ranks on this machine, over shared memory or the loopback alone.
local system = require "support.system"

local mpirun = {}

local COMMAND = table.concat({
  "env -u OMP_NUM_THREADS", -- ranks share the cores out themselves
  "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
  'ASAN_OPTIONS="$ASAN_OPTIONS:detect_leaks=0"', -- Open MPI keeps memory to the end
  "timeout -k 5 300 mpirun --oversubscribe --stdin none --mca plm isolated --mca pml ob1",
  "--mca oob_tcp_if_include lo --mca btl_tcp_if_include lo --mca mpi_yield_when_idle 1",
  "--mca odls_base_sigkill_timeout 0",
  "--mca ess_base_forward_signals none", -- or it prints a line when a suspended run goes on
  "--mca btl_vader_single_copy_mechanism none", -- a container may forbid it, with a line each time
}, " ")

-- Gives the output and the status. `options` may hold `over = "tcp"` and `program`.
function mpirun.run(ranks, arguments, options)
  options = options or {}
  local words = { options.program or system.build .. "/moonlet" }
  if ranks then
    table.insert(
      words,
      1,
      ("%s --mca btl self,%s -n %d"):format(COMMAND, options.over or "vader", ranks)
    )
  end
  for _, argument in ipairs(arguments) do
    words[#words + 1] = system.quote(argument)
  end
  return system.shell(table.concat(words, " "))
end

function mpirun.succeeds(ranks, arguments, options)
  local output, status = mpirun.run(ranks, arguments, options)
  assert(status == 0, output)
  return output
end

return mpirun
