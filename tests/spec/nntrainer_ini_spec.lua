local ml = require "moonlet"
local files = require "support.nntrainer"
local support = require "support"
local nntrainer, HEAD, LAYERS, NET = ml.nntrainer, files.HEAD, files.LAYERS, files.NET

-- As Moonlet writes it.
local function rewritten(path)
  local copy = path:gsub("[^/]*$", "copy.ini")
  nntrainer.save_ini(nntrainer.load(path), copy)
  return support.read_file(copy), copy
end

local function refuses(message, text)
  return support.fails(message, files.load, text)
end

describe("an INI file's syntax", function()
  local plain = rewritten(files.write(NET))
  local SAME = {
    ["a byte order mark and CRLF"] = "\239\187\191" .. NET:gsub("\n", "\r\n"),
    ["CR alone, and none at the end"] = NET:gsub("\n", "\r"):sub(1, -2),
    ["capitals"] = NET:upper(),
    ["indentation and blank lines"] = NET:gsub("\n", " \t\n\n\t "):gsub("%[(%a+)%]", "[ %1 ]"),
    ["comments"] = "; a\n" .. NET:gsub("\n", "# b = c ; d\n  # e\n"),
    ["quotes"] = NET:gsub("= (%a+)\n", '= "%1" ; a\n'):gsub("= (%d)\n", "='%1'\n"),
    ["continued lines"] = NET:gsub("fully_", "fully_\\ \n"):gsub("1:1:", "1:\\\r\n   1:"),
    ["a long line"] = NET:gsub("unit = 4", "unit = " .. (" "):rep(100000) .. "4"),
    ["repeated sections and keys"] = NET:gsub("unit = 4", "unit = 9")
      .. "[HIDDEN]\nunit = 4\n[out]",
    ["keys that NNTrainer passes over"] = NET
      .. "[Model]\ntype = KNN\nepsilon = 1\ntensor_type = x",
    ["the old style of optimizer"] = NET:gsub("%[Optimizer%]", "optimizer = adam"),
  }
  for name, text in pairs(SAME) do
    it("may have " .. name, function()
      assert.equal(plain, (rewritten(files.write(text))))
    end)
  end

  it("may have the spellings of earlier releases, but not beside today's", function()
    local form = NET
      .. "%s = L2norm\n%s = 0.005\n[last]\ntype = %s\n[Model]\nloss = mse\n"
      .. "FSU = true\nFSU_path = /\nFSU_lookahead = 1\n"
    local present = form:format("weight_regularizer", "weight_regularizer_constant", "multiout")
    local earlier = form:format("Weight_Decay", "weight_Decay_Lambda", "Output")
    local folder = "path = " .. support.folder()
    assert.equal(
      rewritten(files.write((present:gsub("path = /", folder)))),
      (rewritten(files.write((earlier:gsub("FSU", "memory_swap"):gsub("path = /", folder)))))
    )
    refuses("no property 'memory_swap'", NET .. "[Model]\nmemory_swap = true\nfsu = false")
    refuses("no property 'weight_decay_lambda'", NET .. "weight_decay = 1\nweight_decay_lambda = 1")
  end)

  it("is refused with the file, the line, the section and the key", function()
    local path =
      files.write((NET:gsub("input_shape", "input_\\\nshape"):gsub("unit = 2", "unit = 2x")))
    support.fails(path .. ": line 16: [out]: unit: '2x' is not an integer", nntrainer.load, path)
    for message, addition in pairs {
      ["line 17: [out]: no property 'units'; did you mean 'unit'?"] = "units = 3",
      ["line 17: [out]: 'unit 3' is not of the form key = value"] = "unit 3",
      ["line 17: [out]: unit: has no value"] = "unit = # 3",
      ["line 17: [out]: name: has no value"] = "name = ''",
      ["line 17: [out]: unit: its quote is never closed"] = 'unit = "3',
      ["line 17: [out]: unit: '4' follows its closing quote"] = 'unit = "3"4',
      ["line 17: '[next' is not a heading"] = "[next",
      ["line 17: [empty]: the key 'type' is required"] = "[empty]",
      ["line 18: [next]: type: no layer"] = "[next]\ntype = fully_conected",
      ["line 17: [a+b]: name:"] = "[a+b]\ntype = flatten",
      ["line 18: [model]: no property 'epoch'"] = "[Model]\nepoch = 2",
      ["[model]: optimizer: [Optimizer], on line 4, gives one too"] = "[Model]\noptimizer = sgd",
      ["line 19: [learningratescheduler]: no property 'learning_rat'"] = "[LearningRateScheduler]\n"
        .. "type = constant\nlearning_rat = 1",
      ["[learningratescheduler]: the key 'type' is required"] = "[LearningRateScheduler]",
      ["[train_set]: the key 'path' is required"] = "[train_set]\ntype = file",
      ["[test_set]: type: must be 'file', got 'tflite'"] = "[test_set]\ntype = tflite",
      ["[dataset]: the key 'TrainData' is required"] = "[DataSet]\nValidData = a",
      ["did you mean 'validdata'?"] = "[DataSet]\nTrainData = a\nValData = a",
      ["it is UTF-16, or not text at all"] = "\0",
    } do
      refuses(message, NET .. addition)
    end
    refuses("line 1: 'loss = mse' comes before any heading", "loss = mse\n" .. NET)
    refuses("it has no [Model] section", LAYERS)
    refuses("it has no layers", HEAD)
    support.fails("must end in .ini", nntrainer.load, files.write(NET, "model.txt"))
    support.fails("cannot open", nntrainer.load, support.folder() .. "/none.ini")
  end)

  it("has limits", function()
    local sections, keys = {}, {}
    for i = 1, 4097 do
      sections[i], keys[i] = ("[s%d]\n"):format(i), ("k%d = 1\n"):format(i)
    end
    refuses("line 4097: a file may have at most 4096 sections", table.concat(sections))
    refuses("at most 64 keys", NET .. table.concat(keys))
    refuses("only 4.0 MiB more of INI text", NET .. ("#"):rep(4 * 2 ^ 20))
  end)
end)

describe("an INI file's paths", function()
  it("start from its folder or the working one, and keep their spelling", function()
    local folder = support.shell("realpath " .. support.folder()):match "[^\n]+"
    local text = NET
      .. "[Model]\nepochs = 7\nsave_path = 'My #1.bin'\nsave_best_path = Best [2].bin\n"
      .. "[DataSet]\nTrainData = T.dat\nValidData = /V.dat\nTestData = no\nLabelData = x\n"
      .. "BufferSize = 100\n[test_set]\ntype = File\npath = a|b.dat"
    local path = files.write(text, "model.ini", folder)
    local expected = {
      epochs = 7,
      finished_epochs = 0,
      batch = 4,
      continue_train = false,
      save_path = folder .. "/My #1.bin",
      save_best_path = "Best [2].bin",
      train = folder .. "/T.dat",
      valid = "/V.dat",
      test = "a|b.dat",
    }
    assert.same(expected, nntrainer.settings(nntrainer.load(path)))
    local written, copy = rewritten(path)
    assert.matches('save_path = "My #1.bin"', written, 1, true)
    assert.same(expected, nntrainer.settings(nntrainer.load(copy)))
    local elsewhere = support.folder() .. "/far.ini"
    nntrainer.save_ini(nntrainer.load(path), elsewhere)
    assert.same(expected, nntrainer.settings(nntrainer.load(elsewhere)))
  end)
end)

describe("a backbone", function()
  local BLOCK = "[dense]\ntype = fully_connected\nunit = 3\n"
  local START = "[Model]\nloss = mse\n[in]\ntype = input\ninput_shape = 3\n"

  local function load(texts)
    local folder = support.folder()
    for name, text in pairs(texts) do
      files.write(text, name .. ".ini", folder)
    end
    return nntrainer.load(folder .. "/top.ini")
  end

  it("brings its layers alone, from any depth, and may freeze them", function()
    local model = load {
      top = HEAD
        .. "[]\nbackbone = middle.ini\ntrainable = false\ninput_shape = 9\n"
        .. LAYERS:match "%[out%].*",
      middle = "[Model]\nbatch_size = 99\n[any]\nbackbone = 'inner.ini'",
      inner = LAYERS:match "(.*)%[out%]",
    }
    local before = files.saved(model)
    assert.equal(files.WEIGHT_BYTES + 12, #before)
    assert.equal(4, nntrainer.settings(model).batch)
    model:fit(nntrainer.data(model, files.write(files.samples(8), "a.dat")), { quiet = true })
    local after = files.saved(model)
    assert.equal(before:sub(1, 64), after:sub(1, 64))
    assert.not_equal(before:sub(65, 96), after:sub(65, 96))
  end)

  it("may come twice, unless that makes a link ambiguous", function()
    local twice = START .. "[a]\nbackbone = block.ini\n[b]\nbackbone = block.ini\n"
    assert.equal(2 * 48 + 8, #files.saved(load { top = twice, block = BLOCK }))
    local linked = BLOCK .. "[flat]\ntype = flatten\ninput_layers = dense"
    support.fails("two layers named 'dense'", load, { top = twice, block = linked })
  end)

  it("is refused if it is circular, too deep, empty, wrong or not an INI file", function()
    local top = START .. "[a]\nbackbone = b0.ini"
    local chain = { top = top, b0 = "[x]\nbackbone = b1.ini", b1 = "[x]\nbackbone = b0.ini" }
    support.fails("'b0.ini' would contain itself", load, chain)
    for i = 1, 16 do
      chain["b" .. i] = ("[x]\nbackbone = b%d.ini"):format(i + 1)
    end
    support.fails("nested at most 16 deep", load, chain)
    support.fails("b0.ini: it has no layers", load, { top = top, b0 = "" })
    local message =
      support.fails("b0.ini: line 4: [dense]", load, { top = top, b0 = BLOCK .. "x=1" })
    assert.matches("top.ini: line 7: [a]: backbone: ", message, 1, true)
    refuses("'net.tflite' needs TFLite or NNStreamer", START .. "[a]\nbackbone = net.tflite")
  end)
end)

describe("a model from an INI file", function()
  it("is like any other", function()
    local model, x = files.load(NET), ml.randn { 5, 1, 1, 3 }
    local data = nntrainer.data(model, files.write(files.samples(32), "a.dat"))
    model:fit(data, { epochs = 20, quiet = true })
    assert.equal(1, model:evaluate(data).accuracy)
    support.close(model:predict(x):sum(4), ml.ones { 5, 1, 1 })
    support.same(support.reloaded(model):predict(x), model:predict(x))
    support.fails("did not come from ml.nntrainer.load", nntrainer.settings, model:clone())
  end)

  it("takes the options of compile", function()
    assert.equal(9, files.load(NET, { batch = 9 }):plan().samples)
    support.fails("cannot be met", files.load, NET, nil, { memory = 1 })
    support.fails("did you mean 'resume'", files.load, NET, { resum = true })
  end)
end)

describe("the smallest budget of an INI file", function()
  it("has room for its one-hot labels, and to evaluate", function()
    local text = HEAD
      .. "[a]\ntype = batch_normalization\ninput_shape = 1:16:4\n"
      .. "[b]\ntype = fully_connected\nunit = 12000\nactivation = softmax"
    local refusal = support.fails("cannot be met", files.load, text, { memory = 1 })
    local model = files.load(text, { memory = refusal:match "can is ([%d.]+ %a+)" })
    local labels = ml.randint(12000, { 4, 1, 16 }):one_hot(12000):to "f32"
    local data = ml.data.tensors(ml.randn { 4, 1, 16, 4 }, labels)
    local history = model:fit(data, { validation = data, quiet = true })
    local _, weights = files.saved(model)
    assert.near(files.load(text, weights):evaluate(data).loss, history[1].val_loss, 1e-3)
  end)
end)

describe("a .dat file", function()
  it("is written with floats, and ids one-hot", function()
    local path = support.folder() .. "/a.dat"
    local data =
      ml.data.tensors(ml.tensor({ { 1, 2, 3 }, { 4, 5, 6 } }, "u8"), ml.tensor({ 1, 0 }, "i64"))
    nntrainer.save_data(data, path, { classes = 2 })
    local expected = files.floats { 1, 2, 3, 0, 1, 4, 5, 6, 1, 0 }
    assert.equal(expected, support.read_file(path))
    support.fails("give 'classes'", nntrainer.save_data, data, path)
    support.fails("sample 1: its label is 1", nntrainer.save_data, data, path, { classes = 1 })
    nntrainer.save_data(nntrainer.data(files.load(NET), path), path)
    assert.equal(expected, support.read_file(path))
  end)

  it("is refused if its size fits by chance, but its labels cannot be a cross-entropy's", function()
    local path = files.write(files.samples(12), "a.dat")
    for _, activation in ipairs { "softmax", "sigmoid" } do
      local layer = "[a]\ntype = fully_connected\ninput_shape = 2\nunit = 4\nactivation = "
      local model = files.load(HEAD .. layer .. activation)
      support.fails("is the model's width of 6 floats wrong?", nntrainer.data, model, path)
    end
  end)

  it("streams under a budget, though the budget is larger", function()
    local path = files.write(files.samples(16):rep(4096), "a.dat")
    local held = nntrainer.data(files.load(NET), path)
    local streamed = nntrainer.data(files.load(NET, { memory = "8MiB" }), path)
    support.write_file(path, "")
    assert.equal(0, select(2, held:get(#held)):totable()[1][1][2])
    support.fails("a.dat", streamed.get, streamed, #streamed)
  end)
end)
