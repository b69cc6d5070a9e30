-- Hands a picture or a table to the caller, and to a file if one is named.
local check = require "moonlet.check"

---@param what string the call, for messages
---@param contents string
---@param path? string
---@return string contents
return function(what, contents, path)
  if path == nil then
    return contents
  end
  check.type(path, "string", what)
  local file, problem = io.open(path, "wb")
  if not file then
    check.fail("%s: cannot open %s", what, problem)
  end
  ---@cast file -nil
  local _, unwritten = file:write(contents)
  local _, unclosed = file:close()
  if unwritten or unclosed then
    check.fail("%s: cannot write %s: %s", what, path, unwritten or unclosed)
  end
  return contents
end
