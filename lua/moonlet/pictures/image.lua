-- ml.image: tensors as pictures, in the terminal and as PNG.
local check = require "moonlet.check"
local core = require "moonlet.core"
local terminal = require "moonlet.terminal"
local text = require "moonlet.text"

local ml = core.ml

local OPTIONS = {
  range = { "table" },
  columns = { "integer", min = 1 },
  scale = { "integer", default = 1, min = 1, max = 64 },
}

local SHADES = " .:-=+*#%@"
local LARGEST_FLOAT = 3.4e38

---@class moonlet.Image
---@field width integer
---@field height integer
---@field channels integer 1, 3 or 4
---@field pixels string a byte for each channel, row by row
local Image = {}
Image.__index = Image

---@param source moonlet.Value
---@return moonlet.Value batch N x C x H x W
local function as_batch(source)
  local shape = source:shape()
  local channels = #shape == 2 and 1 or shape[#shape - 2]
  if #shape > 4 or channels ~= 1 and channels ~= 3 and channels ~= 4 or source:nbytes() == 0 then
    local wanted = "H x W, C x H x W or N x C x H x W, with 1, 3 or 4 channels"
    check.fail("image: expected %s, got %s", wanted, text.shape(shape))
  end
  return source:to("f32"):reshape { -1, channels, shape[#shape - 1], shape[#shape] }
end

---@param batch moonlet.Value
---@param usual_top number white, unless the values go beyond it or below 0
---@param range? number[]
---@return moonlet.Value levels from 0 to 255; what is not finite counts as 0
local function to_levels(batch, usual_top, range)
  batch = ml.where(batch:abs():lt(LARGEST_FLOAT), batch, 0)
  local low, high = batch:min():item(), batch:max():item()
  if range then
    low, high = range[1], range[2]
    if not (type(low) == "number" and type(high) == "number" and low < high) then
      check.fail "image: option 'range' must be { black, white }, rising"
    end
  elseif low >= 0 and high <= usual_top then
    low, high = 0, usual_top
  end
  return ((batch - low) * (high > low and 255 / (high - low) or 0) + 0.5):clamp(0, 255)
end

---@param levels moonlet.Value N x C x H x W
---@param columns? integer
---@return moonlet.Value sheet H x W x C, with a white line between images
local function tile(levels, columns)
  local count, channels, height, width = table.unpack(levels:shape())
  columns = math.min(columns or math.ceil(math.sqrt(count)), count)
  local rows = (count + columns - 1) // columns
  local padded = { rows * columns, channels, height + 1, width + 1 }
  for _, axis in ipairs { 1, 3, 4 } do
    local filling = levels:shape()
    filling[axis] = padded[axis] - filling[axis]
    levels = ml.concat({ levels, ml.full(filling, 255) }, axis)
  end
  local grid = levels:reshape({ rows, columns, table.unpack(padded, 2) }):permute { 1, 4, 2, 5, 3 }
  local sheet = grid:reshape { rows * (height + 1), columns * (width + 1), channels }
  return sheet:slice(1, 1, -2):slice(2, 1, -2)
end

---@param source any
---@param given? table
---@return moonlet.Image
local function image(source, given)
  check.type(source, "tensor", "image")
  local options = check.options("image", OPTIONS, given)
  local levels = to_levels(as_batch(source), source:dtype() == "u8" and 255 or 1, options.range)
  local sheet, scale = tile(levels, options.columns), options.scale
  local height, width, channels = table.unpack(sheet:shape())
  sheet = sheet:reshape { height, 1, width, 1, channels }
  return setmetatable({
    width = width * scale,
    height = height * scale,
    channels = channels,
    pixels = sheet:expand({ height, scale, width, scale, channels }):to("u8"):tobytes(),
  }, Image)
end

---The mean colour of a square of pixels, over black.
---@param column integer counts squares from 0
---@param row integer
---@param side integer
---@return integer red
---@return integer green
---@return integer blue
function Image:colour(column, row, side)
  local red, green, blue, count = 0, 0, 0, 0
  for y = row * side, math.min((row + 1) * side, self.height) - 1 do
    for x = column * side, math.min((column + 1) * side, self.width) - 1 do
      local at = (y * self.width + x) * self.channels
      local r, g, b, alpha = self.pixels:byte(at + 1, at + self.channels)
      alpha, count = alpha or 255, count + 255
      red, green, blue = red + r * alpha, green + (g or r) * alpha, blue + (b or r) * alpha
    end
  end
  count = math.max(count, 1)
  return red // count, green // count, blue // count
end

---@param red integer
---@param green integer
---@param blue integer
---@return string parameters of a colour in an SGR sequence
local function colour_code(red, green, blue)
  local depth = os.getenv "COLORTERM"
  if depth == "truecolor" or depth == "24bit" then
    return ("2;%d;%d;%d"):format(red, green, blue)
  elseif red == green and green == blue then
    return "5;" .. (red < 4 and 16 or red > 246 and 231 or 232 + math.min((red - 4) // 10, 23))
  end
  local index = 0 -- in the cube whose levels are 0, 95, 135, 175, 215 and 255
  for _, level in ipairs { red, green, blue } do
    index = 6 * index + (level < 48 and 0 or math.max((level - 35) // 40, 1))
  end
  return "5;" .. 16 + index
end

---A character shows two squares, one above the other: in colour, or as a shade of their mean.
---@param column integer
---@param row integer of the upper square
---@param side integer
---@param coloured boolean
---@return string
function Image:character(column, row, side, coloured)
  local has_lower = (row + 1) * side < self.height
  local upper, lower = { self:colour(column, row, side) }, { self:colour(column, row + 1, side) }
  if coloured then
    local behind = has_lower and ";48;" .. colour_code(table.unpack(lower)) or ""
    return ("\27[38;%s%sm▀"):format(colour_code(table.unpack(upper)), behind)
  end
  local light = 0
  for channel, weight in ipairs { 0.3, 0.59, 0.11 } do
    light = light + weight * (upper[channel] + (has_lower and lower or upper)[channel]) / 2
  end
  local shade = math.floor(light * #SHADES / 256) + 1
  return SHADES:sub(shade, shade)
end

function Image:__tostring()
  local coloured, lines = terminal.has_colour() and terminal.has_unicode(), {}
  local side = math.ceil(math.max(self.width / terminal.width(), self.height / 160))
  for row = 0, (self.height - 1) // side, 2 do
    local cells = {}
    for column = 0, (self.width - 1) // side do
      cells[column + 1] = self:character(column, row, side, coloured)
    end
    lines[#lines + 1] = table.concat(cells) .. (coloured and "\27[0m" or "")
  end
  return table.concat(lines, "\n")
end

---@param path? string
---@return string bytes
function Image:png(path)
  local bytes = core.encode_png(self.pixels, self.width, self.height, self.channels)
  return require "moonlet.export"("png", tostring, bytes, path)
end

return { image = image }
