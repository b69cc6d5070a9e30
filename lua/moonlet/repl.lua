-- The interactive prompt.
local Scope = require "moonlet.repl.scope"
local core = require "moonlet.core"
local pretty = require "moonlet.repl.pretty"
local terminal = require "moonlet.terminal"
local text = require "moonlet.text"

---@class moonlet.Prompt
---@field host moonlet.Host
---@field scope moonlet.Scope
---@field editing boolean

---@param prompt moonlet.Prompt
---@param code string the earlier lines of this input
---@return string|false|nil
local function read_line(prompt, code)
  local first = code == ""
  local mark = rawget(_G, first and "_PROMPT" or "_PROMPT2") or first and "> " or ">> "
  local function complete(typed)
    return require "moonlet.repl.complete"(code .. typed, prompt.scope:variables())
  end
  return prompt.host.read_line(tostring(mark), prompt.editing and complete or nil)
end

---Reads lines until they make an expression or a statement, or can never do so.
---@param prompt moonlet.Prompt
---@return function|false|nil chunk false to start again, nil at the end of the input
---@return string? problem
local function read_chunk(prompt)
  local code = ""
  while true do
    local line = read_line(prompt, code)
    if not line then
      print()
      return line
    end
    code = code .. line .. "\n"
    local expression, as_expression = load("return " .. code, "=stdin")
    local statement, problem = load(code, "=stdin")
    if expression or statement then
      statement, problem = prompt.scope:load(expression and "return " .. code or code)
      return statement or false, problem
    elseif not (problem .. "\n" .. as_expression .. "\n"):find "<eof>\n" then
      return false, problem
    end
  end
end

---@param chunk function
local function evaluate(chunk)
  local results = table.pack(chunk())
  for position = 1, results.n do
    results[position] = pretty(results[position])
  end
  if results.n > 0 then
    local has_lines = table.concat(results):find "\n"
    print(table.concat(results, has_lines and "\n" or "\t"))
  end
end

---@return string? path
local function history_path()
  local home = os.getenv "HOME"
  local path = os.getenv "MOONLET_HISTORY" or home and home .. "/.moonlet_history"
  return path ~= "" and path or nil
end

---@param host moonlet.Host
return function(host)
  local ml, help = require "moonlet", core.delegate(require, "moonlet.repl.help", "help")
  for name, value in pairs { ml = ml, nn = ml.nn, help = help } do
    rawset(_G, name, rawget(_G, name) or value)
  end
  local editing = host.interactive and terminal.is_capable(io.stdout)
  local prompt = { host = host, scope = Scope.new() }
  prompt.editing = editing and host.open_editor(history_path())
  if host.interactive then
    print "ml and nn are ready. help() shows the way, and Ctrl-D leaves."
  end
  while true do
    local chunk, problem = read_chunk(prompt)
    if chunk == nil then
      return
    elseif chunk then
      problem = select(2, host.run(evaluate, chunk))
    end
    if problem then
      local message = text.plain(problem:match "^(.-)\nstack traceback:" or problem, "\n\t")
      io.stdout:flush()
      io.stderr:write(terminal.paint(message, "31", io.stderr), "\n")
    end
  end
end
