-- Finds what the manual says of a call, so that calls without an option table are described once.
local pages = require "moonlet.manual_pages"
local text = require "moonlet.text"

local manual = {}

---@class moonlet.Passage a row of a table, or a paragraph
---@field page string
---@field head string a row's first cell, or ""
---@field body string
---@field table? string the first cell of its table's header

---@param markdown string
---@return string
local function without_links(markdown)
  return (markdown:gsub("%[([^%[%]]+)%]%([^()]*%)", "%1"):gsub("%*%*", ""))
end

---@param page string
---@param block string
---@param passages moonlet.Passage[] gets the rows
local function read_rows(page, block, passages)
  local title
  for line in block:gsub("\\|", "\0"):gmatch "[^\n]+" do
    local head, body = line:match "^| ?(.-) ?| ?(.-) ?|$"
    if title and head and not head:find "^:?%-" then
      head, body = head:gsub("%z", "|"), body:gsub(" ?| ?", "; "):gsub("%z", "|")
      passages[#passages + 1] = { page = page, head = head, body = body, table = title }
    end
    title = title or head
  end
end

---@type moonlet.Passage[]
local passages = {}
for _, page in ipairs(text.sorted_keys(pages)) do
  local prose = without_links(pages[page]:gsub("```.-```", "") .. "\n\n")
  for block in prose:gmatch "%s*(.-)\n\n" do
    if block:find "^|" then
      read_rows(page, block, passages)
    elseif not block:find "^#" then
      passages[#passages + 1] = { page = page, head = "", body = block:gsub("%s+", " ") }
    end
  end
end

---The best passage: a row that it heads, before a paragraph that it starts, before any mention.
---@param name string such as "ml.zeros" or "model:fit"
---@return moonlet.Passage?
function manual.passage(name)
  local pattern = "`" .. name:gsub("%p", "%%%0") .. "[^%w_.]"
  local best, best_rank = nil, 0
  for _, passage in ipairs(passages) do
    local at = passage.body:find(pattern)
    local rank = passage.head:find(pattern) and 3 or at == 1 and not passage.table and 2 or at and 1
    local has_arguments = passage.head:find("`" .. name .. "(", 1, true)
    rank = rank and rank + (has_arguments and 0.5 or 0) + (passage.page == "lua.md" and 0.25 or 0)
      or 0
    if rank > best_rank then
      best, best_rank = passage, rank
    end
  end
  return best
end

---Those in the braces of its signature, and in the tables headed "`NAME` option".
---@param name string
---@return { name: string, doc?: string }[]
function manual.options(name)
  local options, short = {}, name:match "[%w_]+$"
  for _, row in ipairs(passages) do
    if row.table == ("`%s` option"):format(short) or row.table == ("`%s` option"):format(name) then
      for option in row.head:gmatch "`([%w_]+)`" do
        options[#options + 1] = { name = option, doc = row.body }
      end
    end
  end
  local passage = manual.passage(name)
  local call = "`" .. name:gsub("%p", "%%%0") .. "%f[^%w_][^`{]*(%b{})"
  local braces = passage and (passage.head .. passage.body):match(call) or ""
  for option in braces:sub(2, -2):gsub("%b{}", ""):gsub("=[^,]*", ""):gmatch "[%a_][%w_]*" do
    options[#options + 1] = { name = option }
  end
  return options
end

return manual
