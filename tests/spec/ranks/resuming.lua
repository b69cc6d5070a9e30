-- resuming.lua FOLDER [STEP ACTION]: at that step the last rank does ACTION, which is Lua code.
local ml = require "moonlet"

local folder, fatal_step, action = ...
ml.seed(1)
local data = ml.data.tensors(ml.randn { 21, 4 }, ml.randint(3, { 21 }))
local model = ml.model {
  input = { 4 },
  ml.nn.linear { units = 6, bias = false },
  ml.nn.batch_norm(),
  ml.nn.dropout { rate = 0.2 },
  ml.nn.linear { units = 3 },
}
model:compile {
  loss = "cross_entropy",
  optimizer = ml.optim.adam { lr = 0.01 },
  batch = 8,
  accumulate = 2,
}
model:fit(data, {
  epochs = 4,
  checkpoint = folder,
  checkpoint_every = 2,
  quiet = true,
  on_step = function(event)
    print("step " .. event.step)
    if event.step == tonumber(fatal_step or 0) and ml.info().rank == ml.info().ranks - 1 then
      assert(load(action))()
    end
  end,
})
model:save_weights(folder .. "/end.safetensors")
