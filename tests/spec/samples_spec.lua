-- Files that an earlier Moonlet saved: they still load, and damage to them is found.
local json = require "moonlet.json"
local ml = require "moonlet"
local recipes = require "tests.samples.recipes"
local support = require "support"

local VERSIONS = { "tests/samples/1" }
local LATEST = support.read_tree(VERSIONS[#VERSIONS])

local function files_of(recipe)
  local names = {}
  for name, contents in pairs(LATEST) do
    names[#names + 1] = name:match "^[^/]*" == recipe.name and contents ~= true and name or nil
  end
  return names
end

-- Gives a function that uses the sample with other contents in one of its files, as pcall would.
local function with_changes(recipe, name)
  local folder = support.write_tree(support.folder(), LATEST)
  local path = folder .. "/" .. name
  return function(contents)
    os.remove(path) -- some file systems sync a file that is truncated and rewritten
    support.write_file(path, contents)
    local loaded, result = pcall(recipe.use, folder .. "/" .. recipe.name, folder)
    if loaded then
      support.write_tree(folder, LATEST) -- a checkpoint has moved on
    end
    return loaded, result
  end
end

describe("a sample", function()
  for _, version in ipairs(VERSIONS) do
    for _, isa in ipairs { "plain", ml.info().isa } do
      it(("gives what it gave: %s with the %s kernels"):format(version, isa), function()
        local copy = support.write_tree(support.folder(), support.read_tree(version))
        local line = ("MOONLET_ISA=%s %s/moonlet tests/samples/check.lua %s"):format(
          isa,
          support.build,
          support.quote(copy)
        )
        assert.equal(#recipes .. " samples give what they gave\n", (support.shell(line)))
      end)
    end
  end

  it("holds JSON and little-endian numbers of fixed width, so any CPU reads the same", function()
    local FORMATS = { F32 = "<f", I32 = "<i4" }
    for name, bytes in pairs(LATEST) do
      if name:find "%.safetensors$" then
        local header, start = string.unpack("<s8", bytes)
        local entries, used = json.decode(header), start - 1
        for key, tensor in pairs(ml.read(VERSIONS[#VERSIONS] .. "/" .. name)) do
          local format, at = FORMATS[entries[key].dtype], start + entries[key].data_offsets[1]
          used = used + tensor:nbytes()
          for _, value in ipairs(format and tensor:reshape({ -1 }):totable() or {}) do
            assert.equal(value, (string.unpack(format, bytes, at)))
            at = at + 4
          end
        end
        assert.equal(#bytes, used)
      elseif bytes ~= true and not name:find "%.gguf$" then
        assert.is_table((json.decode(bytes)))
      end
    end
  end)

  for _, recipe in ipairs(recipes) do
    it("is refused by the number of a newer version: " .. recipe.name, function()
      local refusals = 0
      for _, name in ipairs(files_of(recipe)) do
        local newer =
          LATEST[name]:gsub('(version":%s*"?)1', "%12"):gsub("(moonlet%.version\4\0\0\0)\1", "%1\2")
        if newer ~= LATEST[name] then
          local _, problem = with_changes(recipe, name)(newer)
          assert.matches(
            name .. ": it has format version 2, from a newer Moonlet",
            problem,
            1,
            true
          )
          refusals = refusals + 1
        end
      end
      assert.is_true(refusals > 0)
    end)
  end
end)

-- Whether a reader of the format gets the same from both: spacing and padding hold nothing.
local function means_the_same(name, changed)
  if name:find "%.json$" then
    return json.encode((json.decode(changed))) == json.encode((json.decode(LATEST[name])))
  elseif not name:find "%.gguf$" then
    return false
  end
  local function contents_of(bytes)
    local tensors, metadata = ml.read(support.write_file(support.folder() .. "/a.gguf", bytes))
    metadata["moonlet.checksum"] = nil -- shows when its own place or size is damaged
    for key, tensor in pairs(tensors) do
      metadata[key] = tensor:tobytes()
    end
    return json.encode(metadata)
  end
  return contents_of(changed) == contents_of(LATEST[name])
end

describe("damage to a sample #soak", function()
  local tried, harmless = 0, 0

  local function check(use, name, changed, at)
    local loaded, problem = use(changed)
    if loaded then
      assert(means_the_same(name, changed), ("%s: byte %d went unseen"):format(name, at))
    else
      assert(problem:find(name, 1, true), problem)
    end
    tried, harmless = tried + 1, harmless + (loaded and 1 or 0)
  end

  local function damage(recipe, name)
    local use, bytes = with_changes(recipe, name), LATEST[name]
    for at = 1, #bytes, support.soak_count(#bytes // 40 + 1, 1) do
      local before, after = bytes:sub(1, at - 1), bytes:sub(at + 1)
      for bit = at, at + support.soak_count(0, 7) do
        local value, place = bytes:byte(at), math.tointeger(2 ^ (bit % 8))
        local flipped = value + (value // place % 2 == 0 and place or -place)
        check(use, name, before .. string.char(flipped) .. after, at)
      end
      check(use, name, before .. after, at)
      check(use, name, before, at)
    end
  end

  for _, recipe in ipairs(recipes) do
    it("is found at any byte: " .. recipe.name, function()
      for _, name in ipairs(files_of(recipe)) do
        if name ~= "adapter/adapter_config.json" then -- PEFT's, and there to be edited
          damage(recipe, name)
        end
      end
    end)
  end

  teardown(function()
    support.soak_report(tried, "flipped bits, missing bytes and cut files")
    support.soak_report(harmless, "of them changed no value, and loaded")
  end)
end)
