-- What an architecture builds its graph with. Layers are kept by name, so every graph of one
-- language model (for training, scoring or decoding) shares its weights.
local check = require "moonlet.check"
local ml = require "moonlet"
local rotary = require "moonlet.lm.rotary"

local nn = ml.nn

---@class moonlet.Adapter a low-rank correction to one linear layer
---@field scale number
---@field rank integer
---@field down? any its layers, once they are made
---@field up? any

---@class moonlet.Parts what all graphs of a language model share
---@field source moonlet.Source
---@field layers table<string, any>
---@field adapters table<string, moonlet.Adapter>
---@field loaded_adapter? integer a checksum of what load_adapter read
---@field linears table<string, integer[]> the outputs and inputs of each linear layer of the blocks

---@class moonlet.Network
---@field parts moonlet.Parts
---@field config table
---@field positions moonlet.Value of the steps, from 0
---@field past? moonlet.Value when decoding, the number of steps that the caches hold
---@field capacity? integer
---@field turns? moonlet.Value
local Network = {}
Network.__index = Network

local transposed_linear = nn.define {
  name = "linear",
  options = { units = "integer" },
  forward = function(self, x)
    return x:matmul(self:weight("weight", { x:size(-1), self.units }))
      + self:weight("bias", { self.units })
  end,
}

local bare_weight = nn.define {
  name = "weight",
  options = { shape = "table" },
  forward = function(self)
    return self:weight("weight", self.shape)
  end,
}

---@param name string
---@param kind function
---@param options table
---@return any
function Network:frozen(name, kind, options)
  options.name, options.trainable = name, false
  self.parts.layers[name] = self.parts.layers[name] or kind(options)
  return self.parts.layers[name]
end

---Refuses settings that would need another computation.
---@param supported table<string, any>
function Network:expect(supported)
  for key, value in pairs(supported) do
    if self.config[key] ~= nil and self.config[key] ~= value then
      check.fail(
        "%s: %s = %s is not supported, only %s",
        self.parts.source.path,
        key,
        self.config[key],
        value
      )
    end
  end
end

---@param name string
---@param ids moonlet.Value
---@param count integer
---@return moonlet.Value
function Network:embed(name, ids, count)
  return self:frozen(name, nn.embedding, { vocab = count, units = self.config.hidden_size })(ids)
end

---@param name string
---@param x moonlet.Value
---@return moonlet.Value
function Network:rms_norm(name, x)
  return self:frozen(name, nn.rms_norm, { eps = self.config.rms_norm_eps or 1e-6 })(x)
end

---@param name string
---@param x moonlet.Value
---@return moonlet.Value
function Network:layer_norm(name, x)
  return self:frozen(name, nn.layer_norm, { eps = self.config.layer_norm_epsilon or 1e-5 })(x)
end

---A linear layer that takes no adapter. It has a bias if the file has one.
---@param name string
---@param x moonlet.Value
---@param units integer
---@return moonlet.Value
function Network:project(name, x, units)
  local tensors = self.parts.source.tensors
  if (tensors[name .. ".weight"] or {}).transposed then
    return self:frozen(name, transposed_linear, { units = units })(x)
  end
  return self:frozen(name, nn.linear, { units = units, bias = tensors[name .. ".bias"] ~= nil })(x)
end

---@param name string
---@param x moonlet.Value
---@param units integer
---@return moonlet.Value
function Network:linear(name, x, units)
  local adapter, y = self.parts.adapters[name], self:project(name, x, units)
  self.parts.linears[name] = { units, x:size(-1) }
  if not adapter then
    return y
  end
  adapter.down = adapter.down
    or nn.linear { name = name .. ".lora_A", units = adapter.rank, bias = false }
  adapter.up = adapter.up
    or nn.linear { name = name .. ".lora_B", units = units, bias = false, init = "zeros" }
  return y + adapter.up(adapter.down(x) * adapter.scale)
end

---@param x moonlet.Value queries or keys
---@return moonlet.Value
function Network:rotate(x)
  local interleaved = self.parts.source.interleaved
  if not self.turns then
    local frequencies, magnitude = rotary.frequencies(self.config)
    local angles = self.positions:to("f32"):unsqueeze(2) * ml.tensor(frequencies)
    local waves = ml.stack({ angles:cos(), angles:sin() }, interleaved and 3 or 2) * magnitude
    self.turns = waves:reshape { angles:size(1), 2 * #frequencies }
  end
  return x:rotate(self.turns, interleaved)
end

---@param q moonlet.Value
---@param k moonlet.Value
---@param v moonlet.Value
---@return moonlet.Value
function Network:attend(q, k, v)
  local options =
    { heads = self.config.num_attention_heads, kv_heads = self.config.num_key_value_heads }
  if self.past then
    options.capacity = self.capacity
    return nn.cached_attention(options)(q, k, v, self.past)
  end
  options.causal = true
  return ml.attention(q, k, v, options)
end

---A folder has three tensors for each expert, and a GGUF file three stacks of them.
---@param name string
---@param x moonlet.Value
---@param ids moonlet.Value
---@param shares moonlet.Value
---@return moonlet.Value
function Network:experts(name, x, ids, shares)
  local count, inner, width = self.config.num_experts, self.config.moe_intermediate_size, x:size(-1)
  local stacked = self.parts.source.tensors[name .. ".up_proj.weight"] ~= nil
  local function weight(id, part, rows, columns)
    local own = stacked and name .. "." .. part or ("%s.%d.%s"):format(name, id, part)
    return self:frozen(
      own,
      bare_weight,
      { shape = stacked and { count, rows, columns } or { rows, columns } }
    )(x)
  end
  local sum = x * 0
  for id = 0, count - 1 do
    local gate, up = weight(id, "gate_proj", inner, width), weight(id, "up_proj", inner, width)
    sum = ml.expert(sum, x, ids, shares, gate, up, weight(id, "down_proj", width, inner), id)
  end
  return sum
end

---The steps whose logits are wanted: when decoding, only the last.
---@param x moonlet.Value
---@return moonlet.Value
function Network:scored(x)
  return self.past and x:slice(2, -1, -1) or x
end

---@param name string
---@param x moonlet.Value
---@param embedding string the layer whose weight serves if the file has none for the head
---@return moonlet.Value
function Network:head(name, x, embedding)
  if self.parts.source.tensors[name .. ".weight"] then
    return self:project(name, x, self.config.vocab_size)
  end
  return ml.linear(x, self.parts.layers[embedding]:weight "weight")
end

local network = {}

---@param parts moonlet.Parts
---@param ids moonlet.Value N x T
---@param past? moonlet.Value 1 x 1, for a graph that decodes
---@param capacity? integer of its caches
---@return moonlet.Value logits
function network.logits(parts, ids, past, capacity)
  local positions = ml.arange(ids:size(2))
  local net = setmetatable({
    parts = parts,
    config = parts.source.config,
    positions = past and positions + past:select(1, 1) or positions,
    past = past,
    capacity = capacity,
  }, Network)
  return parts.source.definition.forward(net, ids)
end

return network
