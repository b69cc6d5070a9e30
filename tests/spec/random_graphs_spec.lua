local ml = require "moonlet"
local random_graph = require "support.random_graph"

local GRAPHS = tonumber(os.getenv "MOONLET_RANDOM_GRAPHS") or 120
-- A long step may cross a kink and a short one drowns in rounding, so it is enough that one of
-- these agrees, to one side or to both.
local STEPS = { 1e-2, 2e-3, 4e-4, 1e-4 }

local function norm(t)
  return math.sqrt((t * t):sum():item())
end

local function compile(graph, reuse)
  local optimizer = ml.optim.sgd { lr = 0.01 }
  graph.model:compile { loss = "mse", optimizer = optimizer, batch = #graph.x, reuse = reuse }
  return graph.model
end

-- Large graphs reach the tiled and threaded kernels, but are too noisy for finite differences.
local function for_each_graph(check, only_small)
  for seed = 1, GRAPHS do
    local large = seed % 15 == 0 and not only_small
    local graph = random_graph(seed, { sample = large and { 35, 13, 18 } or nil })
    local ok, failure = pcall(check, graph)
    if not ok then
      error(("seed %d: %s\n%s"):format(seed, failure.message or failure, graph), 0)
    end
  end
end

local function slope_agrees(graph, name, weight, gradient, direction)
  local function loss_at(distance)
    graph.model:set_weights { [name] = weight + direction * distance }
    return (graph.model:gradients(graph.x, graph.y))
  end
  local expected = (gradient * direction):sum():item()
  for _, step in ipairs(STEPS) do
    local ahead, behind, here = loss_at(step), loss_at(-step), loss_at(0)
    local allowed = 0.005 * norm(gradient) + 2e-7 * here / step
    for _, rise in ipairs { (ahead - behind) / 2, ahead - here, here - behind } do
      if math.abs(rise / step - expected) <= allowed then
        return true
      end
    end
  end
  return false
end

-- With each node a model of its own, nothing is fused, reordered or overwritten.
local function predict_node_by_node(graph)
  local tensors = { graph.x }
  for i, node in ipairs(graph.nodes) do
    local inputs, arguments = {}, {}
    for position, index in ipairs(node.inputs) do
      arguments[position] = tensors[index]
      inputs[position] = ml.input { table.unpack(tensors[index]:shape(), 2) }
    end
    local model = ml.model { inputs = inputs, outputs = node.apply(table.unpack(inputs)) }
    tensors[i + 1] = model:predict(arguments)
  end
  return tensors[#tensors]
end

local function assert_identical(expected, got)
  for name, tensor in pairs(expected) do
    assert((tensor - got[name]):abs():max():item() == 0, name .. " differs")
  end
end

describe("a random branching graph", function()
  it("predicts what its nodes give one at a time", function()
    for_each_graph(function(graph)
      local expected = predict_node_by_node(graph)
      assert.is_true(norm(graph.model:predict(graph.x) - expected) <= 1e-4 * norm(expected))
    end)
  end)

  it("has the gradients that finite differences give", function()
    for_each_graph(function(graph)
      local _, gradients = compile(graph, true):gradients(graph.x, graph.y)
      local weights = graph.model:weights()
      for name, weight in pairs(weights) do
        if name:find "weight$" or name:find "bias$" then
          ml.seed(1)
          local gradient, noise = gradients[name], ml.randn(weight:shape())
          local direction = noise / norm(noise) + 0.5 * gradient / (norm(gradient) + 1e-12)
          assert(slope_agrees(graph, name, weight, gradient, direction), name .. " is off")
        end
      end
    end, true)
  end)

  it("gives the same bits whether or not buffers are reused", function()
    for_each_graph(function(graph)
      local initial, runs = graph.model:weights(), {}
      for i, reuse in ipairs { true, false } do
        local model = compile(graph, reuse)
        model:set_weights(initial)
        local loss, gradients = model:gradients(graph.x, graph.y)
        model:step(graph.x, graph.y)
        runs[i] = { loss = loss, gradients = gradients, stepped = model:weights() }
      end
      assert.are.equal(runs[1].loss, runs[2].loss)
      assert_identical(runs[1].gradients, runs[2].gradients)
      assert_identical(runs[1].stepped, runs[2].stepped)
    end)
  end)

  it("steps by the gradients of the weights as they were before the step", function()
    for_each_graph(function(graph)
      local model = compile(graph, true)
      local before, _, gradients = model:weights(), model:gradients(graph.x, graph.y)
      model:step(graph.x, graph.y)
      local after = model:weights()
      for name, gradient in pairs(gradients) do
        local expected = before[name] - 0.01 * gradient
        assert(norm(after[name] - expected) <= 1e-6 * norm(expected), name .. " is off")
      end
    end)
  end)
end)
