-- What loading may read, and what saving may replace.
local json = require "moonlet.json"
local lfs = require "lfs"
local ml = require "moonlet"
local support = require "support"
local tiny = require "support.language_models"

local fails = support.fails
local OUTSIDE = "leads out of its folder"

local BASE = tiny.folder "llama"

local function adapted(alpha)
  local lm = ml.lm.load(BASE):lora { rank = 1, alpha = alpha, targets = { "v_proj" } }
  lm:model():set_weights { ["model.layers.0.self_attn.v_proj.lora_B.weight"] = ml.ones { 16, 1 } }
  return lm
end

local function saved_by(save)
  local folder = support.folder()
  save(folder)
  return support.read_tree(folder)
end

local function link(target, path)
  os.remove(path)
  assert(lfs.link(target, path, true))
end

local function sharded(shard)
  local tree = support.read_tree(BASE)
  tree["part.safetensors"], tree["model.safetensors"] = tree["model.safetensors"], nil
  tree["model.safetensors.index.json"] = json.encode { weight_map = { any = shard } }
  return tree
end

local function load_language_model(folder)
  return ml.lm.load(folder):encode "hello"
end

local model = ml.model { input = { 2 }, ml.nn.linear { units = 2 } }
local KINDS = {
  ["a saved model"] = { ml.load, saved_by(function(folder)
    model:save(folder)
  end) },
  ["a language model"] = { load_language_model, support.read_tree(BASE) },
  ["a language model in shards"] = { load_language_model, sharded "part.safetensors" },
  ["an adapter"] = {
    function(folder)
      return ml.lm.load(BASE):load_adapter(folder)
    end,
    saved_by(function(folder)
      adapted(2):save_adapter(folder)
    end),
  },
}

for title, kind in pairs(KINDS) do
  local load, tree = table.unpack(kind)

  describe("the folder of " .. title, function()
    it("may have links within it, but none that lead out", function()
      for name, contents in pairs(tree) do
        local root =
          support.write_tree(support.folder(), { m = true, m2 = true, ["m2/file"] = contents })
        local folder = support.write_tree(root .. "/m", tree)
        assert(os.rename(folder .. "/" .. name, folder .. "/moved"))
        link("moved", folder .. "/" .. name)
        link("m", root .. "/alias")
        load(root .. "/alias")
        for _, target in ipairs { "../m2/file", root .. "/m2/file" } do
          link(target, folder .. "/moved")
          fails(name .. ": it " .. OUTSIDE, load, folder)
        end
      end
    end)

    it("may be a snapshot in a Hugging Face cache", function()
      local repository = "models--some--model"
      local snapshot = repository .. "/snapshots/0a1b"
      local files = {
        blobs = true,
        [repository] = true,
        [repository .. "/blobs"] = true,
        [repository .. "/snapshots"] = true,
        [snapshot] = true,
      }
      for name, contents in pairs(tree) do
        files[repository .. "/blobs/" .. name], files["blobs/" .. name], files[name] =
          contents, contents, contents
      end
      local cache = support.write_tree(support.folder(), files) .. "/"
      for name in pairs(tree) do
        link("../../blobs/" .. name, cache .. snapshot .. "/" .. name)
      end
      load(cache .. snapshot)
      local name = next(tree)
      link("../../blobs/" .. name, cache .. repository .. "/blobs/" .. name) -- the shared store
      load(cache .. snapshot)
      link("../../" .. name, cache .. repository .. "/blobs/" .. name)
      fails(OUTSIDE, load, cache .. snapshot)
    end)
  end)
end

describe("loading", function()
  it("follows no name in an index out of the folder", function()
    for _, shard in ipairs { "../model.safetensors", BASE .. "/model.safetensors" } do
      fails(
        "is not a file in its folder",
        ml.lm.load,
        support.write_tree(support.folder(), sharded(shard))
      )
    end
    fails(OUTSIDE, ml.lm.load, support.write_tree(support.folder(), sharded ".."))
  end)

  it("does not wait on a pipe", function()
    local folder = support.folder()
    support.shell("mkfifo " .. folder .. "/config.json")
    fails("not a regular file", ml.lm.load, folder)
  end)

  it("runs no code that the folder holds or names", function()
    local tree, code = support.read_tree(BASE), "io.write 'ran' os.exit(3)"
    for _, folder in ipairs { "moonlet", "moonlet/models", "moonlet/models/lm" } do
      tree[folder], tree[folder .. "/llama.lua"], tree[folder .. "/own.lua"] = true, code, code
    end
    local line =
      "program=$(realpath %s/moonlet); cd %s && $program -e \"require('moonlet').lm.load '.'\""
    local function load_there()
      return support.shell(line:format(support.build, support.write_tree(support.folder(), tree)))
    end
    assert.same({ "", 0 }, { load_there() })
    tree["config.json"] = tree["config.json"]:gsub('"llama"', '"own"')
    assert.matches("the architecture 'own' is not supported", (load_there()))
  end)
end)

describe("saving", function()
  it("goes through no link that a folder holds to a file outside it", function()
    local folder, mine = support.folder(), support.write_file(support.folder() .. "/mine", "mine")
    link(mine, folder .. "/model.json")
    link(mine, folder .. "/adapter_config.json")
    fails("symbolic link", model.save, model, folder)
    fails(OUTSIDE, adapted(2).save_adapter, adapted(2), folder)
    assert.same(
      { ["model.json"] = "mine", ["adapter_config.json"] = "mine" },
      support.read_tree(folder)
    )
  end)

  it("replaces no GGUF file that it cannot read with an adapter", function()
    local path, lm = tiny.gguf(BASE, "f16"), adapted(2)
    local unreadable = support.read_file(path):gsub("^GGUF\3", "GGUF\9")
    fails(
      "only an adapter will be replaced",
      lm.save_adapter,
      lm,
      support.write_file(path, unreadable)
    )
    assert.equal(unreadable, support.read_file(path))
  end)

  it("leaves an adapter's config open to editing", function()
    local folder = support.folder()
    adapted(2):save_adapter(folder)
    local config = folder .. "/adapter_config.json"
    support.write_file(config, (support.read_file(config):gsub('"lora_alpha":2', '"lora_alpha":0')))
    support.close(
      ml.lm.load(BASE):load_adapter(folder):logits { 1, 2 },
      ml.lm.load(BASE):logits { 1, 2 }
    )
  end)
end)
