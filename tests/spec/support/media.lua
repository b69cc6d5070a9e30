-- The bytes of small image, sound and array files.
local media = {}

-- In arithmetic, since the formatter cannot read bitwise operators.
local function xor(a, b)
  return a + b > 0 and (a + b) % 2 + 2 * xor(a // 2, b // 2) or 0
end

local function crc32(bytes)
  local crc = 0xffffffff
  for i = 1, #bytes do
    crc = xor(crc, bytes:byte(i))
    for _ = 1, 8 do
      crc = xor(crc // 2, crc % 2 * 0xedb88320)
    end
  end
  return 0xffffffff - crc
end

-- One block that is not compressed.
local function deflated(bytes)
  return string.pack("<BI2I2", 1, #bytes, 0xffff - #bytes) .. bytes
end

local function chunk(name, body)
  return string.pack(">I4", #body) .. name .. body .. string.pack(">I4", crc32(name .. body))
end

local function exif(orientation)
  return "MM" .. string.pack(">I2I4I2I2I2I4I2I2I4", 42, 8, 1, 0x112, 3, 1, orientation, 0, 0)
end

-- Each row is a list of bytes, with `channels` of them a pixel. `stated_side` falsifies the size.
function media.png(rows, channels, orientation, stated_side)
  local pixels, low, high = "", 1, 0
  for _, row in ipairs(rows) do
    pixels = pixels .. string.char(row.filter or 0, table.unpack(row))
  end
  for i = 1, #pixels do
    low = (low + pixels:byte(i)) % 65521
    high = (high + low) % 65521
  end
  local colour = ({ 0, 4, 2, 6 })[channels]
  local width, height = stated_side or #rows[1] // channels, stated_side or #rows
  return "\x89PNG\r\n\26\n"
    .. chunk("IHDR", string.pack(">I4I4BBBBB", width, height, 8, colour, 0, 0, 0))
    .. (orientation and chunk("eXIf", exif(orientation)) or "")
    .. chunk("IDAT", "\x78\1" .. deflated(pixels) .. string.pack(">I2I2", high, low))
    .. chunk("IEND", "")
end

-- Grey and 8 high by 16 wide: 192 on the left, 128 on the right.
function media.jpeg(orientation)
  local function segment(marker, body)
    return string.pack(">BBI2", 0xff, marker, #body + 2) .. body
  end
  local one_code = "\1" .. ("\0"):rep(15)
  return "\xff\xd8"
    .. segment(0xe1, "Exif\0\0" .. exif(orientation))
    .. segment(0xdb, "\0" .. ("\16"):rep(64))
    .. segment(0xc0, string.pack(">BI2I2", 8, 8, 16) .. "\1\1\x11\0")
    .. segment(0xc4, "\0" .. one_code .. "\6\x10" .. one_code .. "\0")
    .. segment(0xda, "\1\1\0\0\63\0")
    .. "\x40\x3e\xff\xd9" -- each block is a code, six bits for +32 or -32, and its end
end

-- Every channel has the same sine.
function media.wav(hertz, seconds, rate, channels)
  local frames = {}
  for i = 1, math.floor(seconds * rate) do
    local level = math.floor(16000 * math.sin(2 * math.pi * hertz * (i - 1) / rate))
    frames[i] = string.pack("<i2", level):rep(channels)
  end
  local format =
    string.pack("<I2I2I4I4I2I2", 1, channels, rate, 2 * rate * channels, 2 * channels, 16)
  local body = string.pack("<c8s4c4s4", "WAVEfmt ", format, "data", table.concat(frames))
  return string.pack("<c4s4", "RIFF", body)
end

function media.npy(dtype, shape, bytes, fortran)
  local header = "{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }\n"
  header = header:format(dtype, fortran and "True" or "False", shape)
  return "\x93NUMPY\1\0" .. string.pack("<s2", header) .. bytes
end

function media.gzip(bytes)
  local ending = string.pack("<I4I4", crc32(bytes), #bytes)
  return "\x1f\x8b\8" .. ("\0"):rep(7) .. deflated(bytes) .. ending
end

function media.zip(members, compress)
  local body, directory, count = "", "", 0
  for name, bytes in pairs(members) do
    local packed, method = compress and deflated(bytes) or bytes, compress and 8 or 0
    local about =
      string.pack("<I4I2I4I4I4I4I4", 20, method, 0, crc32(bytes), #packed, #bytes, #name)
    directory = directory .. "PK\1\2\20\0" .. about .. string.pack("<I10I4", 0, #body) .. name
    body, count = body .. "PK\3\4" .. about .. name .. packed, count + 1
  end
  local ending = string.pack("<I4I2I2I4I4I2", 0, count, count, #directory, #body, 0)
  return body .. directory .. "PK\5\6" .. ending
end

return media
