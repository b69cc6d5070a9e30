-- Interprets the part of Jinja that chat templates use. A template is data: it reaches only the
-- variables that it is given, and its steps, depth and size are limited.
local builtins = require "moonlet.lm.template.builtins"
local core = require "moonlet.core"
local parse = require "moonlet.lm.template.parse"
local values = require "moonlet.lm.template.values"

local refuse, truth = values.refuse, values.truth

local LONGEST_SOURCE = 262144
local BASIC_STEPS = 1000000
local STEPS_PER_VALUE = 1000
local DEEPEST_CALLS = 32

---@class moonlet.TemplateScope
---@field variables table<string, any>
---@field outer? moonlet.TemplateScope
---@field calls integer how many macros are running

-- Stands for a variable that has been set to something undefined.
local UNDEFINED = {}
local namespaces = setmetatable({}, { __mode = "k" })

---@param outer moonlet.TemplateScope
---@return moonlet.TemplateScope
local function inner_scope(outer)
  return { variables = {}, outer = outer, calls = outer.calls }
end

---@param scope moonlet.TemplateScope
---@param name string
---@param value any
local function bind(scope, name, value)
  scope.variables[name] = value == nil and UNDEFINED or value
end

---@param scope? moonlet.TemplateScope
---@param name string
---@return any
local function look_up(scope, name)
  while scope and scope.variables[name] == nil do
    scope = scope.outer
  end
  if scope and scope.variables[name] ~= UNDEFINED then
    return scope.variables[name]
  end
end

---@type table<string, fun(node: table, scope: moonlet.TemplateScope): any>
local EXPRESSIONS = {}
---@type table<string, fun(node: table, scope: moonlet.TemplateScope, out: string[]): string?>
local STATEMENTS = {}

---@param node table
---@param scope moonlet.TemplateScope
---@return any
local function evaluate(node, scope)
  values.spend(1)
  return (EXPRESSIONS[node[1]](node, scope))
end

---@param body table[]
---@param scope moonlet.TemplateScope
---@param out string[]
---@return string? jump "break" or "continue"
local function run(body, scope, out)
  values.spend(1 + #body)
  for _, node in ipairs(body) do
    local jump = STATEMENTS[node[1]](node, scope, out)
    if jump then
      return jump
    end
  end
end

---@param body table[]
---@param scope moonlet.TemplateScope
---@return string
local function capture(body, scope)
  local out = {}
  run(body, scope, out)
  return values.join(out, "")
end

---@param name string
---@param nodes { name?: string, value: table }[]
---@param scope moonlet.TemplateScope
---@param keywords? string[]
---@return any ... the arguments, each in its place
local function arguments(name, nodes, scope, keywords)
  local list, count = {}, 0
  keywords = keywords or builtins.keywords[name] or {}
  values.spend(#nodes * #keywords)
  for position, node in ipairs(nodes) do
    local place = not node.name and position or nil
    for candidate, keyword in ipairs(keywords) do
      place = keyword == node.name and candidate or place
    end
    place = place or refuse("'%s' has no argument '%s'", name, node.name)
    count = math.max(count, place)
    list[place] = values.sized(evaluate(node.value, scope))
  end
  return table.unpack(list, 1, count)
end

function EXPRESSIONS.constant(node)
  return node[2]
end

function EXPRESSIONS.variable(node, scope)
  return look_up(scope, node[2])
end

function EXPRESSIONS.list(node, scope)
  local list = {}
  for position, item in ipairs(node[2]) do
    local value = evaluate(item, scope)
    list[position] = value == nil and values.none or value
  end
  return list
end

function EXPRESSIONS.dictionary(node, scope)
  local dictionary = values.dictionary()
  for _, pair in ipairs(node[2]) do
    values.put(dictionary, evaluate(pair[1], scope), evaluate(pair[2], scope))
  end
  return dictionary
end

function EXPRESSIONS.index(node, scope)
  return builtins.index(evaluate(node[2], scope), evaluate(node[3], scope))
end

function EXPRESSIONS.slice(node, scope)
  local first, stop = evaluate(node[3], scope), evaluate(node[4], scope)
  return builtins.slice(evaluate(node[2], scope), first, stop, evaluate(node[5], scope))
end

EXPRESSIONS["not"] = function(node, scope)
  return not truth(evaluate(node[2], scope))
end

for operator, decisive in pairs { ["and"] = false, ["or"] = true } do
  EXPRESSIONS[operator] = function(node, scope)
    local left = evaluate(node[2], scope)
    if truth(left) == decisive then
      return left
    end
    return evaluate(node[3], scope)
  end
end

function EXPRESSIONS.choice(node, scope)
  return evaluate(truth(evaluate(node[2], scope)) and node[3] or node[4], scope)
end

function EXPRESSIONS.binary(node, scope)
  local left = values.sized(evaluate(node[3], scope))
  return builtins.operators[node[2]](left, values.sized(evaluate(node[4], scope)))
end

for what, known in pairs { filter = builtins.filters, test = builtins.tests } do
  EXPRESSIONS[what] = function(node, scope)
    local apply = known[node[3]] or refuse("the %s '%s' is unknown", what, node[3])
    local subject = evaluate(node[2], scope)
    values.sized(type(subject) == "string" and subject)
    return apply(subject, arguments(node[3], node[4], scope))
  end
end

function EXPRESSIONS.method(node, scope)
  local subject = values.sized(evaluate(node[2], scope))
  local method = (builtins.methods[values.kind(subject)] or {})[node[3]]
    or refuse("the method '%s' of this %s is unknown", node[3], values.kind(subject))
  return method(subject, arguments(node[3], node[4], scope))
end

function EXPRESSIONS.capture(node, scope)
  return capture(node[2], inner_scope(scope))
end

---@param nodes { name?: string, value: table }[]
---@param scope moonlet.TemplateScope
---@return table
local function new_namespace(nodes, scope)
  local namespace = setmetatable({}, {})
  for _, node in ipairs(nodes) do
    namespace[node.name or refuse "'namespace' takes only named values"] =
      evaluate(node.value, scope)
  end
  namespaces[namespace] = true
  return namespace
end

function EXPRESSIONS.call(node, scope)
  local name = node[2]
  if name == "namespace" then
    return new_namespace(node[3], scope)
  end
  local callee = look_up(scope, name)
  if type(callee) ~= "function" then
    refuse("the function '%s' is unknown", name)
  end
  return callee(node[3], scope)
end

function STATEMENTS.print(node, scope, out)
  out[#out + 1] = values.text(evaluate(node[2], scope))
end

function STATEMENTS.jump(node)
  return node[2]
end

STATEMENTS["if"] = function(node, scope, out)
  for _, branch in ipairs(node[2]) do
    if truth(evaluate(branch.condition, scope)) then
      return run(branch.body, scope, out)
    end
  end
end

function STATEMENTS.set(node, scope)
  local value = evaluate(node.value, scope)
  if not node.field then
    return bind(scope, node.name, value)
  end
  local namespace = look_up(scope, node.name)
  if not namespaces[namespace or false] then
    refuse("it sets a field of '%s', which is not a namespace", node.name)
  end
  namespace[node.field] = value
end

function STATEMENTS.macro(node, scope)
  local names = {}
  for position, parameter in ipairs(node.parameters) do
    names[position] = parameter.name
  end
  values.sized(names)
  bind(scope, node.name, function(nodes, caller)
    local own, given = inner_scope(scope), { arguments(node.name, nodes, caller, names) }
    own.calls = caller.calls < DEEPEST_CALLS and caller.calls + 1
      or refuse("macros nest more than %d deep", DEEPEST_CALLS)
    for position, parameter in ipairs(node.parameters) do
      if given[position] == nil then
        given[position] = evaluate(parameter.value, own)
      end
      bind(own, parameter.name, given[position])
    end
    return capture(node.body, own)
  end)
end

---@param names string[]
---@param item any
---@param outer moonlet.TemplateScope
---@return moonlet.TemplateScope
local function scope_of_item(names, item, outer)
  local scope, parts =
    inner_scope(outer), #names == 1 and values.sized { item } or values.items(item)
  if #parts ~= #names then
    refuse("a loop wants %d values from an item that has %d", #names, #parts)
  end
  for position, name in ipairs(names) do
    bind(scope, name, parts[position])
  end
  return scope
end

STATEMENTS["for"] = function(node, scope, out)
  local items = {}
  for _, item in ipairs(values.items(evaluate(node.items, scope))) do
    if
      not node.condition or truth(evaluate(node.condition, scope_of_item(node.names, item, scope)))
    then
      items[#items + 1] = item
    end
  end
  for position, item in ipairs(items) do
    local own = scope_of_item(node.names, item, scope)
    own.variables.loop = {
      index = position,
      index0 = position - 1,
      revindex = #items - position + 1,
      revindex0 = #items - position,
      first = position == 1,
      last = position == #items,
      length = #items,
      previtem = items[position - 1],
      nextitem = items[position + 1],
    }
    if run(node.body, own, out) == "break" then
      break
    end
  end
  return #items == 0 and run(node.otherwise, inner_scope(scope), out) or nil
end

---A function's value takes the nodes of its arguments, as a macro's does.
---@type moonlet.TemplateScope
local GLOBALS = { variables = {}, calls = 0 }
for name, apply in pairs(builtins.functions) do
  GLOBALS.variables[name] = function(nodes, caller)
    return apply(arguments(name, nodes, caller))
  end
end

---@param value any
---@param depth integer
---@return integer steps that a template may spend because it is given this value
local function allowance(value, depth)
  if type(value) == "function" or depth > values.DEEPEST then
    error("a template's variables must be plain data, nested at most 64 deep", 0)
  end
  local steps = STEPS_PER_VALUE + (type(value) == "string" and 8 * #value or 0)
  for _, item in next, type(value) == "table" and value or {} do
    steps = steps + allowance(item, depth + 1)
  end
  return steps
end

local template = { none = values.none }

---Both this and what it gives raise errors that are plain text, with no position.
---@param source string
---@return fun(variables: table<string, any>): string render
function template.compile(source)
  if #source > LONGEST_SOURCE then
    refuse("it is longer than %d bytes", LONGEST_SOURCE)
  end
  local body = core.in_c_locale(parse)(source)
  return core.in_c_locale(function(variables)
    values.allow(BASIC_STEPS + allowance(variables, 0))
    return capture(body, inner_scope { variables = variables, outer = GLOBALS, calls = 0 })
  end)
end

return template
