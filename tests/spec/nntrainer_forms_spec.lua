-- Ways of writing a model that NNTrainer's applications and tests use.
local ml = require "moonlet"
local files = require "support.nntrainer"

local ADAM = "[Optimizer]|Type = adam|Learning_rate = 1e-2|beta2 = 0.9999|epsilon = 1e-7|"
local IMAGES = "[images]|Type = input|Input_Shape = 3:8:8|"
local CONV = "Type = conv2d|kernel_size = 3,3|filters = 3|weight_initializer = xavier_uniform|"
local CLASSES = "[head]|Type = fully_connected|Unit = 4|Activation = softmax|"

local FORMS = {
  ["an old-style optimizer, and a normalised input with an activation"] = "Loss = cross|"
    .. "Optimizer = adam|Learning_rate = 0.01|Decay_rate = 0.96|Decay_steps = 1000|"
    .. "[x]|Type = input|Input_Shape = 32:1:1:6|Normalization = true|Activation = sigmoid|"
    .. CLASSES
    .. "weight_regularizer = l2norm|weight_regularizer_constant = 0.005",
  ["one sigmoid under a cross-entropy"] = "Type = Regression|Loss = cross|"
    .. "[Optimizer]|Type = sgd|Learning_rate = 2|"
    .. "[y]|Type = fully_connected|input_shape = 1:1:2|Unit = 1|Activation = sigmoid",
  ["a scheduler before its optimizer, and images as labels"] = "Loss = mse|"
    .. "[LearningRateScheduler]|type=constant|Learning_rate = 0.005|[Optimizer]|Type = sgd|"
    .. (IMAGES .. "[Conv]|" .. CONV .. 'stride =2,2|padding = "same"'),
  ["a last layer that only flattens"] = "Loss = mse|"
    .. (ADAM .. IMAGES .. "[c]|" .. CONV .. "Activation = Relu|[out]|Type = Flatten"),
  ["pooling, dropout and batch normalization after a dense layer"] = "Loss = cross|"
    .. (ADAM .. IMAGES .. "[c]|" .. CONV .. "padding = 0,0|Activation=sigmoid|")
    .. "[p]|Type=pooling2d|pool_size = 2,2|stride =2,2|padding = 0,0|pooling = average|"
    .. "[flatten]|Type=flatten|[d]|Type=dropout|dropout_rate = 0.1|"
    .. "[f]|Type = fully_connected|Unit = 8|[n]|Type = batch_normalization|epsilon = 1.0e-6|"
    .. "momentum = 0.9|moving_variance_initializer = ones|Activation = relu|"
    .. CLASSES,
  ["a fan-out, joined pools and a softmax of its own"] = "Loss = cross|"
    .. (ADAM .. IMAGES .. "[fan]|Type = multiout|[c]|" .. CONV .. "padding=1,1|input_layers=fan|")
    .. "[sum]|Type=addition|input_layers=c, fan|"
    .. "[most]|Type=pooling2d|pool_size=8,8|pooling=max|"
    .. "[mean]|Type=pooling2d|input_layers=sum|pool_size=8,8|pooling=average|"
    .. "[both]|Type=concat|input_layers=most, mean|"
    .. "[mix]|Type=conv2d|kernel_size=1,1|filters=4|[flat]|Type=flatten|"
    .. "[activation]|Type=Activation|Activation = softmax",
  ["ids that are split between two embeddings"] = "Loss = mse|"
    .. (ADAM .. "[input]|Type = input|input_shape = 1:1:2|[split]|Type = split|axis = 3|")
    .. "[user]|input_layers = split(0)|Type = embedding|in_dim = 6|out_dim = 5|"
    .. "[item]|input_layers = split(1)|Type = embedding|in_dim = 6|out_dim = 5|"
    .. "[concat]|input_layers = user, item|Type = concat|[flatten]|Type = flatten|"
    .. "[rating]|Type = fully_connected|Unit = 1",
  ["an LSTM of one step, and a loss as a layer"] = "model_tensor_type = FP32-FP32|"
    .. ("tensor_format = NCHW|" .. ADAM .. "[x]|Type = input|Input_Shape = 1:1:9|")
    .. "[Memory]|Type = lstm|input_layers = X|Unit = 3|[loss]|input_layers = memory|type = mse",
  ["random flips and shifts"] = "Loss = cross|"
    .. (ADAM .. IMAGES .. "[flip]|Type = preprocess_flip|flip_direction = horizontal|")
    .. ("[shift]|Type = preprocess_translate|random_translate = 0.1|flatten = true|" .. CLASSES),
  ["the implied layers and the defaults written out, as in a saved file"] = "loss = cross|"
    .. ("fsu = false|fsu_path = .|fsu_lookahead = 0|loss_scale = 1.000000|" .. ADAM .. IMAGES)
    .. "[images/flatten_realized]|type = flatten|input_layers = images(0)|target_shape = 1:1:1:192|"
    .. "[f]|type = fully_connected|input_layers = images/flatten_realized(0)|unit = 4|"
    .. "distribute = false|trainable = true|packed = true|print = false|weight_regularizer = none|"
    .. "[f/activation_realized]|type = activation|input_layers = f(0)|activation = softmax",
  ["as many steps as classes"] = "Loss = cross|"
    .. (ADAM .. "[x]|Type = input|Input_Shape = 1:4:6|" .. CLASSES),
  ["a distributed layer"] = "Loss = cross|"
    .. (ADAM .. "[x]|Type = input|Input_Shape = 3:1:5:6|" .. CLASSES .. "distribute=true"),
}

local function batch_like(symbol, count)
  return { count, table.unpack(symbol:shape(), 2) }
end

describe("an INI file trains", function()
  for name, text in pairs(FORMS) do
    it("with " .. name, function()
      ml.seed(1)
      local model = files.load(("[Model]|batch_size = 4|" .. text):gsub("|", "\n") .. "\n")
      local x = ml.randint(6, batch_like(model:inputs()[1], 9)):to "f32" -- the last batch has one
      local y = ml.zeros(batch_like(model:outputs()[1], 9))
      y:slice(4, 1, 1):fill(1)
      local history = model:fit(ml.data.tensors(x, y), { epochs = 30, quiet = true })
      assert.is_true(history[30].loss < 0.8 * history[1].loss)
    end)
  end
end)
