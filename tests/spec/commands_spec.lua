local ml = require "moonlet"
local json = require "moonlet.json"
local lfs = require "lfs"
local media = require "support.media"
local support = require "support"

local program = support.shell("realpath " .. support.build .. "/moonlet"):match "[^\n]+"
local folder = support.folder()

local function write(name, contents)
  return support.write_file(folder .. "/" .. name, contents)
end

-- Runs a command line in the folder; gives its output, its status and its errors.
local function moonlet(words)
  local line = ("cd %s && %s %s 2>errors"):format(
    support.quote(folder),
    support.quote(program),
    words
  )
  local output, status = support.shell(line)
  return output, status, support.read_file(folder .. "/errors")
end

local function succeeds(words)
  local output, status, errors = moonlet(words)
  assert.same({ "", 0 }, { errors, status })
  return output
end

local function result(words)
  return assert(json.decode(succeeds(words .. " --json")))
end

local function fails(message, words, status)
  local output, actual, errors = moonlet(words)
  assert.matches(message, errors, 1, true)
  assert.same({ "", status or 1 }, { output, actual })
end

local rows = { "name,day,size,colour,kind,price,grade" }
for i = 1, 100 do
  local size, red = i * 37 % 101, i % 2 == 0
  local cells = { "n" .. i, "2024-01-02", size, red and "red" or "blue" }
  cells[5], cells[6], cells[7] = red and "=pear" or "fig\27[2J", 1000 * size + 50000, red and 5 or 2
  rows[i + 1] = table.concat(cells, ",")
end
write("fruit.csv", table.concat(rows, "\n"))
local FRUIT = "train fruit.csv --force --ignore name,day,"

describe("moonlet train and predict", function()
  it("classify a table, and keep its names as text", function()
    local output = succeeds(FRUIT .. "price,grade --label kind --epochs 20")
    assert.matches("80 samples train, and 20 validate.*accuracy of 100.00%%\n$", output)
    assert.not_matches("\27", output)
    assert.matches("^epoch,step,loss", support.read_file(folder .. "/model/history.csv"))
    write("new.csv", "colour,day,size\nred,2025-05-05,3\nblue,2025-05-05,\n")
    local expected = "^row,class,confidence\n1,'=pear,[%d.]+\n2,fig%?%[2J,[%d.]+\n$"
    assert.matches(expected, succeeds "predict model new.csv --empty mean")
    fails("column 'size': the cell has no value; --empty mean", "predict model new.csv")
  end)

  it("tell quantities from numbered classes", function()
    assert.same({ "2", "5" }, result(FRUIT .. "kind,price --label grade --epochs 1").classes)
    assert.same({}, result(FRUIT .. "kind,price --label grade --task quantity --epochs 1").classes)
    assert.is_true(result(FRUIT .. "kind,grade --label price").validation.mean_error < 2000)
    write("new.csv", "size,colour\n50,red\n")
    assert.near(100000, result("predict model new.csv").value, 3000)
  end)

  it("make no class of a missing label", function()
    write("gaps.csv", "a,y,z\n" .. ("1,0,-1\n2,1,1\n3,NA,NA\n"):rep(5))
    local line = "train gaps.csv --force --epochs 1 --empty skip "
    assert.same({ "0", "1" }, result(line .. "--label y --ignore z").classes)
    fails("column 'z' has cells such as NA", line .. "--label z --ignore y --task classes")
  end)

  it("read a mark for an empty cell as training did", function()
    write("marked.csv", "c,land,y\n" .. ("u,NA,p\nv,NO,q\n?,NA,q\n"):rep(5))
    succeeds "train marked.csv --force --label y --categorical land --empty mean --epochs 1"
    local marked = succeeds "predict model marked.csv --empty mean"
    write("blank.csv", "c,land\n" .. ("u,NA\nv,NO\n,NA\n"):rep(5))
    assert.equal(succeeds "predict model blank.csv --empty mean", marked)
    write("new.csv", "c,land\nw,NA\n")
    fails("'w' was not in the training data", "predict model new.csv --empty mean")
  end)

  it("go on with classes that are written with a decimal mark", function()
    write("marks.csv", "a,y\n" .. ("1,0.0\n2,1.0\n"):rep(5))
    succeeds "train marks.csv --label y --epochs 1 --out marks"
    local again = result "train marks.csv --model marks --epochs 1 --out marks"
    assert.same({ "0.0", "1.0" }, again.classes)
  end)

  it("take a folder of sounds for that, whatever covers lie in it", function()
    lfs.mkdir(folder .. "/words")
    for name, hertz in pairs { no = 300, yes = 900 } do
      lfs.mkdir(folder .. "/words/" .. name)
      write("words/" .. name .. "/Folder.jpg", media.jpeg(1))
      for i = 1, 3 do
        write(("words/%s/take%d.wav"):format(name, i), media.wav(hertz, 0.2, 16000, 1))
      end
    end
    succeeds "train words --seconds 0.2 --epochs 1 --out ear"
    assert.matches("log%-mel", result("inspect ear").source)
  end)

  it("classify images", function()
    ml.seed(1)
    lfs.mkdir(folder .. "/photos")
    for name, level in pairs { dark = 0, light = 0.7 } do
      lfs.mkdir(folder .. "/photos/" .. name)
      for i = 1, 10 do
        ml.image(ml.rand { 3, 9 + i, 12 } * 0.3 + level)
          :png(("%s/photos/%s/%d.PNG"):format(folder, name, i))
      end
    end
    assert.equal(
      1,
      result("train photos --size 8 --epochs 40 --out eye --memory 1MiB").validation.accuracy
    )
    local answer = result "predict eye photos/light/3.PNG"
    assert.same({ "photos/light/3.PNG", "light" }, { answer.file, answer.class })
    assert.same({ name = "dark", samples = 10 }, result("inspect photos").class_counts[1])
    fails("a subfolder for each class", "train photos/dark --out none")
  end)

  it("take a folder like MNIST's", function()
    lfs.mkdir(folder .. "/digits")
    for _, part in ipairs { "digits/train", "digits/t10k" } do
      local pixels = ("\0"):rep(64) .. ("\255"):rep(64)
      write(part .. "-images-idx3-ubyte", (">I4I4I4I4"):pack(0x803, 2, 8, 8) .. pixels)
      write(part .. "-labels-idx1-ubyte", (">I4I4"):pack(0x801, 2) .. "\0\2")
    end
    assert.equal(1, result("train digits --force").validation.accuracy)
    assert.matches("\n1,0,.*\n2,2,", succeeds "predict model digits")
    assert.equal(2, result("inspect digits").test_samples)
    assert.same({ 2, 8, 8 }, result("inspect digits/t10k-images-idx3-ubyte").tensors[1].shape)
  end)

  it("train the user's model, resume, and go on with a saved one", function()
    write(
      "net.lua",
      [[local ml, task = require "moonlet", ...
      return ml.model { input = task.input, ml.nn.linear { units = task.outputs } }]]
    )
    local line = FRUIT .. "price,grade --label kind --model net.lua --epochs 2 --checkpoint run"
    assert.same(result(line).history, result(line).history) -- seconds too
    succeeds "train fruit.csv --model model --epochs 1 --quiet"
    local saved = result "inspect model"
    assert.same({ 8, 9, "kind" }, { saved.weights, saved.updates, saved.label })
    assert.equal("checkpoint", result("inspect run").kind)
  end)

  it("refuse before anything is lost, with advice in flags", function()
    succeeds(FRUIT .. "price,grade --label kind --epochs 1 --quiet")
    fails("replace it with --force", "train fruit.csv --label kind")
    write("history.csv", "mine")
    fails("it holds history.csv", "train fruit.csv --label kind --out .")
    fails("'fruit.csv' is not a folder", "train fruit.csv --label kind --out fruit.csv/a/b")
    fails("--label: name, size, colour", "train fruit.csv --force")
    fails("--ignore day", "train fruit.csv --force --label kind")
    fails("'name' has 100 different texts", "train fruit.csv --force --label kind --ignore day")
    fails("cannot be met", FRUIT .. " --label kind --memory 100 --quiet")
    fails("absent.csv: No such file", "train absent.csv --force")
    fails("did you mean '--epochs'", "train fruit.csv --epoch 2", 2)
  end)

  it("refuse a flag that does not apply", function()
    fails("fruit.csv: --flip does not apply to it, only to images", "train fruit.csv --flip")
    fails("--weights does not apply", "train fruit.csv --weights a.bin")
    fails("photos: --label does not apply to it, only to a table", "train photos --label kind")
    fails("--no-header does not apply", "train words --no-header")
    fails("--validation can only be 0", "train digits --validation 0.2")
    fails("eye: --size does not apply", "train photos --model eye --size 9 --out eye")
    fails("--empty does not apply", "predict eye photos --empty mean")
  end)
end)

describe("the subcommands, on an INI file", function()
  local files = require "support.nntrainer"
  local SETS = "[train_set]\ntype = file\npath = train.dat\n"
  local SAVING = "[Model]\nepochs = 12\nsave_path = last.bin\nsave_best_path = best.bin\n"
    .. "[valid_set]\ntype = file\npath = few.dat\n[test_set]\ntype = file\npath = few.dat\n"
  write("train.dat", files.samples(32))
  write("few.dat", files.samples(8))
  write("bare.ini", files.NET .. SETS)
  write("net.ini", files.NET .. SETS .. SAVING)

  local function position_in(name)
    return { ("<I4I4"):unpack(support.read_file(folder .. "/" .. name):sub(-8)) }
  end

  it("train with its data, and write its files", function()
    local trained, best = result "train net.ini", nil
    assert.same(
      { 12, 1, 1 },
      { #trained.history, trained.validation.accuracy, trained.test.accuracy }
    )
    assert.same({ 12, 96, 9 }, position_in "last.bin")
    for _, epoch in ipairs(trained.history) do
      best = epoch.val_accuracy == 1 and (not best or epoch.val_loss < best.val_loss) and epoch
        or best
    end
    assert.equal(best.epoch, position_in("best.bin")[1])
    assert.matches("saving to .*last.bin and best.bin.*test accuracy", succeeds "train net.ini")
  end)

  it("predict with its weights", function()
    local answers = succeeds "predict net.ini few.dat"
    assert.matches("^row,value_1,value_2\n1,0%.9%d+,", answers)
    write("one.f32", files.samples(1):sub(1, 12))
    local one = result "predict bare.ini one.f32 --weights last.bin"
    assert.near(tonumber(answers:match "\n1,([%d.]+)"), one.value_1, 1e-6)
    fails("name its .bin file with --weights", "predict bare.ini few.dat")
  end)

  it("go on as an unbroken run would, with continue_train", function()
    local unbroken = support.read_file(folder .. "/last.bin")
    write("more.ini", files.NET .. SETS .. SAVING .. "[Model]\ncontinue_train = true")
    fails("it is from epoch 12", "train more.ini")
    succeeds "train net.ini --epochs 5 --quiet"
    assert.equal(12, result("train more.ini").epoch)
    assert.equal(unbroken, support.read_file(folder .. "/last.bin"))
  end)

  it("take flags in place of its settings", function()
    assert.matches("saving nothing", succeeds "train bare.ini")
    local still = result "train bare.ini --weights last.bin --lr 0 --epochs 2 --batch 32 --out kept"
    assert.near(still.history[1].loss, still.history[2].loss, 1e-6)
    assert.is_true(still.history[1].loss < 0.1)
    assert.equal(2, result("inspect kept").updates)
    fails("--validation does not apply", "train bare.ini --validation 0.2")
    fails("--force applies only with --out", "train bare.ini --force")
    write("hungry.ini", files.NET)
    fails("it names no data", "train hungry.ini")
  end)

  it("drop a partial batch, as NNTrainer does", function()
    assert.equal(6, result("train bare.ini --batch 5 --epochs 1").history[1].step)
    fails("fewer samples than one batch of 33", "train bare.ini --batch 33 --quiet")
  end)

  it("say so if it has no loss", function()
    write("aimless.ini", files.NET .. SETS .. "[Model]\nloss = none")
    fails("the model has no loss, so it takes no labels", "train aimless.ini")
    write("aimless.ini", files.NET .. SETS .. "[Model]\nloss = none\n[in]\ninput_shape = 5")
    fails("it has no loss; give [Model] one", "train aimless.ini")
  end)

  it("plan and inspect it", function()
    assert.same(
      { 4, 7 },
      { result("plan net.ini").samples, result("plan net.ini --batch 7").samples }
    )
    fails("--optimizer does not apply", "plan net.ini --optimizer sgd")
    local report = result "inspect net.ini"
    assert.same(
      { 26, 32, 8, 12 },
      { report.weights, report.samples, report.valid_samples, report.epochs }
    )
    assert.matches("\nhidden ", succeeds "inspect net.ini")
  end)
end)

describe("moonlet plan", function()
  it("agrees with model:plan, and meets a budget", function()
    local model = require "moonlet.models.lenet"()
    model:compile { loss = "cross_entropy", optimizer = ml.optim.adam(), batch = 64 }
    assert.equal(model:plan().weights, result("plan lenet --batch 64").weights)
    assert.is_true(result("plan lenet --batch 64 --memory 1.5MiB --svg a.svg").peak <= 1.5 * 2 ^ 20)
    assert.matches("Arena of", support.read_file(folder .. "/a.svg"))
    assert.equal(0, result("plan lenet --optimizer none").optimizer)
    model:save(folder .. "/lenet5")
    assert.matches("64 samples", succeeds "plan lenet5")
    assert.equal(3, result("plan lenet5 --batch 3").samples)
    fails("the zoo has gpt", "plan lenet6")
  end)

  it("takes a Lua file", function()
    write("mlp.lua", 'return require "moonlet.models.mlp"')
    assert.equal(32, result("plan mlp.lua").samples)
    write("none.lua", "return 1")
    fails("must return a model", "plan none.lua")
  end)
end)

describe("moonlet inspect", function()
  it("lists tensors", function()
    ml.write(folder .. "/w.safetensors", { ["a\27"] = ml.ones { 2, 3 } })
    assert.matches("\na%? +f32 +2x3 +24 B", succeeds "inspect w.safetensors")
    ml.write(folder .. "/w.gguf", { w = ml.ones { 2, 32 } }, { ["general.name"] = "tiny" })
    local report = result "inspect w.gguf"
    assert.same(
      { "GGUF", 64, "tiny" },
      { report.kind, report.values, report.metadata["general.name"] }
    )
  end)

  it("reads a Hugging Face folder", function()
    lfs.mkdir(folder .. "/hub")
    write("hub/config.json", '{ "model_type": "llama" }')
    for _, shard in ipairs { "a", "b" } do
      ml.write(("%s/hub/%s.safetensors"):format(folder, shard), { [shard] = ml.ones { 2 } })
    end
    assert.matches("values +4\n.*model_type +llama\n", succeeds "inspect hub")
  end)

  it("shows what it can of a table", function()
    assert.matches("colour +2 categories: blue, red.*\nday +'2024", succeeds "inspect fruit.csv")
  end)

  it("counts the records of JSON Lines", function()
    write("a.jsonl", '{"text":"a"}\n\n{"messages":[]}\n')
    assert.matches("samples +2\nfields +messages, text\n", succeeds "inspect a.jsonl")
    write("a.jsonl", '{"text":"a"}\n{"text"\n')
    fails("a.jsonl: line 2: ", "inspect a.jsonl")
  end)

  it("runs no script, and names what it cannot read", function()
    write("run.lua", "print 'ran'")
    fails("runs no code", "inspect run.lua")
    write("junk.bin", "not tensors at all")
    fails("junk.bin", "inspect junk.bin")
    lfs.mkdir(folder .. "/empty")
    fails("holds no model", "inspect empty")
  end)
end)

describe("every subcommand", function()
  it("has help", function()
    for name in succeeds("--help"):match("commands:(.*)"):gmatch "\n  (%a+)" do
      assert.matches("^usage: moonlet " .. name, succeeds(name .. " --help"))
    end
  end)

  it("fails if its output is lost", function()
    assert.equal(ml.info().version, result("info").version)
    fails("cannot write the output", "info >/dev/full")
  end)
end)
