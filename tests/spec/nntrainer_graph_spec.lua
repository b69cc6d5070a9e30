-- How NNTrainer's layers are wired, what their losses are, and how their weights start and change.
local layers = require "support.nntrainer_layers"
local ml = require "moonlet"
local support = require "support"

local close, fails, net, random = support.close, support.fails, layers.net, layers.random

local function row(...)
  return ml.tensor({ { { { ... } } } }):to "f32"
end

local function layer_names(model)
  local names = {}
  for position, layer in ipairs(model:summary().layers) do
    names[position] = layer.name
  end
  return names
end

local SCALE = " fully_connected unit=1 disable_bias=true "

before_each(function()
  ml.seed(3)
end)

describe("NNTrainer's graphs", function()
  it("put the last declared branch first in the file", function()
    local model = net({
      "in input input_shape=1",
      "a" .. SCALE .. "input_layers=in",
      "a2" .. SCALE,
      "b" .. SCALE .. "input_layers=in",
      "join concat axis=3 input_layers=a2,b",
      "last" .. SCALE,
    }, { row(1, 2, 3, 4, 5) })
    local weights = model:weights()
    close(
      { weights["b.weight"], weights["a.weight"], weights["a2.weight"] },
      { { { 1 } }, { { 2 } }, { { 3 } } }
    )
    close(model:predict(row(1)), row(2 * 3 * 4 + 1 * 5))
  end)

  it("take the last declared input and label first, unless the model says otherwise", function()
    local spec = {
      "a input input_shape=1",
      "b input input_shape=2",
      "p identity input_layers=a",
      "q mse input_layers=b",
    }
    spec.model = "loss=mse"
    close(net(spec):gradients({ row(1, 2), row(3) }, { row(1, 0), row(0) }), 2 + 9)
    spec.model = "loss=mse input_layers=a,b label_layers=p,q"
    close(net(spec):gradients({ row(3), row(1, 2) }, { row(0), row(1, 0) }), 2 + 9)
  end)

  it("let a layer read one that is declared later, and any of its outputs", function()
    local model = net {
      "out subtract input_layers=halves(1),halves",
      "halves split axis=3 input_layers=in",
      "in input input_shape=2",
    }
    close(model:predict(row(3, 10)), row(7))
  end)

  it("give readers the end of a layer's activation and flattening", function()
    local model = net {
      "In input input_shape=2:1:1 activation=ReLU flatten=true",
      "sum addition input_layers=in,IN",
    }
    close(model:predict(row(-1, 2):reshape { 1, 2, 1, 1 }), row(0, 4))
    assert.same({ "in/activation_realized", "in/flatten_realized", "sum" }, layer_names(model))
  end)

  it("share weights once in the file, and add their gradients", function()
    local spec = {
      "in input input_shape=1",
      "owner" .. SCALE .. "input_layers=in",
      "user" .. SCALE .. "input_layers=in shared_from=owner",
      "sum addition input_layers=owner,user",
      "again" .. SCALE .. "shared_from=user",
      "loss constant_derivative",
    }
    local model = net(spec, { row(3) })
    close(model:predict(row(1)), row(2 * 3 * 3))
    model:step(row(1), row(0))
    close(layers.saved(model, 1), { 3 - 4 * 3 })
    close(support.reloaded(model):predict(row(1)), row(2 * 9 * 9))
  end)

  it("share weights between layers with other properties", function()
    local x, w = ml.randn { 1, 1, 5, 5 }, random({ 2, 1, 3, 3 }, { 2 })
    local conv = " conv2d filters=2 kernel_size=3,3 input_layers=in "
    local model =
      net({ "in input input_shape=5:5", "a" .. conv, "b" .. conv .. "stride=2,2 shared_from=a" }, w)
    close(model:predict(x), { ml.conv2d(x, w[1], w[2], { stride = 2 }), ml.conv2d(x, w[1], w[2]) })
  end)

  it("are refused with the cause", function()
    local input = "in input input_shape=2"
    for message, spec in pairs {
      ["the first layer needs an input_shape"] = { "a identity" },
      ["'a': input_layers: no layer 'inn'; did you mean 'in'?"] = {
        input,
        "a identity input_layers=inn",
      },
      ["cycle: 'a' reads 'b'"] = { input, "a addition input_layers=in,b", "b identity" },
      ["cycle: 'a' reads 'a'"] = { input, "a identity input_layers=a" },
      ["input 'in': another layer reads its output (1)"] = {
        input,
        "a identity input_layers=in(1)",
      },
      ["one input_shape"] = { "a addition input_shape=2,2" },
      ["no layer can follow it"] = { input, "loss mse", "a identity" },
      ["the last layer is input 'in'"] = { input, model = "loss=cross" },
      ["the last layer is activation"] = { input .. " activation=relu", model = "loss=cross" },
      ["always gives 1"] = { "in input input_shape=3:1 activation=softmax", model = "loss=cross" },
      ["loss=kld"] = { input, model = "loss=kld" },
      ["'a' is not one of them"] = { input, "a identity", model = "input_layers=a" },
      ["number of its inputs is 2"] = { input, "b input input_shape=1", model = "input_layers=b" },
      ["'b' is named twice"] = { input, "b input input_shape=1", model = "input_layers=b,b" },
      ["shared_from: no layer 'c'"] = { input, "a" .. SCALE .. "shared_from=c" },
      ["in a circle"] = { input, "a" .. SCALE .. "shared_from=b", "b" .. SCALE .. "shared_from=a" },
      ["but this input needs"] = { input, "a" .. SCALE, "b" .. SCALE .. "shared_from=a" },
      ["cannot share the weights of 'in'"] = { input, "a" .. SCALE .. "shared_from=in" },
    } do
      fails(message, net, spec)
    end
  end)
end)

describe("NNTrainer's losses", function()
  -- A free weight stands in for the logits, so its gradient is the loss's.
  local function check(last, loss, formula)
    local w, label = ml.randn { 1, 2, 2, 3 }, ml.rand { 4, 2, 2, 3 }
    label = label / label:sum { axis = 4, keep = true }
    local x = ml.randn { 4, 2, 2, 3 } * 30
    local spec =
      { "in input input_shape=2:2:3", "w weight dim=2:2:3", "sum add input_layers=in,w", last }
    spec.model = loss
    local model = net(spec, { w })
    local output, value, slope = formula(x + w, label)
    local got, gradients = model:gradients(x, label)
    close(model:predict(x), output)
    close(got, value:item())
    close(gradients["w.weight"], slope:sum { axis = 1, keep = true })
    close(support.reloaded(model):gradients(x, label), got)
  end

  it("average mse over all elements", function()
    local function formula(x, label)
      return x, (x - label):square():mean(), 2 * (x - label) / 48
    end
    check(nil, "loss=mse", formula)
    check("loss mse", "loss=cross", formula)
  end)

  it("sum a softmax's cross-entropy over each sample, from the logits", function()
    local function formula(x, label)
      return x:softmax(), -(label * x:log_softmax()):sum() / 4, (x:softmax() - label) / 4
    end
    check("act activation activation=softmax", "loss=cross", formula)
    check("act identity activation=softmax", "loss=cross", formula)
    check("loss cross_softmax", nil, formula)
  end)

  it("average a sigmoid's over all elements, from the logits", function()
    local function formula(x, label)
      return x:sigmoid(), (x:softplus() - label * x):mean(), (x:sigmoid() - label) / 48
    end
    check("act identity activation=sigmoid", "loss=cross", formula)
    check("loss cross_sigmoid", nil, formula)
  end)

  it("send back ones for constant_derivative", function()
    check("loss constant_derivative", nil, function(x)
      return x, x:sum(), x * 0 + 1
    end)
  end)

  it("fit and evaluate on class ids, like any model", function()
    local x = ml.randn { 32, 1, 1, 2 }
    local data = ml.data.tensors(x, x:reshape({ 32, 2 }):argmax(2))
    local model =
      net { "fc fully_connected unit=2 activation=softmax input_shape=2", model = "loss=cross" }
    model:fit(data, { epochs = 20, quiet = true })
    assert.is_true(support.reloaded(model):evaluate(data).accuracy > 0.9)
  end)

  it("serve a model without weights", function()
    local model =
      net { "in input input_shape=2 normalization=true activation=sigmoid", model = "loss=cross" }
    close(model:evaluate(ml.data.tensors(row(0, 0), row(0, 1))).loss, math.log(2))
  end)
end)

describe("NNTrainer's weights", function()
  it("start as their initializer says", function()
    local dense, conv =
      "fully_connected unit=200 input_shape=50",
      "conv2d filters=40 kernel_size=5,5 input_shape=10:5:5"
    for layer, fans in pairs {
      [dense] = { 50, 200 },
      [conv] = { 250, 1000 },
      ["embedding in_dim=400 out_dim=25 input_shape=1"] = { 400, 25 },
    } do
      local into, both = fans[1], fans[1] + fans[2]
      for name, variance in pairs {
        lecun_normal = 1 / into,
        xavier_normal = 2 / both,
        he_normal = 2 / into,
        lecun_uniform = 1 / into / 3,
        xavier_uniform = 2 / both,
        he_uniform = 2 / into,
      } do
        local w = net({ ("l %s weight_initializer=%s"):format(layer, name) }):weights()["l.weight"]
        close(w:square():mean():item() / variance, 1, 0.03)
        assert.equal(
          name:find "uniform" ~= nil,
          w:abs():max():item() < 1.001 * math.sqrt(3 * variance)
        )
      end
    end
    local usual = net({ "l " .. dense }):weights()
    close(
      { usual["l.weight"]:max():item(), usual["l.bias"]:norm():item() },
      { math.sqrt(6 / 250), 0 },
      1e-3
    )
    local bias = net({ "l " .. dense .. " bias_initializer=he_uniform" }):weights()["l.bias"]
    close(bias:abs():max():item(), math.sqrt(6 / 200), 1e-2)
    local norm = net {
      "l batch_normalization input_shape=1 gamma_initializer=zeros moving_mean_initializer=ones",
    }
    close(layers.saved(norm, 4), { 1, 1, 0, 0 })
  end)

  -- One step of two layers side by side. Each weight has the gradient 4, and each bias 1.
  local function stepped(first, second, settings)
    local spec = settings or {}
    local dense = " fully_connected unit=1 input_layers=in "
    table.move({
      "in input input_shape=1",
      "b" .. dense .. second,
      "a" .. dense .. first,
      "sum addition input_layers=a,b",
      "loss constant_derivative",
    }, 1, 5, 1, spec)
    local model = support.reloaded(net(spec, { row(10, 20, 30, 40) }))
    model:step(row(4), row(0))
    local w = model:weights()
    return { w["a.weight"]:item(), w["a.bias"]:item(), w["b.weight"]:item(), w["b.bias"]:item() }
  end

  it("decay and are regularized, each by its own layer", function()
    local regularized = "weight_regularizer=l2norm weight_regularizer_constant=0.1 weight_decay=0.1"
    close(stepped(regularized, "bias_decay=0.5 loss_scale=128"), { 4, 19, 26, 19 })
    close(stepped("trainable=false", "weight_regularizer=l2norm"), { 10, 20, -4, 39 })
  end)

  it("skip their decay under AdamW, unless they are clipped", function()
    -- With a large epsilon and no memory, a step is the gradient / 1000.
    local adamw = "type=adamw learning_rate=1000 epsilon=1e6 beta1=0 beta2=0"
    local after =
      stepped("weight_decay=1", "weight_decay=1 clip_grad_by_norm=100", { optimizer = adamw })
    close(after, { 10 - 0.004, 20 - 0.001, 30 - 0.034, 40 - 0.001 }, 1e-6)
  end)

  it("are clipped by the norm of those that ask for it, before decay", function()
    local alone, joint = math.sqrt(17), math.sqrt(34)
    close(
      stepped("clip_grad_by_norm=1 weight_decay=0.5", ""),
      { 5 - 4 / alone, 20 - 1 / alone, 26, 39 }
    )
    close(
      stepped("clip_grad_by_norm=1", "clip_grad_by_norm=9"),
      { 10 - 4 / joint, 20 - 1 / joint, 26, 39 }
    )
    local overridden = stepped("clip_grad_by_norm=1", "", { model = "clip_grad_by_norm=2" })
    close(overridden, { 10 - 8 / joint, 20 - 2 / joint, 30 - 8 / joint, 40 - 2 / joint })
  end)
end)
