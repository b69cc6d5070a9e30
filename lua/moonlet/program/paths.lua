-- Tells what a path on the command line holds.
local check = require "moonlet.check"
local core = require "moonlet.core"
local json = require "moonlet.json"

local paths = {}

local EXTENSIONS = {
  audio = " wav flac ogg aif aiff ",
  images = " png jpg jpeg jpe jfif bmp ",
  script = " lua ",
  table = " csv tsv tab txt xls xlsx ods ", -- the loader says what to do with a workbook
}

local MARKERS = {
  { "^model%.json$", "model" },
  { "^checkpoint%.json$", "checkpoint" },
  { "^adapter_config%.json$", "adapter" },
  { "^train.images.idx3.ubyte", "mnist" },
  { "%.safetensors$", "language model" },
}

local DEEPEST = 4

---@param path string
---@return string[]? names in order; nil if it is no folder
function paths.list(path)
  local listing, names = core.list_folder(path), {}
  for name in (listing or ""):gmatch "[^%z]+" do
    names[#names + 1] = name
  end
  table.sort(names)
  return listing and names
end

---@param name string
---@return string?
local function kind_by_name(name)
  local extension = name:lower():match "%.(%w+)$"
  for kind, extensions in pairs(EXTENSIONS) do
    if extension and extensions:find(" " .. extension .. " ") then
      return kind
    end
  end
  return (extension == "idx" or name:lower():find "idx%d.ubyte[^/]*$") and "idx" or nil
end

---Subfolders come first, since they are the classes: a picture beside them is a stray.
---@param folder string
---@param depth integer
---@return "images"|"audio"|nil
local function media_in(folder, depth)
  local own
  for _, name in ipairs(depth <= DEEPEST and paths.list(folder) or {}) do
    local kind = kind_by_name(name)
    own = own or (kind == "images" or kind == "audio") and kind or nil
    local below = not kind and media_in(folder .. "/" .. name, depth + 1)
    if below then
      return below
    end
  end
  return own
end

---@param path string
---@return string kind a key of EXTENSIONS, a kind in MARKERS, "idx" or "tensors"
function paths.kind(path)
  local file <close>, problem = io.open(path)
  if not file then
    check.fail("%s", problem)
  end
  local names = paths.list(path)
  if not names then
    return kind_by_name(path) or "tensors"
  end
  for _, marker in ipairs(MARKERS) do
    for _, name in ipairs(names) do
      if name:lower():find(marker[1]) then
        return marker[2]
      end
    end
  end
  local kind = media_in(path, 1)
  if not kind then
    check.fail("%s: the folder holds no model, images, sounds or MNIST files", path)
  end
  return kind --[[@as string]]
end

---Refuses a folder that could not be made or written to.
---@param path string
function paths.check_writable(path)
  local nearest = path
  while not json.exists(nearest) and nearest ~= "." and nearest ~= "/" do
    nearest = nearest:match "^(.+)/[^/]+/*$" or nearest:match "^/" or "."
  end
  if not (paths.list(nearest) and core.can_write(nearest)) then
    check.fail("%s: '%s' is not a folder that can be written to", path, nearest)
  end
end

return paths
