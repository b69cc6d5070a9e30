-- Hands a picture or a table to the caller, and to a file if one is named.
local check = require "moonlet.check"
local core = require "moonlet.core"

---@param what string the call, for messages
---@param write fun(subject: any): string runs in the C locale, so a file is the same on any host
---@param subject any
---@param path? string
---@return string contents
return function(what, write, subject, path)
  local contents = core.in_c_locale(write)(subject)
  if path == nil then
    return contents
  end
  check.type(path, "string", what)
  core.write_file(path, contents)
  return contents
end
