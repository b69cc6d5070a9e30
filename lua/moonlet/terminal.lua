-- What the terminal behind a file can show.
local core = require "moonlet.core"
local text = require "moonlet.text"

local terminal = {}

---@param file? file* by default, io.output()
---@return integer columns 80 if it is no terminal
function terminal.width(file)
  return core.terminal_width(file or io.output()) or 80
end

---@param file? file*
---@return boolean whether it obeys escape sequences
function terminal.is_capable(file)
  return core.terminal_width(file or io.output()) ~= nil and os.getenv "TERM" ~= "dumb"
end

---@param file? file*
---@return boolean
function terminal.has_colour(file)
  return terminal.is_capable(file) and (os.getenv "NO_COLOR" or "") == ""
end

---@return boolean whether the locale has characters beyond ASCII
function terminal.has_unicode()
  for _, name in ipairs { "LC_ALL", "LC_CTYPE", "LANG" } do
    local locale = os.getenv(name) or ""
    if locale ~= "" then
      return locale:lower():find "utf%-?8" ~= nil
    end
  end
  return true
end

---@param words string
---@param style string the parameters of an SGR sequence, such as "1" or "31"
---@param file? file*
---@return string
function terminal.paint(words, style, file)
  return terminal.has_colour(file) and ("\27[%sm%s\27[0m"):format(style, words) or words
end

---@param words string[]
---@return string lines in as many columns as fit, read downwards
function terminal.grid(words)
  local widest, rows = 0, {}
  for _, word in ipairs(words) do
    widest = math.max(widest, #word + 2)
  end
  local height = math.ceil(#words / math.max(terminal.width() // math.max(widest, 1), 1))
  for position, word in ipairs(words) do
    local row = (position - 1) % height + 1
    rows[row] = rows[row] or {}
    table.insert(rows[row], word)
  end
  return text.columns("", rows)
end

return terminal
