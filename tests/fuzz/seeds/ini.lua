-- Tiny NNTrainer models with most kinds of layer and section.

-- Each of `layers` is a type and its settings, apart by spaces. They are named l1, l2 and so on.
local function network(shape, layers, head)
  local lines = { head or "[Model]\nloss=mse\nbatch_size=2\n[Optimizer]\ntype=sgd" }
  lines[2] = "[l0]\ntype=input\ninput_shape=" .. shape
  for position, layer in ipairs(layers) do
    lines[position + 2] = ("[l%d]\ntype=%s"):format(position, layer:gsub(" ", "\n"))
  end
  return table.concat(lines, "\n") .. "\n"
end

local FULL_HEAD = [[
; a note
[Model]
Type = NeuralNetwork
loss = cross # another
batch_size = 2
epochs = 3
save_path = "a b.bin"
clip_grad_by_norm = 1
model_tensor_type = FP16-FP16
[Optimizer]
type = adam
beta1 = \
  0.8
[LearningRateScheduler]
type = step
learning_rate = 0.1, 0.01
iteration = 5
[train_set]
type = file
path = train.dat]]

local OLD_HEAD = "[Model]\r\noptimizer=adam\r\nlearning_rate=0.1\r\ndecay_rate=0.9\r\n"
  .. "decay_steps=2\r\nloss=mse\r\nbatch_size=1\r\n[DataSet]\r\nTrainData=a.dat\r\nBufferSize=1"

return function(part)
  return {
    network("4", { "fully_connected unit=2 lora_rank=1 activation=softmax" }, FULL_HEAD),
    network("3", { "embedding in_dim=3 out_dim=2", "dropout dropout_rate=0.5" }, OLD_HEAD),
    network("2:4:4", {
      "conv2d filters=2 kernel_size=3,3 padding=same stride=1,1 dilation=1,1 disable_bias=true",
      "batch_normalization momentum=0.9 activation=relu",
      "pooling2d pooling=max pool_size=2,2 flatten=true",
    }),
    network("2:2:2", {
      "conv2dtranspose filters=2 kernel_size=2,2",
      "upsample2d upsample=bilinear kernel_size=2,2",
      "channel_shuffle split_number=2",
      "preprocess_translate random_translate=0.2",
    }),
    network(
      "2:1:4",
      { "conv1d filters=2 kernel_size=2 padding=causal", "permute direction=2,1,3" }
    ),
    network("2:3", {
      "lstm unit=2 return_sequences=true bidirectional=true",
      "fully_connected unit=2 distribute=true weight_regularizer=l2norm trainable=false",
      "gru unit=2 integrate_bias=true",
      "rnncell unit=2 input_layers=l3,l3",
    }),
    network("2:4", {
      "positional_encoding max_timestep=2",
      "multi_head_attention num_heads=2 input_layers=l1,l1,l0",
      "attention causal_mask=true input_layers=l2,l1",
      "layer_normalization axis=3",
    }),
    network("2:2:2", {
      "split axis=1 split_number=2",
      "concat axis=3 input_layers=l1(0),l1(1)",
      "reshape target_shape=1:4:2",
      "slice axis=2 start_index=1 end_index=3",
      "reduce_mean axis=3",
    }),
    network("2", {
      "fully_connected unit=2 weight_initializer=he_normal",
      "fully_connected unit=2 shared_from=l1",
      "addition input_layers=l1,l2",
      "pow exponent=2",
      "rmsnorm epsilon=0.001",
    }),
    network("2", {}) .. "[b]\nbackbone=b.ini\n" .. part .. "[c]\ntype=fully_connected\nunit=2\n",
  }
end
