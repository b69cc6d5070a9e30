-- Moonlet's side of a benchmark: see timing.py. arg[1] is source that returns the function to time.
local ml = require "moonlet"

local scope = { ml = ml, nn = ml.nn, work = dofile((arg[0]:gsub("serve%.lua$", "work.lua"))) }
local timed = assert(load(arg[1], "=case", "t", setmetatable(scope, { __index = _G })))()

for line in io.lines() do
  local samples, calls = line:match "(%d+) (%d+)"
  local seconds = {}
  for sample = 1, tonumber(samples) do
    local start = ml.clock()
    for _ = 1, tonumber(calls) do
      timed()
    end
    seconds[sample] = ml.clock() - start
  end
  print(table.concat(seconds, " "))
  io.flush()
end
