-- The two forms of a LoRA adapter on disk: llama.cpp's GGUF file, and PEFT's folder.
local check = require "moonlet.check"
local core = require "moonlet.core"
local json = require "moonlet.json"
local ml = require "moonlet"
local source = require "moonlet.lm.source"

---@class moonlet.Correction to one linear layer: scale * B * A
---@field A moonlet.Value rank x inputs
---@field B moonlet.Value outputs x rank
---@field scale number

---@class moonlet.StoredAdapter
---@field layers table<string, moonlet.Correction> by Hugging Face's name
---@field alpha? number when it is written, the one that serves every layer
---@field base? string the fingerprint of the model that it was trained on

---@class moonlet.AdapterForm
---@field interleaves fun(found: moonlet.Source): boolean the order of the rows of q and k
---@field write fun(path: string, found: moonlet.Source, adapter: moonlet.StoredAdapter)
---@field read fun(path: string, found: moonlet.Source): moonlet.StoredAdapter

---Pairs the tensors up by layer.
---@param path string
---@param tensors table<string, moonlet.Value>
---@param split fun(name: string): string?, string? gives the layer, and A or B
---@param scale_of fun(layer: string, rank: integer): number
---@return table<string, moonlet.Correction>
local function gather(path, tensors, split, scale_of)
  local layers = {}
  for name, tensor in pairs(tensors) do
    local layer, part = split(name)
    if not layer or not part or tensor:rank() ~= 2 then
      check.fail(
        "%s: the tensor '%s' is not a LoRA matrix of a linear layer of this model",
        path,
        name
      )
    end
    ---@cast layer string
    ---@cast part string
    layers[layer] = layers[layer] or {}
    layers[layer][part] = tensor:to "f32"
  end
  for layer, correction in pairs(layers) do
    if not (correction.A and correction.B) then
      check.fail("%s: '%s' has only one of its two matrices", path, layer)
    end
    correction.scale = scale_of(layer, #correction.A)
  end
  if not next(layers) then
    check.fail("%s: it holds no tensors", path)
  end
  return layers
end

local VERSION = 1
local VERSION_KEY, BASE_KEY = "moonlet.version", "moonlet.base_fingerprint"

---Another program's adapter has none.
---@param path string
local function check_version(path)
  local _, metadata = ml.read(path, { map = true })
  local version = metadata and metadata[VERSION_KEY]
  if math.type(version) and version > VERSION then
    check.fail(
      "%s: it has format version %s, from a newer Moonlet; this one reads up to version %d",
      path,
      version,
      VERSION
    )
  end
end

---What cannot be read may be a model with another type of tensor, so it stays too.
---@param path string
local function check_replaceable(path)
  local file <close> = io.open(path, "rb")
  if not file or not file:read(0) then
    return
  end
  local readable, problem, metadata = pcall(ml.read, path, { map = true })
  if not readable then
    check.fail("%s; only an adapter will be replaced", problem)
  elseif not metadata or metadata["general.type"] ~= "adapter" then
    check.fail("%s: this file is not an adapter, so it will not be replaced", path)
  end
end

local gguf = {}

---@param found moonlet.Source
---@return boolean
function gguf.interleaves(found)
  return found.definition.gguf_interleaves or false
end

---@param path string
---@param found moonlet.Source
---@param adapter moonlet.StoredAdapter
function gguf.write(path, found, adapter)
  local tensors = {}
  check_replaceable(path)
  for layer, correction in pairs(adapter.layers) do
    local name = source.gguf_name(found.definition, layer .. ".weight")
    tensors[name .. ".lora_a"], tensors[name .. ".lora_b"] = correction.A, correction.B
  end
  local metadata = {
    ["general.architecture"] = source.ARCHITECTURES[found.architecture],
    ["general.type"] = "adapter",
    ["adapter.type"] = "lora",
    ["adapter.lora.alpha"] = adapter.alpha + 0.0,
    [BASE_KEY] = adapter.base,
    [VERSION_KEY] = VERSION,
  }
  ml.write(path, tensors, metadata)
end

---@param path string
---@param found moonlet.Source
---@return moonlet.StoredAdapter
function gguf.read(path, found)
  check_version(path)
  local tensors, metadata = ml.read(path)
  local architecture, ours =
    source.ARCHITECTURES[found.architecture], source.from_gguf_names(found.definition)
  if not metadata or metadata["adapter.type"] ~= "lora" then
    check.fail(
      "%s: it is not a LoRA adapter; give a GGUF adapter, or the folder with adapter_config.json",
      path
    )
  elseif metadata["general.architecture"] ~= architecture then
    check.fail(
      "%s: it is for a %s model, but this is a %s model",
      path,
      metadata["general.architecture"],
      architecture
    )
  elseif metadata["adapter.alora.invocation_tokens"] then
    check.fail("%s: activated LoRA is not supported", path)
  end
  local alpha = tonumber(metadata["adapter.lora.alpha"]) or 0
  local function split(name)
    local weight, part = name:match "^(.*%.weight)%.lora_([ab])$"
    return (weight and ours(weight) or ""):match "(.*)%.weight", part and part:upper()
  end
  local function scale_of(_, rank)
    return alpha == 0 and 1 or alpha / rank
  end
  return { layers = gather(path, tensors, split, scale_of), base = metadata[BASE_KEY] }
end

local CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
-- Two files cannot be replaced at once. While this one exists, the config may be of another save
-- than the weights, and the copy in their note counts instead.
local UNFINISHED = ".moonlet-unfinished"
local PREFIX = "base_model.model."
-- Each would need another computation, or a base that was changed as training began.
local UNSUPPORTED =
  { "use_dora", "use_qalora", "alora_invocation_tokens", "layer_replication", "arrow_config" }
local KEEPS_THE_BASE = check.set_of { true, false, "gaussian", "eva", "orthogonal" }

local peft = {}

---@return boolean
function peft.interleaves()
  return false
end

---@param path string
---@param found moonlet.Source
---@param adapter moonlet.StoredAdapter
function peft.write(path, found, adapter)
  local tensors, targets, ranks = {}, {}, {}
  for layer, correction in pairs(adapter.layers) do
    tensors[PREFIX .. layer .. ".lora_A.weight"], tensors[PREFIX .. layer .. ".lora_B.weight"] =
      correction.A, correction.B
    targets[#targets + 1] = layer
  end
  core.in_c_locale(table.sort)(targets)
  local rank = #adapter.layers[targets[1]].A
  for layer, correction in pairs(adapter.layers) do
    ranks[layer] = #correction.A ~= rank and #correction.A or nil
  end
  local config = {
    peft_type = "LORA",
    task_type = "CAUSAL_LM",
    base_model_name_or_path = found.kind == "folder" and found.path or nil,
    r = rank,
    lora_alpha = math.tointeger(adapter.alpha) or adapter.alpha,
    rank_pattern = next(ranks) and ranks or nil,
    target_modules = targets,
    fan_in_fan_out = found.architecture == "gpt2",
    inference_mode = true,
  }
  core.make_folder(path)
  local marker, weights, config_path =
    core.within(path, UNFINISHED), core.within(path, WEIGHTS), core.within(path, CONFIG)
  core.write_file(marker, "")
  core.write_noted(weights, tensors, json.encode { base = adapter.base, config = config })
  core.write_file(config_path, json.encode(config))
  os.remove(marker)
end

---@param path string
---@param settings table
local function check_peft_config(path, settings)
  if settings.peft_type ~= "LORA" then
    check.fail("%s: only LORA adapters are supported, not %s", path, settings.peft_type)
  elseif not KEEPS_THE_BASE[settings.init_lora_weights or false] then
    check.fail(
      "%s: init_lora_weights = %s changes the base; have PEFT convert it to plain LoRA",
      path,
      settings.init_lora_weights
    )
  end
  for _, key in ipairs(UNSUPPORTED) do
    if settings[key] then
      check.fail("%s: %s is not supported", path, key)
    end
  end
end

---PEFT takes a regular expression for the end of a name; only plain ones are understood here.
---@param path string
---@param settings table
---@param layer string
---@return number
local function alpha_of(path, settings, layer)
  local alpha, longest = settings.lora_alpha or 8, 0
  for pattern, own in pairs(settings.alpha_pattern or {}) do
    local ending = "." .. tostring(pattern):gsub("^%^", ""):gsub("\\%.", ".")
    if ending:find "[^%w_.]" then
      check.fail("%s: alpha_pattern takes only names, not '%s'", path, pattern)
    elseif ("." .. layer):sub(-#ending) == ending and #ending > longest then
      alpha, longest = own, #ending
    end
  end
  return check.option(path, "lora_alpha", { "number" }, alpha)
end

---@param path string of the weights
---@return table note empty unless Moonlet wrote them
local function read_note(path)
  local _, metadata = source.read_safetensors_header(path)
  local note = json.decode(tostring(metadata["moonlet.note"]))
  return type(note) == "table" and note or {}
end

---@param path string
---@return moonlet.StoredAdapter
function peft.read(path)
  local weights, config = core.within(path, WEIGHTS), core.within(path, CONFIG)
  local tensors, note = ml.read(weights), read_note(weights)
  local is_unfinished = type(note.config) == "table" and json.exists(core.within(path, UNFINISHED))
  local settings = is_unfinished and note.config or json.read(config)
  check_peft_config(config, settings)
  local function split(name)
    return name:match "^base_model%.model%.(.*)%.lora_([AB])%.weight$"
  end
  local function scale_of(layer, rank)
    return alpha_of(config, settings, layer) / (settings.use_rslora and math.sqrt(rank) or rank)
  end
  return { layers = gather(weights, tensors, split, scale_of), base = note.base }
end

---@type table<string, moonlet.AdapterForm>
return { gguf = gguf, peft = peft }
