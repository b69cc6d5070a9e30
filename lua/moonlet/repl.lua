-- The interactive prompt.

---Reads lines until they make an expression or a statement, or can never do so.
---@param host moonlet.Host
---@return function|false|nil chunk false to start again, nil at the end of the input
---@return string? problem
local function read_chunk(host)
  local code = ""
  while true do
    local first = code == ""
    local prompt = rawget(_G, first and "_PROMPT" or "_PROMPT2") or first and "> " or ">> "
    local line = host.read_line(tostring(prompt))
    if not line then
      print()
      return line
    end
    code = code .. line .. "\n"
    local chunk, as_expression = load("return " .. code, "=stdin")
    if chunk then
      return chunk
    end
    local statement, problem = load(code, "=stdin")
    if statement or not (problem .. "\n" .. as_expression .. "\n"):find "<eof>\n" then
      return statement or false, problem
    end
  end
end

---@param chunk function
local function evaluate(chunk)
  local results = table.pack(chunk())
  if results.n > 0 then
    print(table.unpack(results, 1, results.n))
  end
end

---@param host moonlet.Host
return function(host)
  local ml = require "moonlet"
  for name, value in pairs { ml = ml, nn = ml.nn } do
    rawset(_G, name, rawget(_G, name) or value)
  end
  while true do
    local chunk, problem = read_chunk(host)
    if chunk == nil then
      return
    elseif chunk then
      problem = select(2, host.run(evaluate, chunk))
    end
    if problem then
      io.stdout:flush()
      io.stderr:write(problem:match "^(.-)\nstack traceback:" or problem, "\n")
    end
  end
end
