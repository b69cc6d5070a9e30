local ml = require "moonlet"
local text = require "moonlet.text"

---@param given table
---@param host moonlet.Host
local function run(given, host)
  local info, rows = ml.info(), {}
  info.lua = host.lua_release
  for position, name in ipairs { "version", "lua", "isa", "threads", "blas" } do
    rows[position] = { name, tostring(info[name]) }
  end
  print(given.json and require("moonlet.json").encode(info) or text.columns("ll", rows))
end

---@type moonlet.Subcommand
return {
  about = "Shows the version, and the instructions and threads that are used on this machine.",
  arguments = {},
  options = { { "boolean", name = "json", doc = "print JSON" } },
  run = run,
}
