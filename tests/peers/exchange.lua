-- The Lua end of harness.run_lua: runs the source on stdin with the tensors of the file arg[1], and
-- writes what it returns to arg[2]. In both files a tensor's name is "group/name", or "group/".
local ml = require "moonlet"

local given = {}
for key, tensor in pairs(ml.read(arg[1])) do
  local group, name = key:match "^(.-)/(.*)$"
  if name == "" then
    given[group] = tensor
  else
    given[group] = given[group] or {}
    given[group][math.tointeger(tonumber(name)) or name] = tensor
  end
end

local scope = setmetatable({ ml = ml, nn = ml.nn, given = given }, { __index = _G })
local chunk = assert(load(io.read "a", "=source", "t", scope))

local results = {}
for group, value in pairs(chunk()) do
  for name, member in pairs(type(value) == "table" and value or { [""] = value }) do
    results[group .. "/" .. name] = type(member) == "number" and ml.tensor { member } or member
  end
end
ml.write(arg[2], results)
