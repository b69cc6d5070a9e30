-- Past each limit of docs/limits.md the refusal names it, and needs little memory and time.
local media = require "support.media"
local support = require "support"
local tokenizers = require "support.tokenizers"

local MIB = 1048576
-- The sanitizers need terabytes of addresses, and more time.
local CAPS = os.getenv "ASAN_OPTIONS" and "ulimit -t 60" or "ulimit -t 5 && ulimit -d 200000"
local CAPPED = ("export OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 && %s && %s/moonlet -e "):format(
  CAPS,
  support.build
)

local READ, LOAD = "ml.read(path)", "ml.load(path:match '.*/')"
local TOKENIZER = "require('moonlet.lm.tokenizer').load(path:match '.*/')"
local CSV = "ml.data.csv(path, { separator = ',' })"
local IMAGES = "ml.data.images(path:match '.*/', { size = 4 }):get(1)"
local RENDER = "require('moonlet.lm.template').compile(io.open(path):read 'a') {}"

-- With `size`, zeros that take no room on the disk follow the bytes.
local function file(name, bytes, size)
  local path = support.write_file(support.folder() .. "/" .. name, bytes)
  if size then
    local handle <close> = assert(io.open(path, "r+b"))
    assert(handle:seek("set", size - 1) and handle:write "\0")
  end
  return path
end

local function refuses(message, call, path)
  local code = ("local ml, path = require 'moonlet', %q; %s"):format(path, call)
  local output, status = support.shell(CAPPED .. support.quote(code))
  assert.matches(message, output, 1, true)
  assert.equal(1, status)
end

local function safetensors(header)
  return file("a.safetensors", string.pack("<s8", header))
end

local function gguf(tensors, keys, rest)
  return file("a.gguf", string.pack("<c4I4I8I8", "GGUF", 3, tensors, keys) .. (rest or ""))
end

describe("the limit", function()
  it("on JSON holds wherever it is read", function()
    local many, deep = '{"a":[' .. ("0,"):rep(8 * MIB) .. "0]}", '{"a":' .. ("["):rep(1000)
    for text, message in pairs { [many] = "more than 8388608 values", [deep] = "1000 deep" } do
      refuses(message, READ, safetensors(text))
      refuses(message, LOAD, file("model.json", text))
      refuses(message, TOKENIZER, file("tokenizer.json", text))
      refuses(message, "ml.lm.load(path:match '.*/')", file("config.json", text))
    end
  end)

  it("on JSON does not count what lies in strings", function()
    local text = '\\"' .. ("["):rep(2000)
    assert.equal(2001, #require("moonlet.json").decode('"' .. text .. '"'))
  end)

  it("on a file's size is checked before it is read", function()
    local size = 2048 * MIB
    local header = string.pack("<I8", 33 * MIB - 8) .. "{"
    refuses("the limit is 32", READ, file("a.safetensors", header, 33 * MIB))
    refuses("the limit is 64", LOAD, file("model.json", "{", size))
    refuses("limit of 64 MiB", "ml.lm.load(path:match '.*/')", file("config.json", "{", size))
    refuses("the limit is 128", TOKENIZER, file("tokenizer.json", "{", size))
    refuses("the limit is 128", TOKENIZER, file("tokenizer.model", "\n", size))
    refuses("the limit is 1", IMAGES, file("a.png", "\x89PNG", size))
  end)

  it("on a layer's name counts the layers around it", function()
    local nested = "local inner = ml.nn.linear(1) for _ = 1, 100 do "
      .. "inner = ml.model { input = { 1 }, name = ('a'):rep(20), inner } end"
    refuses("longer than 1024 bytes", nested, "")
  end)

  it("on a tensor holds for axes and elements", function()
    local entry = '{"a":{"dtype":"U8","shape":[%s],"data_offsets":[0,0]}}'
    refuses("at most 8", READ, safetensors(entry:format(("1,"):rep(8) .. "1")))
    refuses("2^40", READ, safetensors(entry:format "1048576,1048577"))
    refuses("over 8 axes", READ, file("a.npy", media.npy("|u1", ("1,"):rep(9), "x")))
    refuses("longer than 4095", READ, file("a.npy", media.npy("|u1", (" "):rep(4096), "x")))
  end)

  it("on GGUF holds for counts, axes and nesting", function()
    refuses("the limits are 1048576 and 65536", READ, gguf(MIB + 1, 0))
    refuses("the limits are 1048576 and 65536", READ, gguf(0, 65537))
    refuses("cut off", READ, gguf(MIB, 65536))
    refuses("the limit is 4", READ, gguf(1, 0, string.pack("<s8I4", "a", 5)))
    local nested = string.pack("<s8I4", "a", 9) .. string.pack("<I4I8", 9, 1):rep(10)
    refuses("more than 8 deep", READ, gguf(0, 1, nested))
  end)

  it("on a tokenizer holds for ids, tokens, merges and steps", function()
    local function changed(change)
      return tokenizers.byte_level(change) .. "/"
    end
    refuses("outside 0 to 4194303", TOKENIZER, file("vocab.json", '{"a":4194304}'))
    refuses("longer than 4096", TOKENIZER, file("vocab.json", '{"' .. ("a"):rep(4097) .. '":0}'))
    refuses(
      "more than 4194304 tokens",
      TOKENIZER,
      file("tokenizer.model", ("\n\0"):rep(4 * MIB + 1))
    )
    local merges = file("merges.txt", ("a a\n"):rep(4 * MIB + 1))
    support.write_file(merges:gsub("merges.txt$", "vocab.json"), '{"a":0,"aa":1}')
    refuses("more than 4194304 merges", TOKENIZER, merges)
    local function with_normalizers(count)
      return changed(function(main)
        main.normalizer = { type = "Sequence", normalizers = {} }
        for position = 1, count do
          main.normalizer.normalizers[position] = { type = "NFC" }
        end
      end)
    end
    refuses("more than 8 normalizers", TOKENIZER, with_normalizers(9))
    local marks = ":encode('a' .. ('\\u{301}\\u{316}'):rep(500000))"
    refuses("more than 1024 combining marks", TOKENIZER .. marks, with_normalizers(1))
    local backtracking = changed(function(main)
      local split = { type = "Split", behavior = "Isolated", pattern = { Regex = "(a|aa)+$" } }
      main.pre_tokenizer = { type = "Sequence", pretokenizers = { split, main.pre_tokenizer } }
    end)
    refuses("too many steps", TOKENIZER .. ":encode(('a'):rep(100) .. 'b')", backtracking)
  end)

  it("on a template holds for what it makes and what it passes over", function()
    local long = "{% set n = namespace(v='%c') %}{% for i in range(22) %}{% set n.v = n.v + n.v %}"
      .. "{% endfor %}"
    for _, source in ipairs {
      long .. "{{ n.v | list | length }}",
      long .. "{{ strftime_now(n.v) }}",
      long .. "{% for i in range(99) %}{{ 'a'.startswith([n.v, n.v]) }}{% endfor %}",
      "{% macro f("
        .. ("a,"):rep(60000)
        .. ") %}{% endmacro %}{{ f("
        .. ("1,"):rep(60000)
        .. ") }}",
    } do
      refuses("the limit is 1001000 steps", RENDER, file("template", source))
    end
  end)

  it("on a table holds for a row's cells and bytes, and for categories", function()
    refuses("at most 1048576 cells", CSV, file("a.csv", ("a,"):rep(8 * MIB)))
    refuses("and take 64", CSV, file("a.csv", ("a"):rep(64), 2048 * MIB))
    local words = {}
    for position = 1, 1002 do
      words[position] = "word " .. position
    end
    refuses("over 1000 different texts", CSV, file("a.csv", table.concat(words, "\n")))
    local declared = "ml.data.csv(path, { header = false, categorical = { '1' } })"
    local numbers = support.folder() .. "/a.csv"
    support.shell("seq 1048577 > " .. support.quote(numbers))
    refuses("more than 1048576 categories", declared, numbers)
  end)

  it("on unpacking is what the packed bytes could hold", function()
    local idx = string.pack(">I4I4I4", 0x802, 1024, MIB)
    local read_idx = "require('moonlet.core').read_idx(path)"
    refuses("too short to hold 1024x1048576", read_idx, file("a.gz", media.gzip(idx)))
    refuses("too short to hold 1024x1048576", read_idx, file("a", idx, 2 * MIB))

    local archive = media.zip({ ["a.npy"] = media.npy("|u1", "999,", ("a"):rep(999)) }, true)
    local body, entry = archive:match "^(.*)(PK\1\2.*)PK\5\6"
    local ending = string.pack("<c4I8I4I4I2", "PK\5\6", 0, 2 * #entry, #body, 0)
    refuses("members overlap", READ, file("a.npz", body .. entry .. entry .. ending))
    local promising = entry:sub(1, 24) .. string.pack("<I4", 1024 * MIB) .. entry:sub(29)
    refuses("damaged", READ, file("a.npz", body .. promising .. entry .. ending))

    local row = { 1, 2, 3 }
    refuses(
      "too short to hold 16384x16384",
      IMAGES,
      file("a.png", media.png({ row }, 3, nil, 16384))
    )
    refuses("1 to 268435456", IMAGES, file("a.png", media.png({ row }, 3, nil, 16385)))
  end)
end)
