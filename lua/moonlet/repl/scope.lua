-- Keeps top-level locals from one input to the next. They stay the same variables, so closures
-- that were made earlier see later assignments.

---@class moonlet.Scope
---@field locals table<string, fun(): any> each gives the variable, which is its first upvalue
local Scope = {}
Scope.__index = Scope

local CHUNK, KEEP = "=stdin", "_keep_locals"

---@return moonlet.Scope
function Scope.new()
  return setmetatable({ locals = {} }, Scope)
end

---@param code string
---@return string[] words that could be variables, each once
local function names_in(code)
  local names, seen = {}, { _ENV = true, [KEEP] = true }
  for name in code:gmatch "%f[%w_][%a_][%w_]*" do
    names[#names + 1] = not seen[name] and load("local " .. name) and name or nil
    seen[name] = true
  end
  return names
end

---@param readers table<string, fun(): any> made at the end of an input, one for each name in it
function Scope:keep(readers)
  for name, reader in pairs(readers) do
    if debug.getupvalue(reader, 1) == name then
      self.locals[name] = reader
    elseif not debug.getupvalue(reader, 1) then -- the compiler has folded a <const>
      local constant = reader()
      self.locals[name] = function()
        return constant
      end
    end
  end
end

---@param code string which compiles on its own
---@return function? chunk
---@return string? problem
function Scope:load(code)
  local declared, readers = { KEEP }, {}
  for _, name in ipairs(names_in(code)) do
    declared[#declared + 1] = self.locals[name] and name or nil
    readers[#readers + 1] = ("%s = function() return %s end,"):format(name, name)
  end
  local head = ("local %s = ... return function(...) %s\n"):format(
    table.concat(declared, ","),
    code
  )
  -- Nothing may follow a return.
  local maker, problem = load(("%s;%s{%s} end"):format(head, KEEP, table.concat(readers)), CHUNK)
  if not maker then
    maker, problem = load(head .. "end", CHUNK)
  end
  if not maker then
    return nil, problem
  end
  local chunk = maker(function(made)
    self:keep(made)
  end)
  for position = 1, debug.getinfo(chunk, "u").nups do
    local reader = self.locals[debug.getupvalue(chunk, position)]
    if reader then
      debug.upvaluejoin(chunk, position, reader, 1)
    end
  end
  return chunk
end

---@return table<string, any> variables globals, and over them the locals
function Scope:variables()
  local variables = {}
  for name, value in next, _G do
    variables[name] = value
  end
  for name, reader in pairs(self.locals) do
    variables[name] = reader()
  end
  return variables
end

return Scope
