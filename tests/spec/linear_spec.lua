local ml = require "moonlet"
local support = require "support"
local nn = ml.nn

describe("matmul", function()
  local x = ml.tensor { { 1, 2, 3 }, { 4, 5, 6 } }

  it("multiplies matrices and vectors", function()
    local v = ml.tensor { 1, 0, -1 }
    support.same(x:matmul(x:transpose(1, 2)), { { 14, 32 }, { 32, 77 } })
    support.same(x:matmul(v), { -2, -2 })
    support.same(ml.tensor({ 1, 1 }):matmul(x), { 5, 7, 9 })
    assert.same({}, v:matmul(v):shape())
    assert.equal(2, v:matmul(v):item())
  end)

  it("broadcasts the leading axes", function()
    local left, right = ml.randn { 2, 1, 4, 5 }, ml.randn { 3, 5, 6 }
    local products = left:matmul(right)
    assert.same({ 2, 3, 4, 6 }, products:shape())
    for i = 1, 2 do
      for j = 1, 3 do
        support.close(products[i][j], left[i][1]:matmul(right[j]))
      end
    end
  end)

  it("takes empty axes", function()
    support.same(ml.zeros({ 2, 0 }):matmul(ml.zeros { 0, 3 }), ml.zeros { 2, 3 })
    assert.same({ 0, 3 }, ml.zeros({ 0, 2 }):matmul(x):shape())
  end)

  it("names the shapes that do not fit", function()
    support.fails("cannot multiply 2x3 by 2x3: the inner sizes differ", ml.matmul, x, x)
    support.fails("do not broadcast", ml.matmul, ml.zeros { 2, 1, 1 }, ml.zeros { 3, 1, 1 })
    support.fails("at least one axis", ml.matmul, x, x:sum())
    support.fails("i32", ml.matmul, x:to "i32", x)
  end)

  it("has the right gradients", function()
    support.check_gradients(ml.matmul, { { 2, 3, 4, 5 }, { 2, 1, 5, 3 } })
    support.check_gradients(function(a, b)
      return a:transpose(1, 2):matmul(b), a:matmul(a:transpose(1, 2))
    end, { { 3, 4 }, { 3, 5 } })
    support.check_gradients(function(a, b)
      local v = b:sum(1)
      return a:matmul(v), v:matmul(a:transpose(2, 3)), v:matmul(v)
    end, { { 3, 2, 4 }, { 3, 4 } })
  end)

  it("keeps a batch whole where its samples meet", function()
    local function mix(a)
      return a:matmul(a:transpose(1, 2)):matmul(a)
    end
    local model, inputs = support.model_of(mix, { { 9, 3 } })
    support.close(model:predict(inputs), mix(inputs[1]))
  end)
end)

describe("the linear function", function()
  local x, weight = ml.tensor { { 1, 2 } }, ml.tensor { { 1, 0 }, { 0.5, 2 }, { -1, 1 } }

  it("takes a weight of any float dtype", function()
    for _, dtype in ipairs { "f32", "f16", "bf16" } do
      support.same(ml.linear(x, weight:to(dtype)), { { 1, 4.5, 1 } })
    end
    support.same(ml.linear(x, weight, ml.tensor { 1, 2, 3 }), { { 2, 6.5, 4 } })
  end)

  it("refuses what does not fit the weight", function()
    support.fails("a 3x2 weight needs 2 on its last axis", ml.linear, ml.zeros { 1, 3 }, weight)
    support.fails("a 3x2 weight needs a vector of 3", ml.linear, x, weight, ml.zeros { 2 })
    support.fails("outputs x inputs", ml.linear, x, ml.zeros { 2 })
  end)
end)

describe("the linear layer", function()
  local function adapted()
    return nn.linear { name = "fc", units = 3, lora = { rank = 2, alpha = 4 } }
  end

  it("has the right gradients", function()
    support.check_gradients(nn.linear { units = 3, activation = "tanh" }, { { 2, 4, 5 } })
    support.check_gradients(adapted(), { { 4, 5 } })
  end)

  it("starts within PyTorch's bounds", function()
    local model = ml.model { input = { 100 }, nn.linear { name = "fc", units = 50 } }
    support.close(model:weights()["fc.weight"]:abs():max():item(), 0.1, 1e-3)
  end)

  it("with lora, starts as its base and trains the correction alone", function()
    local model, inputs = support.model_of(adapted(), { { 4, 5 } })
    local before = model:weights()
    support.close(
      model:predict(inputs),
      ml.linear(inputs[1], before["fc.weight"], before["fc.bias"])
    )
    model:compile { loss = "mse", optimizer = ml.optim.adamw { lr = 0.1 }, batch = 4 }
    for _ = 1, 2 do
      model:step(inputs, ml.ones { 4, 3 })
    end
    for name, weight in pairs(model:weights()) do
      local moved = (weight - before[name]):abs():max():item() > 0
      assert.equal(name:find "lora" ~= nil, moved, name)
    end
  end)

  it("refuses an alpha without a rank, and an open last axis", function()
    support.fails("lora.alpha needs a lora.rank", nn.linear, { units = 2, lora = { alpha = 1 } })
    support.fails("fixed size", nn.linear { units = 2 }, ml.input { -1 })
  end)

  it("is saved and loaded", function()
    support.check_round_trip(adapted(), { { 4, 5 } })
  end)
end)

describe("settings", function()
  it("name the BLAS library and its core", function()
    assert.matches("^OpenBLAS [%d.]+.*, %w+ core, ", ml.info().blas)
  end)

  it("use our own kernels when OpenBLAS takes the CPU for an old one", function()
    if not ml.info().isa:find "^avx" then
      pending "the CPU may be that old"
    end
    local command =
      "OPENBLAS_CORETYPE=Prescott MOONLET_ISA=plain %s/moonlet tests/spec/support/old_blas.lua"
    assert.same({ "", 0 }, { support.shell(command:format(support.build)) })
  end)

  -- A thread that has been joined is listed until it next gets a CPU. Only a failure waits long.
  local COUNT_THREADS = [[
    local ml = require "moonlet"
    local status = dofile "tests/spec/support/status.lua"
    local function count_threads(most)
      local deadline, count = ml.clock() + 60
      repeat
        count = status "Threads"
      until count <= most or ml.clock() > deadline
      return count
    end
  ]]

  it("cap the threads of the whole process, those of OpenBLAS included", function()
    local script = COUNT_THREADS
      .. [[
      for _, count in ipairs { 1, 3 } do
        ml.threads(count)
        ml.ones({ 256, 256 }):matmul(ml.ones { 256, 256 })
        io.write(count_threads(count))
      end]]
    local command = "MOONLET_ISA=plain OPENBLAS_NUM_THREADS=4 %s/moonlet -e %s"
    assert.equal("13", (support.shell(command:format(support.build, support.quote(script)))))
  end)

  it("refuse a thread count out of range, and keep the old one", function()
    local before = ml.threads()
    support.fails("from 1 to 256, not 0", ml.threads, 0)
    assert.equal(before, ml.info().threads)
  end)

  it("leave no idle BLAS threads behind", function()
    assert.equal("1\n", (support.run { "-e", COUNT_THREADS .. "print(count_threads(1))" }))
  end)
end)
