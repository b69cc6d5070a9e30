-- Tells what a path on the command line holds.
local check = require "moonlet.check"
local core = require "moonlet.core"
local json = require "moonlet.json"
local text = require "moonlet.text"

local paths = {}

local EXTENSIONS = {
  audio = " wav flac ogg aif aiff ",
  images = " png jpg jpeg jpe jfif bmp ",
  floats = " dat f32 ",
  ini = " ini ",
  records = " jsonl ndjson ",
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

local KIND_NAMES = {
  audio = "sounds",
  floats = "raw floats",
  images = "images",
  ini = "an INI file",
  mnist = "MNIST's files",
  table = "a table",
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
---@return integer images
---@return integer sounds
local function count_media(folder, depth)
  local own, images, sounds = { images = 0, audio = 0 }, 0, 0
  for _, name in ipairs(depth <= DEEPEST and paths.list(folder) or {}) do
    local kind = kind_by_name(name)
    if kind and own[kind] then
      own[kind] = own[kind] + 1
    elseif not kind then
      local more_images, more_sounds = count_media(folder .. "/" .. name, depth + 1)
      images, sounds = images + more_images, sounds + more_sounds
    end
  end
  if depth == 1 and images + sounds > 0 then
    return images, sounds
  end
  return images + own.images, sounds + own.audio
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
  local images, sounds = count_media(path, 1)
  if images + sounds == 0 then
    check.fail("%s: the folder holds no model, images, sounds or MNIST files", path)
  end
  return images > sounds and "images" or "audio" -- the fewer are strays, such as album covers
end

---@param given table the command line
---@param path string its input
---@param kind string the input's
function paths.refuse_unsuited_flags(given, path, kind)
  for _, flag in ipairs(text.sorted_keys(given.typed)) do
    local only, names = given.typed[flag].only, {}
    if only and not check.set_of(only)[kind] then
      for position, suited in ipairs(only) do
        names[position] = KIND_NAMES[suited]
      end
      check.fail("%s: %s does not apply to it, only to %s", path, flag, table.concat(names, ", "))
    end
  end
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
