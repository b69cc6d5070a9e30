-- Writes a folder of small, sound inputs for each fuzz target: moonlet tests/fuzz/seeds.lua FOLDER
package.path = "tests/fuzz/?.lua;tests/spec/?.lua;" .. package.path
local core = require "moonlet.core"
local media = require "support.media"
local ml = require "moonlet"
local system = require "support.system"

local root = assert(..., "name a folder")
local PART = "\f\f"
local seeds = {}

local function written(name, ...)
  local path = system.folder() .. "/" .. name
  ml.write(path, ...)
  return system.read_file(path)
end

function seeds.safetensors()
  local row = ml.rand { 1, 32 }
  local files = {
    written("a.safetensors", { a = ml.rand { 2, 3 }, b = ml.arange(3), c = ml.rand { 0 } }),
    written("b.safetensors", { a = row:to "q4_0", b = row:to "int8", c = row:to "int4" }),
    written("c.safetensors", { a = row:to "f16", b = row:to "bf16", c = row:to "u8" }),
  }
  local parted = { files[1] }
  for _, file in ipairs(files) do
    local header, after = string.unpack("<s8", file)
    header = header:gsub('"__metadata__" : {"moonlet.checksum" : ', '"__metadata__":{"unsealed":')
    parted[#parted + 1] = header .. PART .. file:sub(after)
  end
  for dtype, count in pairs { F64 = 1, I16 = 4, I8 = 8, BOOL = 8 } do
    local header = '{"a":{"dtype":"%s","shape":[%d],"data_offsets":[0,8]}}'
    parted[#parted + 1] = header:format(dtype, count) .. PART .. "12345678"
  end
  return parted
end

function seeds.gguf()
  local metadata = { a = -1, b = 0.5, c = "text", d = { "x", "" }, e = { { 1 }, { 2 } }, f = true }
  local files = { written("a.gguf", { a = ml.rand { 2, 3 }, b = ml.arange(2) }, metadata) }
  for dtype in ("f16 bf16 q4_0 q4_1 q5_0 q5_1 q8_0 q4_k q5_k q6_k"):gmatch "%S+" do
    local row = ml.rand({ 1, dtype:find "k" and 256 or 32 }):to(dtype)
    files[#files + 1] = written("a.gguf", { a = row }, { ["general.alignment"] = 8 })
  end
  return files
end

function seeds.idx()
  local images = string.pack(">I4I4I4I4", 0x803, 2, 2, 3) .. "abcdefghijkl"
  local labels = string.pack(">I4I4", 0x801, 2) .. "\1\0"
  return { images, media.gzip(images), images .. PART .. media.gzip(labels) }
end

function seeds.npy()
  local files = {}
  for dtype in ("|b1 |i1 <i2 >u2 <u4 <i8 <u8 <f2 >f4 <f8"):gmatch "%S+" do
    local bytes = ("\1"):rep(6 * tonumber(dtype:sub(3)))
    files[#files + 1] = media.npy(dtype, "2, 3", bytes, #files % 3 == 0)
  end
  files[#files + 1] = media.zip { ["a.npy"] = files[1], ["b.npy"] = files[9] }
  files[#files + 1] = media.zip({ ["a.npy"] = files[3] }, true)
  return files
end

-- The first byte chooses the options.
function seeds.csv()
  return {
    '\4a,b,y\r\n1.5,red,0\r\n-2e3,"bl""ue",1\r\n',
    "\6\xef\xbb\xbfsep=;\na;b;y\n1.000,5;é;cat\nNA;É.;dog\n2 000;;cat\n",
    "\133a\tb\ty\n1\tx\t0.5\n2\tx\t\n3\tx\t1\n",
    "\0111|2\n\n3|\n",
    "\0\xff\xfe" .. ("a,b\n1,2\n"):gsub(".", "%0\0"),
    '\64# note\n,a,b\n0,\xe9,"1,000.5"\n1,x,2\n',
  }
end

function seeds.png()
  local files = {}
  for channels = 1, 4 do
    local rows = {}
    for filter = 0, 4 do
      rows[filter + 1] = { filter = filter, ("twelve bytes"):byte(1, -1) }
    end
    files[channels] = media.png(rows, channels, 2 * channels)
  end
  return files
end

function seeds.tokenizer()
  return require "seeds.tokenizers"(PART, written)
end

function seeds.template()
  return require "seeds.templates"
end

function seeds.ini()
  return require "seeds.ini"(PART)
end

function seeds.bin()
  core.make_folder(root .. "/networks")
  return require "seeds.bin"(root .. "/networks")
end

function seeds.model()
  local descriptions = {}
  core.make_folder(root .. "/binaries")
  for position, model in ipairs(require "seeds.models") do
    local folder = system.folder()
    model:save(folder)
    descriptions[position] = system.read_file(folder .. "/model.json")
    local binary = descriptions[position]:match "moonlet%-%x+%.safetensors"
    system.write_file(root .. "/binaries/" .. binary, system.read_file(folder .. "/" .. binary))
  end
  return descriptions
end

for target, make in pairs(seeds) do
  ml.seed(1)
  core.make_folder(root .. "/" .. target)
  for position, bytes in ipairs(make()) do
    system.write_file(("%s/%s/%d"):format(root, target, position), bytes)
  end
end
