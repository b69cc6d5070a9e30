-- Reads a file of training text: plain text, JSON Lines or a JSON array. Errors are plain text.
local check = require "moonlet.check"
local json = require "moonlet.json"

local records = {}

local BLOCK = 32768
local UTF8_MARK = "\u{FEFF}"
local OTHER_FORMATS = {
  ["\xFF\xFE"] = "it is in UTF-16; save it as UTF-8",
  ["\xFE\xFF"] = "it is in UTF-16; save it as UTF-8",
  ["\x1F\x8B"] = "it is gzipped; unpack it first",
  ["PAR1"] = "it is a Parquet file; export it as JSON Lines",
  ["version https://git-lfs"] = "it is a Git LFS pointer; fetch the file with 'git lfs pull'",
}

---@class moonlet.Records
---@field format "text"|"lines"|"array"
---@field place? string the line or the item that is being worked on
---@field file file*
---@field unread string from the start of the file, which may be a pipe
local Records = {}
Records.__index = Records

function Records:__close()
  self.file:close()
end

---@param how integer|"a"|"L"
---@return string?
function Records:read(how)
  local text, problem = self.file:read(how)
  return problem and error(problem, 0) or text
end

---@param text string
---@param line integer that it starts on
function Records:check_utf8(text, line)
  local valid, byte = utf8.len(text)
  if not valid then
    self.place = "line " .. line + select(2, text:sub(1, byte):gsub("\n", ""))
    error("it is not valid UTF-8", 0)
  end
end

---@param text string
---@return any
local function decode(text)
  if text:find("\\u0000", 1, true) and text:gsub("\\\\", ""):find("\\u0000", 1, true) then
    error("a string holds a NUL character", 0)
  end
  local value, flaw = json.decode(text)
  return flaw and error(flaw, 0) or value
end

---@param visit fun(record: any)
function Records:each_line(visit)
  local number = 0
  local function visit_line(line)
    number = number + 1
    self.place = "line " .. number
    self:check_utf8(line, number)
    if line:find "%S" then
      visit(decode(line))
    end
  end
  for line in self.unread:gmatch "([^\n]*)\n?" do
    visit_line(line)
  end
  for line in self.file:lines() do
    visit_line(line)
  end
end

---@param visit fun(record: any)
function Records:each_item(visit)
  local text = self.unread .. self:read "a"
  self:check_utf8(text, 1)
  local items = decode(text)
  for number = 1, check.last_position(items) do
    self.place = "item " .. number
    visit(items[number])
  end
end

---Gives plain text in stretches, so that a large file never lies in memory whole. They are cut
---before a space between two letters, where every tokenizer starts a new word.
---@param visit fun(stretch: string, first: boolean)
function Records:each_stretch(visit)
  local parts, line, first = { self.unread }, 1, true
  repeat
    local block = self:read(BLOCK)
    local cut = block and block:match "[A-Za-z]() [A-Za-z]"
    parts[#parts + 1] = block and block:sub(1, cut and cut - 1)
    if cut or not block then
      local stretch = table.concat(parts):gsub("\r\n", "\n")
      self:check_utf8(stretch, line)
      visit(stretch, first)
      parts, first = { block and block:sub(cut) }, false
      line = line + select(2, stretch:gsub("\n", "\n"))
    end
  until not block
end

---@param path string
---@param start string
---@return "text"|"lines"|"array"
local function format_of(path, start)
  for mark, problem in pairs(OTHER_FORMATS) do
    if start:sub(1, #mark) == mark then
      error(problem, 0)
    end
  end
  local extension = path:lower():match "%.(%w+)$"
  local named_json = extension == "jsonl" or extension == "json" or extension == "ndjson"
  if extension == "csv" or extension == "tsv" then
    error("a table is not training text; export it as JSON Lines", 0)
  elseif start:find(named_json and "^%s*%[" or '^%s*%[%s*{%s*"') then
    local list_on_each_line = start:find "^%s*%[[^\n]*%]\r?\n%s*%["
    return list_on_each_line and "lines" or "array"
  end
  return (named_json or start:find '^%s*{%s*"') and "lines" or "text"
end

---@param path string
---@return moonlet.Records
function records.open(path)
  local file, problem = io.open(path, "rb")
  local self = setmetatable({ file = file or error(tostring(problem):sub(#path + 3), 0) }, Records)
  local start = self:read(BLOCK) or ""
  self.unread = start:gsub("^" .. UTF8_MARK, "")
  self.format = format_of(path, self.unread)
  if self.format == "lines" and start:sub(-1) ~= "\n" then
    self.unread = self.unread .. (self:read "L" or "")
  end
  return self
end

return records
