-- Hands a picture or a table to the caller, and to a file if one is named.
local check = require "moonlet.check"
local core = require "moonlet.core"

---@param what string the call, for messages
---@param contents string
---@param path? string
---@return string contents
return function(what, contents, path)
  if path == nil then
    return contents
  end
  check.type(path, "string", what)
  core.write_file(path, contents)
  return contents
end
