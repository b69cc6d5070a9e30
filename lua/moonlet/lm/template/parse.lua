-- Turns a template's tokens into a tree. A node is a table whose first item names its kind.
local check = require "moonlet.check"
local scan = require "moonlet.lm.template.scan"
local values = require "moonlet.lm.template.values"

local CONSTANTS = { ["true"] = true, ["false"] = false, none = values.none }
CONSTANTS.True, CONSTANTS.False, CONSTANTS.None = true, false, values.none

-- From the loosest binding to the tightest.
local LEVELS = {
  check.set_of { "or" },
  check.set_of { "and" },
  check.set_of { "==", "!=", "<", "<=", ">", ">=", "in", "not" },
  check.set_of { "+", "-" },
  check.set_of { "~" },
  check.set_of { "*", "/", "//", "%" },
}
local COMPARISON = 3
local AFTER_TEST = check.set_of { "and", "or", "else", "if" }
local LONGEST_CHAIN = 1000

---@class moonlet.TemplateParser
---@field tokens moonlet.TemplateToken[]
---@field at integer
---@field depth number
local Parser = {}
Parser.__index = Parser

---@param ahead? integer
---@return string? word the next name or symbol
function Parser:peek(ahead)
  local token = self.tokens[self.at + (ahead or 0)]
  return token and (token.kind == "name" or token.kind == "symbol") and token.value or nil
end

---@return moonlet.TemplateToken
function Parser:next()
  local token = self.tokens[self.at]
  self.at = math.min(self.at + 1, #self.tokens)
  return token
end

---@param word string
---@return boolean
function Parser:accept(word)
  return self:peek() == word and self:next() ~= nil
end

---@param wanted string
---@return any
function Parser:unexpected(wanted)
  return values.refuse("expected %s, found '%s'", wanted, self.tokens[self.at].value)
end

---@param word string
function Parser:expect(word)
  if not self:accept(word) then
    self:unexpected("'" .. word .. "'")
  end
end

---@return string
function Parser:name()
  return self.tokens[self.at].kind == "name" and self:next().value or self:unexpected "a name"
end

---@param levels number
function Parser:descend(levels)
  self.depth = self.depth + levels
  if self.depth > values.DEEPEST then
    values.refuse(
      "it is nested more than %d deep, or chains %d operations",
      values.DEEPEST,
      LONGEST_CHAIN
    )
  end
end

---A chain such as a + b + c deepens the tree too, but real ones are long.
function Parser:lengthen()
  self:descend(values.DEEPEST / LONGEST_CHAIN)
end

---@param close string
---@param read fun(): any
---@return any[]
function Parser:separated(close, read)
  local items = {}
  while not self:accept(close) do
    items[#items + 1] = read()
    if self:peek() ~= close then
      self:expect ","
    end
  end
  return items
end

---@return { name?: string, value: table }[]
function Parser:arguments()
  return self:separated(")", function()
    local name = self:peek(1) == "=" and self:name() or nil
    return { name = name and self:accept "=" and name, value = self:expression() }
  end)
end

---@param close string
---@return table
function Parser:list(close)
  return { "list", self:separated(close, function()
    return self:expression()
  end) }
end

---@return table
function Parser:primary()
  local token = self.tokens[self.at]
  if token.kind == "constant" then
    local value = self:next().value
    while type(value) == "string" and self.tokens[self.at].kind == "constant" do
      self:lengthen()
      value = value .. self:next().value
    end
    return { "constant", value }
  elseif token.kind == "name" then
    local constant = CONSTANTS[self:name()]
    return constant == nil and { "variable", token.value } or { "constant", constant }
  elseif self:accept "(" then
    local list = self:list ")"
    return #list[2] == 1 and self:peek(-2) ~= "," and list[2][1] or list
  elseif self:accept "{" then
    return {
      "dictionary",
      self:separated("}", function()
        local key = self:expression()
        self:expect ":"
        return { key, self:expression() }
      end),
    }
  end
  return self:accept "[" and self:list "]" or self:unexpected "a value"
end

---@param target table
---@return table
function Parser:subscript(target)
  local function bound()
    return self:peek() ~= ":" and self:peek() ~= "]" and self:expression() or { "constant" }
  end
  local node = { "index", target, bound() }
  if self:accept ":" then
    node = { "slice", target, node[3], bound(), self:accept ":" and bound() or { "constant" } }
  end
  self:expect "]"
  return node
end

---@param node table
---@param extend fun(self: moonlet.TemplateParser, node: table): table? nil at the end of the chain
---@return table
function Parser:chain(node, extend)
  local longer = extend(self, node)
  while longer do
    self:lengthen()
    node, longer = longer, extend(self, longer)
  end
  return node
end

---@param node table
---@return table?
function Parser:postfix(node)
  if self:accept "." then
    local key = self.tokens[self.at].kind == "constant" and self:next().value or self:name()
    return self:accept "(" and { "method", node, key, self:arguments() }
      or { "index", node, { "constant", key } }
  elseif self:accept "[" then
    return self:subscript(node)
  end
  return node[1] == "variable" and self:accept "(" and { "call", node[2], self:arguments() } or nil
end

---@param subject table
---@return table
function Parser:test(subject)
  local negated, name, arguments = self:accept "not", self:name(), {}
  local kind = self.tokens[self.at].kind
  if self:accept "(" then
    arguments = self:arguments()
  elseif
    kind == "constant"
    or self:peek() == "["
    or kind == "name" and not AFTER_TEST[self:peek()]
  then
    arguments = { { value = self:chain(self:primary(), self.postfix) } }
  end
  local node = { "test", subject, name, arguments }
  return negated and { "not", node } or node
end

---@param node table
---@return table?
function Parser:filter_or_test(node)
  if self:accept "|" then
    return { "filter", node, self:name(), self:accept "(" and self:arguments() or {} }
  end
  return self:accept "is" and self:test(node) or nil
end

---@return table
function Parser:unary()
  local negated = self:accept "-"
  local node = self:chain(self:primary(), self.postfix)
  node = negated and { "binary", "-", { "constant", 0 }, node } or node
  return self:chain(node, self.filter_or_test)
end

---@param level integer
---@return table
function Parser:binary(level)
  if not LEVELS[level] then
    return self:unary()
  elseif level == COMPARISON and self:accept "not" then
    self:lengthen()
    return { "not", self:binary(level) }
  end
  local node, count = self:binary(level + 1), 0
  while LEVELS[level][self:peek() or ""] do
    local operator = self:next().value
    count = count + 1
    self:lengthen()
    if level == COMPARISON and count > 1 then
      values.refuse "it chains comparisons"
    elseif operator == "not" then
      self:expect "in"
      node = { "not", { "binary", "in", node, self:binary(level + 1) } }
    elseif level < COMPARISON then
      node = { operator, node, self:binary(level + 1) }
    else
      node = { "binary", operator, node, self:binary(level + 1) }
    end
  end
  return node
end

---@param unconditional? boolean leaves an `if` for the caller
---@return table
function Parser:expression(unconditional)
  local depth = self.depth
  self:descend(1)
  local node = self:binary(1)
  if not unconditional and self:accept "if" then
    node =
      { "choice", self:binary(1), node, self:accept "else" and self:expression() or { "constant" } }
  end
  self.depth = depth
  return node
end

---Reads from the end of a tag up to one of the given tags, whose name it takes too.
---@param ... string
---@return table[] body
---@return string ending
function Parser:block(...)
  self:expect "%}"
  self:descend(1)
  local body, endings = {}, check.set_of { ... }
  while not (self:peek() == "{%" and endings[self:peek(1) or ""]) do
    if self.tokens[self.at].kind == "eof" then
      values.refuse("an '%s' is missing", (...))
    end
    body[#body + 1] = self:statement()
  end
  self:descend(-1)
  self:next()
  return body, self:name()
end

local STATEMENTS = {}

---@param self moonlet.TemplateParser
STATEMENTS["if"] = function(self)
  local branches, ending = {}, "elif"
  while ending ~= "endif" do
    local branch = { condition = ending == "elif" and self:expression() or { "constant", true } }
    branch.body, ending = self:block("endif", "elif", "else")
    branches[#branches + 1] = branch
  end
  return { "if", branches }
end

---@param self moonlet.TemplateParser
STATEMENTS["for"] = function(self)
  local node = { "for" }
  node.names = self:separated("in", function()
    return self:name()
  end)
  node.items = self:expression(true)
  node.condition = self:accept "if" and self:expression() or nil
  local body, ending = self:block("endfor", "else")
  node.body, node.otherwise = body, ending == "else" and self:block "endfor" or {}
  return node
end

---@param self moonlet.TemplateParser
function STATEMENTS.set(self)
  local node = { "set", name = self:name() }
  node.field = self:accept "." and self:name() or nil
  node.value = self:accept "=" and self:expression() or { "capture", (self:block "endset") }
  return node
end

---@param self moonlet.TemplateParser
function STATEMENTS.macro(self)
  local node = { "macro", name = self:name() }
  self:expect "("
  node.parameters = self:separated(")", function()
    return { name = self:name(), value = self:accept "=" and self:expression() or { "constant" } }
  end)
  node.body = self:block "endmacro"
  return node
end

-- transformers' own marker of the assistant's part, which prints what it holds.
---@param self moonlet.TemplateParser
function STATEMENTS.generation(self)
  return { "print", { "capture", (self:block "endgeneration") } }
end

STATEMENTS["break"] = function()
  return { "jump", "break" }
end

function STATEMENTS.continue()
  return { "jump", "continue" }
end

---@return table
function Parser:statement()
  if self:accept "{{" then
    local node = { "print", self:expression() }
    self:expect "}}"
    return node
  elseif not self:accept "{%" then
    return { "print", { "constant", self:next().value } }
  end
  local tag = self:name()
  local node = (STATEMENTS[tag] or values.refuse("the tag '%s' is unknown or misplaced", tag))(self)
  self:expect "%}"
  return node
end

---@param source string
---@return table[] statements
return function(source)
  local parser, body = setmetatable({ tokens = scan(source), at = 1, depth = 0 }, Parser), {}
  while parser.at < #parser.tokens do
    body[#body + 1] = parser:statement()
  end
  return body
end
