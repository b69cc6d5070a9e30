-- ml.lm: language models.
local check = require "moonlet.check"
local core = require "moonlet.core"
local ml = require "moonlet"
local network = require "moonlet.lm.network"
local source = require "moonlet.lm.source"

local M = {}

local LOAD = {
  memory = { "string|number" },
  swap = { "string" },
}

local LORA = {
  rank = { "integer", default = 8, min = 1, max = 4096 },
  alpha = { "number", min = -1e6, max = 1e6 },
  targets = { "string|table", default = "all" },
}

---@class moonlet.LanguageModel
---@field source moonlet.Source
---@field tokenizer? any
---@field tokenizer_problem? string
---@field parts moonlet.Parts
---@field limits { memory?: string|number, swap?: string }
---@field graph? moonlet.Model from ids to logits: the one that is trained
---@field context? integer the longest sample, once it is compiled
---@field decoder? moonlet.Decoder
---@field last_data? any what fit last validated or trained on
---@field [string] any
local LanguageModel = {}

for module, names in pairs {
  generate = { "generate", "logits", "perplexity" },
  train = { "dataset", "describe", "fit", "evaluate" },
  adapters = { "save_adapter", "load_adapter", "merge" },
} do
  for _, name in ipairs(names) do
    LanguageModel[name] = core.delegate(require, "moonlet.lm." .. module, name)
  end
end

local OPTIONAL_FIELDS =
  check.set_of { "tokenizer", "tokenizer_problem", "graph", "context", "decoder", "last_data" }

local metatable = { __name = "language model" }

function metatable.__index(_, key)
  if LanguageModel[key] == nil and type(key) == "string" and not OPTIONAL_FIELDS[key] then
    core.unknown("a language model has no", key, LanguageModel)
  end
  return LanguageModel[key]
end

---@param lm moonlet.LanguageModel
---@return string
function metatable.__tostring(lm)
  local config = lm.source.config
  return ("%s language model: %d blocks of width %d, %d tokens%s"):format(
    lm.source.architecture,
    config.num_hidden_layers,
    config.hidden_size,
    config.vocab_size,
    next(lm.parts.adapters) and ", with an adapter" or ""
  )
end

---@return moonlet.Model
function LanguageModel:model()
  if not self.graph then
    local ids = ml.input({ -1 }, "i32")
    self.graph = ml.model { inputs = ids, outputs = network.logits(self.parts, ids) }
  end
  return self.graph
end

---Forgets the cached keys and values, which other weights would make wrong.
function LanguageModel:changed()
  local _ <close> = self.decoder and self.decoder.model
  self.decoder = nil
end

---While it can be trained, the weights may change at any moment, and a step needs the whole budget.
---@param decoder moonlet.Decoder
function LanguageModel:keep_decoder(decoder)
  self:changed()
  self.decoder = decoder
  if self.context then
    self:changed()
  end
end

---Under a budget, frees what the other graphs hold.
---@return table settings for compiling a graph that infers
function LanguageModel:make_room()
  if not self.limits.memory then
    return {}
  end
  self:changed()
  local kept = self.context and core.rest(self.graph):plan().optimizer or 0
  return { memory = math.max(1, core.bytes(self.limits.memory) - kept), swap = self.limits.swap }
end

---@param what string
---@return any
function LanguageModel:need_tokenizer(what)
  if self.tokenizer_problem then
    check.fail("%s: %s", what, self.tokenizer_problem)
  end
  return self.tokenizer
    or check.fail("%s: %s has no tokenizer, so it works only on ids", what, self.source.path)
end

---@param text string
---@param options? table
---@return integer[]
function LanguageModel:encode(text, options)
  return self:need_tokenizer("encode"):encode(text, options)
end

---@param ids integer[]
---@param options? table
---@return string
function LanguageModel:decode(ids, options)
  return self:need_tokenizer("decode"):decode(ids, options)
end

---Replaces any adapter by a new one, whose correction starts at zero.
---@param adapters table<string, moonlet.Adapter> by the name of a linear layer
function LanguageModel:attach(adapters)
  if self.source.definition.inference_only then
    check.fail("a %s model is for inference, and takes no adapter", self.source.architecture)
  end
  self:changed()
  local old_adapters, graph, context = self.parts.adapters, self.graph, self.context
  self.parts.adapters, self.graph, self.context = adapters, nil, nil
  local built, problem = pcall(self.model, self)
  if not built then
    self.parts.adapters, self.graph, self.context = old_adapters, graph, context
    error(problem, 0)
  end
  self.parts.loaded_adapter = nil
end

---@param linears table<string, any>
---@param targets string|string[] "all", or the ends of names
---@return string[] names
local function match_targets(linears, targets)
  local chosen, kinds = {}, {}
  for _, target in ipairs(type(targets) == "table" and targets or { targets }) do
    local before, ending = #chosen, "." .. tostring(target)
    for name in pairs(linears) do
      kinds[name:match "[^.]*$"] = true
      if target == "all" or ("." .. name):sub(-#ending) == ending then
        table.insert(chosen, name)
      end
    end
    if #chosen == before then
      local valid = {}
      for kind in pairs(kinds) do
        table.insert(valid, kind)
      end
      table.sort(valid)
      check.fail(
        "lora: the target '%s' matches no layer; there are %s, or \"all\"",
        target,
        table.concat(valid, ", ")
      )
    end
  end
  if #chosen == 0 then
    check.fail "lora: 'targets' is empty"
  end
  return chosen
end

---@param given? { rank?: integer, alpha?: number, targets?: string|string[] }
---@return moonlet.LanguageModel
function LanguageModel:lora(given)
  local options, adapters = check.options("lora", LORA, given), {}
  if next(self.parts.adapters) then
    check.fail "lora: the model has an adapter already; compile to go on training that one"
  end
  for _, name in ipairs(match_targets(self.parts.linears, options.targets)) do
    adapters[name] =
      { rank = options.rank, scale = (options.alpha or (2 * options.rank)) / options.rank }
  end
  self:attach(adapters)
  return self
end

---@param given? table as for a model, with `context` for the longest sample
---@return moonlet.LanguageModel
function LanguageModel:compile(given)
  local most = self.source.config.max_position_embeddings
  local settings = {
    loss = "cross_entropy",
    batch = 1,
    max_length = math.min(512, most),
    memory = self.limits.memory,
    swap = self.limits.swap,
  }
  check.type(given or {}, "table", "compile")
  check.merge(settings, given)
  local context = settings.context or settings.max_length
  context = check.option("compile", "context", { "integer", min = 1, max = most }, context)
  if settings.optimizer and not next(self.parts.adapters) then
    check.fail "compile: a language model's own weights are frozen; call lora or load_adapter first"
  end
  settings.max_length, settings.context = context, nil
  self:changed()
  self:model():compile(settings)
  self.context = context
  self.limits = { memory = settings.memory ~= 0 and settings.memory or nil, swap = settings.swap }
  return self
end

for _, name in ipairs { "step", "gradients", "flush", "plan", "profile", "summary", "optimizer" } do
  LanguageModel[name] = function(self, ...)
    local model = self:model()
    return model[name](model, ...)
  end
end

---@param path string a GGUF file or a Hugging Face folder
---@param given? { memory?: string|number, swap?: string }
---@return moonlet.LanguageModel
function M.load(path, given)
  check.type(path, "string", "lm.load")
  local limits, found = check.options("lm.load", LOAD, given), source.open(path)
  limits.memory = limits.memory and core.bytes(limits.memory) > 0 and limits.memory or nil
  local parts = { source = found, layers = {}, adapters = {}, linears = {} }
  local lm = setmetatable({ source = found, parts = parts, limits = limits }, metatable)
  source.load_into(found, lm:model())
  -- A tokenizer that cannot be reproduced is refused when text is used; ids still work.
  local loaded, result = pcall(require("moonlet.lm.tokenizer").load, path)
  if not loaded and tostring(result):find "out of memory$" then
    error(result, 0)
  end
  lm.tokenizer, lm.tokenizer_problem = loaded and result or nil, not loaded and result or nil
  return lm
end

M.methods = LanguageModel

return M
