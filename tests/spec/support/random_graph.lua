-- Seeded random models that branch, join and share weights.
local ml = require "moonlet"
local nn = ml.nn

local LARGEST_GROWTH, CLASSES = 4, 3

---@class RandomGraph
---@field model any not yet compiled; it gives N x 3
---@field x any a batch
---@field y any float labels for it
---@field nodes { name: string, apply: function, inputs: integer[] }[] node i makes value i + 1
---@field values any[] symbols; the first is the input and the last the output
local Graph = {}
Graph.__index = Graph

local function integer(low, high)
  return low + ml.randint(high - low + 1, { 1 }):item()
end

local function chance(percent)
  return integer(1, 100) <= percent
end

local function choice(list)
  return list[integer(1, #list)]
end

function Graph:add(name, apply, inputs)
  local arguments = {}
  for i, index in ipairs(inputs) do
    arguments[i], self.read[index] = self.values[index], true
  end
  table.insert(self.nodes, { name = name, apply = apply, inputs = inputs })
  table.insert(self.values, (apply(table.unpack(arguments))))
  return #self.values
end

-- Often the layer that was last made under this key, so that weights are shared.
function Graph:layer(key, make)
  if not self.layers[key] or chance(40) then
    self.layers[key] = make()
  end
  return self.layers[key]
end

-- The index of a value whose shape is x's, but perhaps along `free_axis`.
function Graph:partner(x, free_axis)
  local wanted, found = x:shape(), {}
  for index, value in ipairs(self.values) do
    local shape = value:shape()
    local fits = #shape == #wanted
    for axis = 2, #wanted do
      fits = fits and (axis == free_axis or shape[axis] == wanted[axis])
    end
    found[#found + 1] = fits and index or nil
  end
  return choice(found)
end

local function rank(x)
  return #x:shape()
end

local function sample_size(x)
  local size = 1
  for axis = 2, rank(x) do
    size = size * x:size(axis)
  end
  return size
end

local function method(name, ...)
  local arguments = { ... }
  return function(x)
    return x[name](x, table.unpack(arguments))
  end
end

local FUSED = { "none", "none", "relu", "tanh" }
local JOINS = {
  function(a, b)
    return a + b
  end,
  function(a, b)
    return (a + b):relu()
  end,
  function(a, b)
    return a - 0.5 * b
  end,
  function(a, b)
    return a * b:tanh()
  end,
  function(a, b)
    return a / (1 + b * b)
  end,
}

-- A move gives a function of x and perhaps the index of a second operand; or nothing, if it does
-- not suit x.
local moves = {}

function moves.linear(graph, x)
  return graph:layer("linear" .. x:size(-1), function()
    local units = chance(60) and x:size(-1) or integer(2, 9)
    return nn.linear { units = units, bias = chance(70), activation = choice(FUSED) }
  end)
end

function moves.conv(graph, x)
  local channels = x:size(2)
  return rank(x) == 4
    and graph:layer("conv" .. channels, function()
      local kernel, keeps_channels = choice { 1, 3, 3 }, chance(60)
      return nn.conv2d {
        filters = keeps_channels and channels or integer(2, 18),
        groups = keeps_channels and chance(30) and channels or 1,
        kernel = kernel,
        padding = kernel // 2,
        stride = chance(15) and 2 or 1,
        bias = chance(50),
        activation = choice(FUSED),
      }
    end)
end

function moves.batch_norm(graph, x)
  return graph.mixes_samples
    and rank(x) ~= 3
    and graph:layer("batch_norm" .. x:size(2), function()
      return nn.batch_norm { eps = 0.05 }
    end)
end

-- Chains like this one are what the planner fuses most.
function moves.batch_norm_relu(graph, x)
  local norm = moves.batch_norm(graph, x)
  return norm and function(a)
    return norm(a):relu()
  end
end

function moves.norm(graph, x)
  return graph:layer("norm" .. x:size(-1), function()
    return nn[choice { "layer_norm", "rms_norm" }] { eps = 0.05 }
  end)
end

function moves.pool(_, x)
  if rank(x) == 4 and math.min(x:size(3), x:size(4)) >= 2 then
    local window = choice { { size = 2 }, { size = 3, stride = 1, padding = 1 } }
    return nn[choice { "max_pool2d", "avg_pool2d" }](window)
  end
end

function moves.activation()
  return method(choice { "relu", "relu", "relu6", "tanh", "sigmoid", "gelu", "silu" })
end

function moves.softmax(_, x)
  return method("softmax", integer(2, rank(x)))
end

function moves.join(graph, x)
  return choice(JOINS), graph:partner(x)
end

function moves.centre(_, x)
  local axis, shape = integer(2, rank(x)), x:shape()
  shape[1], shape[axis] = -1, 1
  return function(a)
    return a - 0.5 * a:mean(axis):reshape(shape)
  end
end

function moves.concat(graph, x)
  local axis = integer(2, rank(x))
  return sample_size(x) <= LARGEST_GROWTH * sample_size(graph.values[1]) and function(a, b)
    return ml.concat({ a, b }, axis)
  end,
    graph:partner(x, axis)
end

function moves.slice(_, x)
  local axis = integer(2, rank(x))
  local first = integer(1, (x:size(axis) + 1) // 2)
  return method("slice", axis, first, integer(x:size(axis) // 2 + 1, x:size(axis)))
end

function moves.permute(_, x)
  local axes = { 1 }
  for axis = 2, rank(x) do
    table.insert(axes, integer(2, axis), axis)
  end
  return method("permute", axes)
end

function moves.merge_axes(_, x)
  return rank(x) == 4 and method("reshape", { -1, x:size(2), x:size(3) * x:size(4) })
end

function moves.global_pool(_, x)
  return rank(x) == 4 and nn.global_avg_pool2d()
end

local MOVES = {}
-- Those listed twice are twice as likely.
local DECK = [[
  linear linear conv conv conv conv batch_norm batch_norm_relu batch_norm_relu norm pool
  activation activation activation softmax join join join join centre concat concat slice permute
  merge_axes global_pool
]]
for name in DECK:gmatch "%S+" do
  table.insert(MOVES, name)
end

function Graph:grow()
  local last = #self.values
  local index = chance(65) and last or integer(1, last)
  local name = choice(MOVES)
  local apply, partner = moves[name](self, self.values[index])
  if apply then
    self:add(name, apply, { index, partner })
  end
end

-- Every value that nothing reads gets a head, and the heads are summed.
function Graph:finish()
  local total
  for index = 1, #self.values do
    if not self.read[index] then
      local kind = rank(self.values[index]) == 4 and chance(40) and "global_avg_pool2d" or "flatten"
      local flat = self:add(kind, nn[kind](), { index })
      local head = self:add("head", nn.linear { units = CLASSES }, { flat })
      total = total and self:add("total", JOINS[1], { total, head }) or head
    end
  end
  self.model = ml.model { inputs = self.values[1], outputs = self.values[total] }
end

-- Weights that start at exactly 0 or 1 would hide mistakes, and put values on a relu's kink.
function Graph:vary_weights()
  local weights, names = self.model:weights(), {}
  for name in pairs(weights) do
    names[#names + 1] = weights[name]:dtype() == "f32" and name or nil
  end
  table.sort(names)
  for _, name in ipairs(names) do
    local largest = weights[name]:abs():max():item()
    weights[name] = weights[name]
      + ml.rand(weights[name]:shape()) * (largest == 0 and 0.3 or 0.2 * largest)
  end
  self.model:set_weights(weights)
end

function Graph:__tostring()
  local lines = {}
  for i, node in ipairs(self.nodes) do
    local shape = table.concat(self.values[i + 1]:shape(), "x", 2)
    lines[i] = ("%d = %s(%s): %s"):format(i + 1, node.name, table.concat(node.inputs, ", "), shape)
  end
  return table.concat(lines, "\n")
end

--- The same seed gives the same graph, weights and batch. It reseeds Moonlet.
--- With `mixes_samples = false` there is no batch norm.
---@param seed integer
---@param options? { nodes: integer?, batch: integer?, sample: integer[]?, mixes_samples: boolean? }
---@return RandomGraph
return function(seed, options)
  options = options or {}
  ml.seed(seed)
  local graph = setmetatable({ nodes = {}, read = {}, layers = {} }, Graph)
  graph.mixes_samples = options.mixes_samples ~= false
  local image = { integer(2, 9), integer(3, 8), integer(3, 8) }
  local sample = options.sample or chance(80) and image or { image[1] }
  graph.values = { ml.input(sample) }
  local nodes, batch = options.nodes or integer(4, 16), options.batch or integer(3, 6)
  while #graph.nodes < nodes do
    graph:grow()
  end
  graph:finish()
  graph:vary_weights()
  graph.x, graph.y = ml.randn { batch, table.unpack(sample) }, ml.randn { batch, CLASSES }
  return graph
end
