-- Cuts a Jinja template into tokens, with trim_blocks and lstrip_blocks on as in transformers.
local values = require "moonlet.lm.template.values"

---@class moonlet.TemplateToken
---@field kind "text"|"name"|"constant"|"symbol"|"eof"
---@field value any

local CLOSERS = { ["{{"] = "}}", ["{%"] = "%}", ["{#"] = "#}" }
local ESCAPES = { a = "\a", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t", v = "\v" }
ESCAPES["\\"], ESCAPES["'"], ESCAPES['"'], ESCAPES["\n"] = "\\", "'", '"', ""
local CODE_DIGITS = { x = 2, u = 4, U = 8 }
local NESTING = { ["{"] = 1, ["}"] = -1 }

---@param source string
---@param at integer just after a backslash
---@return string text
---@return integer after
local function read_escape(source, at)
  local letter = source:sub(at, at)
  local digits = CODE_DIGITS[letter]
  if letter:find "[0-7]" then
    local octal = source:match("[0-7][0-7]?[0-7]?", at)
    return utf8.char(tonumber(octal, 8)), at + #octal
  elseif digits then
    local code = tonumber(source:match("^" .. ("%x"):rep(digits), at + 1) or "", 16)
    if not code or code > 0x10FFFF then
      values.refuse("a string has a bad \\%s escape", letter)
    end
    return utf8.char(code), at + 1 + digits
  end
  return ESCAPES[letter] or ("\\" .. letter), at + 1
end

---@param source string
---@param at integer of the opening quote
---@return string text
---@return integer after
local function read_string(source, at)
  local quote, parts = source:sub(at, at), {}
  at = at + 1
  while true do
    local stop = source:find("[\\" .. quote .. "]", at) or values.refuse "a string is not closed"
    parts[#parts + 1] = source:sub(at, stop - 1)
    if source:sub(stop, stop) == quote then
      return table.concat(parts), stop + 1
    end
    parts[#parts + 1], at = read_escape(source, stop + 1)
  end
end

---@param source string
---@param at integer
---@return moonlet.TemplateToken
---@return integer after
local function read_token(source, at)
  if source:find("^['\"]", at) then
    local text, after = read_string(source, at)
    return { kind = "constant", value = text }, after
  end
  local name = source:match("^[A-Za-z_][A-Za-z0-9_]*", at)
  local number = source:match("^%d+%.%d+", at) or source:match("^%d+", at)
  local symbol = source:match("^[=!<>]=", at) or source:match("^//", at) or source:sub(at, at)
  if number then
    return { kind = "constant", value = tonumber(number) }, at + #number
  end
  return { kind = name and "name" or "symbol", value = name or symbol }, at + #(name or symbol)
end

---Adds the tokens inside a tag.
---@param source string
---@param at integer
---@param closer string
---@param tokens moonlet.TemplateToken[]
---@return integer at of the closer
local function read_tag(source, at, closer, tokens)
  local depth = 0
  while true do
    at = source:find("%S", at) or values.refuse("a '%s' is missing", closer)
    local sign = source:find(closer == "%}" and "^[-+]" or "^%-", at) and 1 or 0
    if depth <= 0 and source:sub(at + sign, at + sign + 1) == closer then
      return at + sign
    end
    local token
    token, at = read_token(source, at)
    tokens[#tokens + 1] = token
    depth = depth + (token.kind == "symbol" and NESTING[token.value] or 0)
  end
end

---@param text string that comes before a block or a comment
---@param starts_line boolean
---@return string
local function without_indent(text, starts_line)
  local kept = values.strip(text, false, true)
  local lines = text:sub(#kept + 1):match "^.*\n"
  return (lines or kept == "" and starts_line) and kept .. (lines or "") or text
end

---@param source string
---@param close integer where a tag's closer is
---@return integer at where the next text starts
local function after_tag(source, close)
  local sign, at = source:sub(close - 1, close - 1), close + 2
  if sign == "-" then
    return values.skip_spaces(source, at)
  end
  local trims = sign ~= "+" and source:sub(close, close) ~= "}"
  return trims and source:sub(at, at) == "\n" and at + 1 or at
end

---@param source string
---@return moonlet.TemplateToken[]
return function(source)
  source = source:gsub("\r\n?", "\n"):gsub("\n$", "")
  local tokens, at = {}, 1
  while at <= #source do
    local open, last, opener, sign = source:find("({[{%%#])([-+]?)", at)
    local text = source:sub(at, open and open - 1)
    if sign == "-" then
      text = values.strip(text, false, true)
    elseif sign == "" and opener ~= "{{" then
      text = without_indent(text, at == 1 or source:sub(at - 1, at - 1) == "\n")
    end
    tokens[#tokens + 1] = text ~= "" and { kind = "text", value = text } or nil
    if not open then
      break
    elseif opener == "{#" then
      at = after_tag(source, source:find("#}", last + 1, true) or values.refuse "a '#}' is missing")
    else
      tokens[#tokens + 1] = { kind = "symbol", value = opener }
      at = after_tag(source, read_tag(source, last + 1, CLOSERS[opener], tokens))
      tokens[#tokens + 1] = { kind = "symbol", value = CLOSERS[opener] }
    end
  end
  tokens[#tokens + 1] = { kind = "eof", value = "the end" }
  return tokens
end
