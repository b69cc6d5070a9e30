-- A language model on disk: a GGUF file or a Hugging Face folder.
local check = require "moonlet.check"
local config = require "moonlet.lm.config"
local core = require "moonlet.core"
local json = require "moonlet.json"
local ml = require "moonlet"

local source = {}

---@class moonlet.Architecture a file in models/lm
---@field forward fun(net: moonlet.Network, ids: moonlet.Value): moonlet.Value gives the logits
---@field names table<string, string> Hugging Face's name of each layer, to GGUF's
---@field gguf_interleaves? boolean in a GGUF file, q and k pair neighbouring rows for rotation
---@field inference_only? boolean
---@field adopt? fun(name: string): string?, boolean renames a folder's tensor; is it in x out?
---@field normalise_heads? function

---@class moonlet.StoredTensor
---@field name string in its file
---@field file string
---@field shape integer[]
---@field dtype string
---@field offsets? integer[] of its start and end, after the header of a safetensors file
---@field transposed? boolean stored as inputs x outputs

---@class moonlet.Source
---@field path string
---@field kind "gguf"|"folder"
---@field architecture string Hugging Face's model_type
---@field definition moonlet.Architecture
---@field config table
---@field tensors table<string, moonlet.StoredTensor> by Hugging Face's name
---@field interleaved boolean

-- Each architecture's name in a GGUF file.
source.ARCHITECTURES =
  { gpt2 = "gpt2", llama = "llama", qwen2 = "qwen2", qwen3 = "qwen3", qwen3_moe = "qwen3moe" }

local LARGEST_HEADER = 32 * 2 ^ 20
local FLOATS = check.set_of { "f32", "f16", "bf16" }

---@param found moonlet.Source
---@param name any as the file has it
local function choose_architecture(found, name)
  local known = {}
  for architecture, in_gguf in pairs(source.ARCHITECTURES) do
    known[#known + 1] = found.kind == "gguf" and in_gguf or architecture
    if known[#known] == name then
      found.architecture, found.definition =
        architecture, require("moonlet.models.lm." .. architecture)
      return
    end
  end
  table.sort(known)
  check.fail(
    "%s: the architecture '%s' is not supported; these are: %s",
    found.path,
    name,
    table.concat(known, ", ")
  )
end

---@param names table<string, string>
---@param name string a tensor's: a layer's, then ".weight" or ".bias"
---@return string?
local function translate(names, name)
  local layer, suffix = name:match "^(.*)(%.%a+)$"
  local block = layer and layer:match "%.(%d+)%."
  local other = layer and names[layer:gsub("%.%d+%.", ".#.", 1)]
  return other and other:gsub("#", block or "") .. suffix
end

---@param definition moonlet.Architecture
---@param name string Hugging Face's
---@return string?
function source.gguf_name(definition, name)
  return translate(definition.names, name)
end

---@param definition moonlet.Architecture
---@return fun(name: string): string? from GGUF's name to Hugging Face's
function source.from_gguf_names(definition)
  local names = {}
  for ours, theirs in pairs(definition.names) do
    names[theirs] = ours
  end
  return function(name)
    return translate(names, name)
  end
end

local IS_AN_ADAPTER = "%s: it is an adapter; load its model, and give this to load_adapter"

---@param found moonlet.Source
local function read_gguf(found)
  local tensors, metadata = ml.read(found.path, { map = true }) -- load_weights will verify it
  if not metadata or not metadata["general.architecture"] then
    check.fail(
      "%s: it is not a GGUF model; for safetensors, give the folder with config.json",
      found.path
    )
  elseif metadata["general.type"] == "adapter" then
    check.fail(IS_AN_ADAPTER, found.path)
  elseif (metadata["split.count"] or 1) > 1 then
    check.fail(
      "%s: it is one part of a split model; join the parts with llama-gguf-split",
      found.path
    )
  end
  choose_architecture(found, metadata["general.architecture"])
  found.config = config.from_gguf(metadata, tensors, found.path)
  found.interleaved = found.definition.gguf_interleaves or false
  local ours = source.from_gguf_names(found.definition)
  for name, tensor in pairs(tensors) do
    if name ~= "rope_freqs.weight" then
      found.tensors[ours(name) or name] =
        { name = name, file = found.path, shape = tensor:shape(), dtype = tensor:dtype() }
    end
    tensor:close()
  end
end

---@param path string
---@return table header
---@return table metadata
function source.read_safetensors_header(path)
  local file <close>, problem = io.open(path, "rb")
  if not file then
    check.fail("%s", problem)
  end
  ---@cast file -nil
  local start = file:read(8) or ""
  local length = #start == 8 and string.unpack("<i8", start) or 0
  local header = length > 0 and length <= LARGEST_HEADER and json.decode(file:read(length) or "")
  if type(header) ~= "table" then
    ml.read(path) -- says what is wrong with it
    check.fail("%s: it is not a safetensors file", path)
  end
  local metadata = header.__metadata__
  header.__metadata__ = nil
  return header, type(metadata) == "table" and metadata or {}
end

---@param folder string
---@return table<string, true> paths
local function weight_files(folder)
  local index = core.within(folder, "model.safetensors.index.json")
  if json.exists(folder .. "/model.safetensors") then
    return { [core.within(folder, "model.safetensors")] = true }
  elseif not json.exists(index) then
    check.fail(
      "%s: it has no model.safetensors, whole or in shards; PyTorch's .bin files cannot be read",
      folder
    )
  end
  local paths = {}
  for _, name in pairs(json.read(index).weight_map or {}) do
    if type(name) ~= "string" or name:find "/" then
      check.fail("%s: '%s' is not a file in its folder", index, name)
    end
    paths[core.within(folder, name)] = true
  end
  return paths
end

---@param found moonlet.Source
local function read_folder(found)
  local path = core.within(found.path, "config.json")
  if not json.exists(path) and json.exists(found.path .. "/adapter_config.json") then
    check.fail(IS_AN_ADAPTER, found.path)
  end
  local values = json.read(path)
  choose_architecture(found, values.model_type)
  found.config = config.from_json(values, path)
  for file in pairs(weight_files(found.path)) do
    for stored, entry in pairs((source.read_safetensors_header(file))) do
      local name, transposed = stored, false
      if found.definition.adopt then
        name, transposed = found.definition.adopt(stored)
      end
      if name and not name:find "%.rotary_emb%.inv_freq$" and type(entry) == "table" then
        local dtype = tostring(entry.dtype):lower()
        if not FLOATS[dtype] then
          check.fail("%s: the tensor '%s' is %s, not f32, f16 or bf16", file, stored, dtype)
        end
        found.tensors[name] = {
          name = stored,
          file = file,
          shape = entry.shape,
          dtype = dtype,
          offsets = entry.data_offsets,
          transposed = transposed,
        }
      end
    end
  end
  if found.config.tie_word_embeddings then
    found.tensors["lm_head.weight"] = nil
  elseif found.config.tie_word_embeddings == false and not found.tensors["lm_head.weight"] then
    check.fail("%s: its embeddings are not tied, but it has no tensor 'lm_head.weight'", found.path)
  end
end

---Reads the sizes and the list of tensors, and no weight.
---@param path string
---@return moonlet.Source
function source.open(path)
  local is_folder = json.exists(path .. "/.")
  local found =
    { path = path, kind = is_folder and "folder" or "gguf", tensors = {}, interleaved = false }
  if is_folder then
    read_folder(found)
  else
    read_gguf(found)
  end
  return found
end

---Gives the model its weights. A tensor that it has no use for would mean another computation.
---@param found moonlet.Source
---@param model moonlet.Model
function source.load_into(found, model)
  local by_file, used = {}, {}
  for _, weight in ipairs(model:summary().tensors) do
    local stored = found.tensors[weight.name]
    if not stored then
      local in_gguf = found.kind == "gguf" and source.gguf_name(found.definition, weight.name)
      check.fail("%s: it has no tensor '%s'", found.path, in_gguf or weight.name)
    end
    by_file[stored.file] = by_file[stored.file] or {}
    by_file[stored.file][weight.name], used[stored] = stored.name, true
  end
  for _, stored in pairs(found.tensors) do
    if not used[stored] then
      check.fail(
        "%s: the tensor '%s' is no part of a %s model",
        stored.file,
        stored.name,
        found.architecture
      )
    end
  end
  for file, names in pairs(by_file) do
    model:load_weights(file, { names = names, keep_dtype = true, strict = false })
  end
end

return source
