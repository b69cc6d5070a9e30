-- Saving, loading and merging a language model's LoRA adapter.
local check = require "moonlet.check"
local convert = require "moonlet.lm.convert"
local core = require "moonlet.core"
local forms = require "moonlet.lm.adapter_files"
local json = require "moonlet.json"
local ml = require "moonlet"
local text = require "moonlet.text"
local train = require "moonlet.lm.train"

local M = {}

local LOAD = { any_base = { "boolean", default = false } }

local MERGE = {
  type = { "string", choices = convert.TYPES },
  data = { "data set|string" },
  quiet = { "boolean", default = false },
}

---Of the depth and the last norm's gains, which quantizing and merging leave as they are.
---@param lm moonlet.LanguageModel
---@return string
local function fingerprint(lm)
  local prime, last = 281474976710597, 0
  for position, weight in ipairs(core.list_weights(lm:model(), "adapter")) do
    last = #weight.shape == 1 and weight.name:find "%.weight$" and position or last
  end
  local bytes, hash =
    core.get_weight(lm:model(), last):tobytes(), lm.source.config.num_hidden_layers
  for position = 1, #bytes do
    hash = (hash * 257 + bytes:byte(position)) % prime
  end
  return ("%012x"):format(hash)
end

---@param lm moonlet.LanguageModel
---@param what string
---@return table<string, moonlet.Correction>
local function corrections_of(lm, what)
  lm:make_room()
  local weights, layers = train.adapter_weights(lm:model()), {}
  for name, adapter in pairs(lm.parts.adapters) do
    layers[name] = {
      A = weights[name .. ".lora_A.weight"],
      B = weights[name .. ".lora_B.weight"],
      scale = adapter.scale,
    }
  end
  if not next(layers) then
    check.fail("%s: the model has no adapter; call lora or load_adapter first", what)
  end
  return layers
end

---A file has one alpha, so a layer that needs another gets the difference in its B.
---@param layers table<string, moonlet.Correction>
---@return number alpha
local function share_alpha(layers)
  local alpha = 0
  for _, correction in pairs(layers) do
    alpha = math.max(alpha, correction.scale * #correction.A)
  end
  alpha = alpha > 0 and alpha or 1
  for _, correction in pairs(layers) do
    correction.B = correction.B * (correction.scale * #correction.A / alpha)
  end
  return alpha
end

---@param lm moonlet.LanguageModel
---@param path string a .gguf file for llama.cpp's form, else a folder for PEFT's
---@return moonlet.LanguageModel
function M.save_adapter(lm, path)
  convert.check_target(path, lm.source, "save_adapter")
  if path:find "%.safetensors$" then
    check.fail("save_adapter: give a name that ends in .gguf, or a folder, not %s", path)
  end
  local form, found = path:lower():find "%.gguf$" and forms.gguf or forms.peft, lm.source
  local layers = corrections_of(lm, "save_adapter")
  for name, correction in pairs(layers) do
    correction.B =
      convert.reorder(found, name, correction.B, found.interleaved, form.interleaves(found))
  end
  form.write(path, found, { layers = layers, alpha = share_alpha(layers), base = fingerprint(lm) })
  return lm
end

---@param lm moonlet.LanguageModel
---@param path string
---@param name string
---@param correction moonlet.Correction
local function check_fit(lm, path, name, correction)
  local sizes, A, B = lm.parts.linears[name], correction.A, correction.B
  if not sizes then
    check.fail("%s: it adapts '%s', which is no linear layer of this model's blocks", path, name)
  elseif #B ~= sizes[1] or A:size(2) ~= sizes[2] or B:size(2) ~= #A or #A == 0 then
    check.fail(
      "%s: it is for another model: '%s' is %s here, but its matrices are %s and %s",
      path,
      name,
      text.shape(sizes),
      text.shape(B:shape()),
      text.shape(A:shape())
    )
  end
end

---Replaces any adapter, once the new one is known to fit. Compile again to train it.
---@param lm moonlet.LanguageModel
---@param path string
---@param given? { any_base?: boolean }
---@return moonlet.LanguageModel
function M.load_adapter(lm, path, given)
  check.type(path, "string", "load_adapter")
  local options, found = check.options("load_adapter", LOAD, given), lm.source
  local form = json.exists(path .. "/.") and forms.peft or forms.gguf
  local stored, adapters, weights = form.read(path, found), {}, {}
  for name, correction in pairs(stored.layers) do
    check_fit(lm, path, name, correction)
    adapters[name] = { rank = #correction.A, scale = correction.scale }
    weights[name .. ".lora_A.weight"] = correction.A
    weights[name .. ".lora_B.weight"] =
      convert.reorder(found, name, correction.B, form.interleaves(found), found.interleaved)
  end
  if stored.base and stored.base ~= fingerprint(lm) and not options.any_base then
    check.fail(
      "%s: it was trained on another model than %s; load_adapter with any_base = true allows that",
      path,
      found.path
    )
  end
  lm:attach(adapters)
  lm:model():set_weights(weights)
  lm.parts.loaded_adapter = 0
  for _, weight in pairs(weights) do
    lm.parts.loaded_adapter = lm.parts.loaded_adapter + core.checksum(weight:tobytes())
  end
  return lm
end

---Writes the model with its adapter added in. Without a type, the adapted layers become f16 (f32 if
---they were), since a few bits would round the change away, and the others stay as they are.
---@param lm moonlet.LanguageModel
---@param path string
---@param given? { type?: string, data?: any, quiet?: boolean }
---@return { before?: number, after?: number } losses
function M.merge(lm, path, given)
  local options, additions = check.options("merge", MERGE, given), {}
  convert.check_target(path, lm.source, "merge")
  for name, correction in pairs(corrections_of(lm, "merge")) do
    additions[name .. ".weight"] = function()
      return correction.B:matmul(correction.A * correction.scale)
    end
  end
  local data = type(options.data) == "string" and lm:dataset(options.data)
    or options.data
    or lm.last_data
  local losses = { before = data and lm:evaluate(data).loss }
  local room = lm:make_room()
  convert.write(lm, path, options.type, additions)
  losses.after = data and ml.lm.load(path, room):evaluate(data).loss
  if not options.quiet then
    io.write(
      path,
      data
          and (": loss %s before the merge, %s after\n"):format(
            text.metric(losses.before),
            text.metric(losses.after)
          )
        or ": merged; give the option 'data' to see the loss before and after\n"
    )
  end
  return losses
end

return M
