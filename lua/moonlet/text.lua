-- Numbers and tables as text for people.
local text = {}

---@param count integer
---@return string such as "1,234"
function text.count(count)
  return (("%d"):format(count):reverse():gsub("%d%d%d", "%0,"):gsub(",$", ""):reverse())
end

---@param seconds number
---@return string
function text.duration(seconds)
  if seconds < 1e-3 then
    return ("%.1f us"):format(seconds * 1e6)
  elseif seconds < 1 then
    return ("%.1f ms"):format(seconds * 1e3)
  elseif seconds < 60 then
    return ("%.1f s"):format(seconds)
  elseif seconds < 3600 then
    return ("%d min %02d s"):format(seconds // 60, seconds % 60 // 1)
  end
  return ("%d h %02d min"):format(seconds // 3600, seconds % 3600 // 60)
end

---@param shape integer[]
---@return string
function text.shape(shape)
  return #shape == 0 and "scalar" or (table.concat(shape, "x"):gsub("%-1", "?"))
end

---@param value number a loss or an error
---@return string
function text.metric(value)
  local size = math.abs(value)
  return ((size >= 1e-3 and size < 1e4 or size == 0) and "%.4f" or "%.3e"):format(value)
end

---@param share number from 0 to 1
---@return string
function text.percent(share)
  return ("%.2f%%"):format(100 * share)
end

---@param names string[]
---@param most integer how many to spell out
---@return string
function text.list(names, most)
  local more = #names > most and (" and %d more"):format(#names - most) or ""
  return #names == 0 and "none" or table.concat(names, ", ", 1, math.min(#names, most)) .. more
end

---Text from files or users, without anything that a terminal would obey or XML would refuse.
---@param words string
---@param kept? string the control characters to leave, such as "\n"
---@return string
function text.plain(words, kept)
  if not utf8.len(words) then
    words = words:gsub("[\128-\255]", "?")
  end
  words = words:gsub("[%z\1-\31\127]", function(control)
    return not (kept and kept:find(control, 1, true)) and "?"
  end)
  -- C1 controls, overrides and isolates of the direction of writing, and two non-characters.
  words = words:gsub("\194[\128-\159]", "?"):gsub("\226\128[\170-\174]", "?")
  return (words:gsub("\226\129[\166-\169]", "?"):gsub("\239\191[\190\191]", "?"))
end

---@param words string
---@param width integer
---@return string[] lines
function text.wrap(words, width)
  local lines = {}
  for word in words:gmatch "%S+" do
    if #lines > 0 and #lines[#lines] + #word < width then
      lines[#lines] = lines[#lines] .. " " .. word
    else
      lines[#lines + 1] = word
    end
  end
  return lines
end

---@generic K
---@param map table<K, any>
---@return K[]
function text.sorted_keys(map)
  local keys = {}
  for key in next, map do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

---A string that a spreadsheet would run as a formula gets an apostrophe before it.
---@param cells (string|number|boolean)[]
---@return string line with its end
function text.csv_row(cells)
  local fields = {}
  for position, cell in ipairs(cells) do
    local field = type(cell) == "string" and text.plain(cell, "\n") or tostring(cell)
    if type(cell) == "string" and field:find "^%s*[=+@-]" and not tonumber(field) then
      field = "'" .. field
    end
    fields[position] = field:find '[,;"\n]' and '"' .. field:gsub('"', '""') .. '"' or field
  end
  return table.concat(fields, ",") .. "\n"
end

---@param align string "l" or "r" for each column
---@param rows string[][]
---@return string
function text.columns(align, rows)
  local widths, lines = {}, {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row) do
      widths[column] = math.max(widths[column] or 0, utf8.len(text.plain(cell)))
    end
  end
  for position, row in ipairs(rows) do
    local cells = {}
    for column, cell in ipairs(row) do
      local shown = text.plain(cell)
      local padding = (" "):rep(widths[column] - utf8.len(shown))
      cells[column] = align:sub(column, column) == "r" and padding .. shown or shown .. padding
    end
    lines[position] = table.concat(cells, "  "):gsub(" +$", "")
  end
  return table.concat(lines, "\n")
end

---@param record moonlet.Epoch
---@return string
function text.epoch_metrics(record)
  local parts = {}
  for _, name in ipairs { "loss", "val_loss", "val_accuracy", "val_mean_error" } do
    if record[name] then
      local show = name == "val_accuracy" and text.percent or text.metric
      parts[#parts + 1] = name .. " " .. show(record[name])
    end
  end
  return table.concat(parts, "  ")
end

return text
