-- Writes a language model as a GGUF file, one tensor at a time.
local check = require "moonlet.check"
local config = require "moonlet.lm.config"
local core = require "moonlet.core"
local ml = require "moonlet"
local rotary = require "moonlet.lm.rotary"
local source = require "moonlet.lm.source"

local convert = {}

local ROWS_AT_ONCE = 1024

convert.TYPES = { "q4_0", "q8_0", "q4_k", "q6_k", "f16", "bf16", "f32" }

-- llama.cpp's number for a file that is mostly of each type.
local FILE_TYPES = { f32 = 0, f16 = 1, q4_0 = 2, q8_0 = 7, q4_k = 14, q6_k = 18, bf16 = 32 }
local BLOCK = { q4_0 = 32, q5_0 = 32, q8_0 = 32, q4_k = 256, q6_k = 256 }
-- As in llama.cpp, for rows that the block does not divide.
local NEXT_CHOICE = { q4_k = "q5_0", q6_k = "q8_0" }
local QUANTIZATION_VERSION, MOST_RESIDENT = 2, 8 * 2 ^ 20

---Moves the rows of q and k between Hugging Face's order, in which a head's halves are paired for
---rotation, and llama.cpp's, in which neighbours are. Other layers' rows stay.
---@param found moonlet.Source
---@param name string of the tensor or its layer, as Hugging Face has it
---@param rows moonlet.Value
---@param from boolean whether they are interleaved now
---@param to boolean
---@return moonlet.Value
function convert.reorder(found, name, rows, from, to)
  if from == to or not (name .. "."):find "%.[qk]_proj%." then
    return rows
  end
  local head = found.config.head_dim
  local parts = { #rows // head, from and head // 2 or 2, from and 2 or head // 2, -1 }
  return rows:to("f32"):reshape(parts):transpose(2, 3):reshape(rows:shape())
end

---@class moonlet.Conversion
---@field found moonlet.Source
---@field type? string without one, tensors keep theirs
---@field mapped? table<string, moonlet.Value> the tensors of a GGUF source
---@field bytes_read integer from that mapping
---@field corrections table<string, fun(): moonlet.Value> to add, by Hugging Face's name
local Conversion = {}
Conversion.__index = Conversion

---@param stored moonlet.StoredTensor
---@return moonlet.Value
function Conversion:read(stored)
  if self.mapped then
    -- Pages that have been read stay resident until the file is mapped anew.
    if self.bytes_read > MOST_RESIDENT then
      self.mapped, self.bytes_read = ml.read(stored.file, { map = true }), 0
      collectgarbage()
    end
    self.bytes_read = self.bytes_read + self.mapped[stored.name]:nbytes()
    return self.mapped[stored.name]
  end
  local file <close> = assert(io.open(stored.file, "rb"))
  file:seek("set", 8 + string.unpack("<i8", file:read(8)) + stored.offsets[1])
  return ml.frombytes(file:read(stored.offsets[2] - stored.offsets[1]), stored.dtype, stored.shape)
end

---@param name string
---@return moonlet.Value as the file is to hold it, but for its dtype
function Conversion:make(name)
  local found, stored = self.found, self.found.tensors[name]
  collectgarbage()
  local values = self:read(stored)
  if stored.transposed then
    values = values:to("f32"):transpose(1, 2)
  end
  if self.corrections[name] then
    values = values:to "f32" + self.corrections[name]()
  end
  return convert.reorder(
    found,
    name,
    values,
    found.interleaved,
    found.definition.gguf_interleaves or false
  )
end

---@param name string
---@param in_gguf string
---@param shape integer[]
---@return string
function Conversion:dtype_of(name, in_gguf, shape)
  local dtype, own, width = self.type, self.found.tensors[name].dtype, shape[#shape]
  if #shape == 1 or in_gguf:find "^position_embd" or in_gguf:find "ffn_gate_inp" then
    return "f32"
  elseif not dtype then
    return self.corrections[name] and own ~= "f32" and "f16" or own
  end
  local head = self.found.tensors["lm_head.weight"] and "output.weight" or "token_embd.weight"
  if in_gguf == head and BLOCK[dtype] and dtype ~= "q8_0" then
    dtype = "q6_k"
  end
  while BLOCK[dtype] and width % BLOCK[dtype] ~= 0 do
    dtype = NEXT_CHOICE[dtype] or "f16"
  end
  return dtype
end

---A folder has a tensor for each expert, and a GGUF file one for them all.
---@param name string of the first expert's
---@return moonlet.Value
function Conversion:stack_experts(name)
  local experts = {}
  for position = 1, self.found.config.num_experts do
    local own = name:gsub("%.experts%.0%.", (".experts.%d."):format(position - 1))
    local values = self:make(own)
    if position == 1 then
      experts = ml.zeros { self.found.config.num_experts, table.unpack(values:shape()) }
    end
    experts[position] = values
  end
  return experts
end

---The block formats refuse such values themselves. A few rows at a time, to save memory.
---@param stored moonlet.StoredTensor
---@param values moonlet.Value
---@param dtype string that they are to have
---@return moonlet.Value
local function finite(stored, values, dtype)
  if not dtype:find "^b?f%d" then
    return values
  end
  values = values:to(dtype)
  for first = 1, #values, ROWS_AT_ONCE do
    local rows = values:slice(1, first, math.min(#values, first + ROWS_AT_ONCE - 1))
    local sizes <close> = rows:abs()
    local largest = sizes:max():item()
    if largest - largest ~= 0 then
      check.fail(
        "%s: the tensor '%s' has a NaN or an infinity as %s",
        stored.file,
        stored.name,
        dtype
      )
    end
  end
  return values
end

---@return table<string, table> tensors by GGUF's name, for ml.write
function Conversion:list_tensors()
  local tensors = {}
  for name, stored in pairs(self.found.tensors) do
    local expert = name:match "%.experts%.(%d+)%."
    local in_gguf =
      source.gguf_name(self.found.definition, (name:gsub("%.experts%.%d+%.", ".experts.")))
    local shape = stored.transposed and { stored.shape[2], stored.shape[1] } or stored.shape
    if not in_gguf then
      check.fail("%s: GGUF has no name for the tensor '%s'", stored.file, stored.name)
    elseif not expert or expert == "0" then
      shape = expert and { self.found.config.num_experts, table.unpack(shape) } or shape
      local dtype = self:dtype_of(name, in_gguf, shape)
      tensors[in_gguf] = {
        dtype = dtype,
        shape = shape,
        make = function()
          return finite(stored, expert and self:stack_experts(name) or self:make(name), dtype)
        end,
      }
    end
  end
  return tensors
end

local YARN_DEFAULTS =
  { beta_fast = 32, beta_slow = 1, truncate = true, attention_factor = false, mscale = false }

---GGUF has keys for two kinds of scaling, and a tensor of divisors for any other.
---@param found moonlet.Source
---@param keys table to add to
---@return moonlet.Value? divisors
local function describe_scaling(found, keys)
  local values, scaling = found.config, found.config.rope_scaling
  if not scaling then
    return nil
  elseif scaling.rope_type ~= "linear" and scaling.rope_type ~= "yarn" then
    local plain = rotary.frequencies { head_dim = values.head_dim, rope_theta = values.rope_theta }
    return ml.tensor(plain) / ml.tensor((rotary.frequencies(values)))
  end
  for key, usual in pairs(YARN_DEFAULTS) do
    if scaling[key] ~= nil and scaling[key] ~= usual then
      check.fail("%s: the rotary scaling's %s cannot be written to a GGUF file", found.path, key)
    end
  end
  keys["rope.scaling.type"], keys["rope.scaling.factor"] = scaling.rope_type, scaling.factor + 0.0
  keys["rope.scaling.original_context_length"] = scaling.original_max_position_embeddings
end

---@param lm moonlet.LanguageModel that came from a folder
---@return table metadata
---@return moonlet.Value? divisors of the rotary frequencies
local function describe(lm)
  local found, values, keys = lm.source, lm.source.config, {}
  for key, place in pairs(config.GGUF_KEYS) do
    local is_float = key:find "_eps" or key == "rope_theta"
    keys[place] = values[key] and is_float and values[key] + 0.0 or values[key]
  end
  if values.num_experts and values.num_experts > 0 and not values.norm_topk_prob then
    check.fail("%s: a GGUF file cannot say norm_topk_prob = false", found.path)
  end
  keys.vocab_size, keys["attention.value_length"], keys["rope.dimension_count"] =
    values.vocab_size, values.head_dim, values.head_dim
  local divisors, architecture =
    describe_scaling(found, keys), source.ARCHITECTURES[found.architecture]
  if lm.tokenizer_problem then
    lm:need_tokenizer "quantize"
  end
  local metadata = lm.tokenizer and lm.tokenizer:gguf_metadata(values.vocab_size)
    or { ["tokenizer.ggml.model"] = "none" }
  for place, value in pairs(keys) do
    metadata[architecture .. "." .. place] = value
  end
  metadata["general.architecture"], metadata["general.type"] = architecture, "model"
  return metadata, divisors
end

---@param path string
---@param found moonlet.Source
---@param what string
function convert.check_target(path, found, what)
  check.type(path, "string", what)
  if core.same_file(path, found.path) then
    check.fail("%s: %s is the model itself, which will not be replaced", what, path)
  end
end

---@param lm moonlet.LanguageModel whose file gives the weights
---@param path string
---@param dtype? string one of convert.TYPES
---@param corrections? table<string, fun(): moonlet.Value>
---@return table<string, integer> counts of tensors, by dtype
function convert.write(lm, path, dtype, corrections)
  local found, counts = lm.source, {}
  if not path:lower():find "%.gguf$" then
    check.fail("%s: the name of a GGUF file must end in .gguf", path)
  end
  local conversion = setmetatable(
    { found = found, type = dtype, bytes_read = 0, corrections = corrections or {} },
    Conversion
  )
  local metadata, divisors
  if found.kind == "gguf" then
    conversion.mapped, metadata = ml.read(found.path, { map = true })
    divisors = conversion.mapped["rope_freqs.weight"]
  else
    metadata, divisors = describe(lm)
  end
  local tensors = conversion:list_tensors()
  for _, tensor in pairs(tensors) do
    counts[tensor.dtype] = (counts[tensor.dtype] or 0) + 1
  end
  tensors["rope_freqs.weight"] = divisors
  metadata["general.file_type"] = FILE_TYPES[dtype or "f16"]
  metadata["general.quantization_version"] = QUANTIZATION_VERSION
  ml.write(path, tensors, metadata)
  return counts
end

return convert
