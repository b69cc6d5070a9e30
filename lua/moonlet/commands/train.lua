local check = require "moonlet.check"
local core = require "moonlet.core"
local json = require "moonlet.json"
local ml = require "moonlet"
local networks = require "moonlet.program.networks"
local paths = require "moonlet.program.paths"
local samples = require "moonlet.program.samples"
local text = require "moonlet.text"

local USUAL_RATE, USUAL_STEPS, FEWEST_EPOCHS, MOST_EPOCHS = 3e-3, 1500, 3, 60
local MOST_CONFUSED_CLASSES = 4096
local SAMPLES = { "table", "images", "audio", "mnist" }

---@class moonlet.Training
---@field model moonlet.Model
---@field train any
---@field validation? any
---@field test? any
---@field earlier_epochs? integer
---@field goal string the first line to print
---@field options table for fit

---Before any work is done that could be lost.
---@param given table
local function check_out(given)
  paths.check_writable(given.out)
  local goes_on = given.model and core.same_file(given.model, given.out)
  for _, name in ipairs { "model.json", "history.csv", "history.svg" } do
    if json.exists(given.out .. "/" .. name) and not (given.force or goes_on) then
      local held = name == "model.json" and "a model" or name
      check.fail(
        "%s: it holds %s; choose another --out, or replace it with --force",
        given.out,
        held
      )
    end
  end
end

---Compiles a model that has no optimizer of its own, and settles the number of epochs.
---@param model moonlet.Model
---@param given table
---@param count integer of training samples
local function prepare(model, given, count)
  given.batch = model:optimizer() and model:plan().samples
    or given.batch
    or count > 20000 and 128
    or 32
  local steps = math.ceil(count / given.batch)
  given.epochs = given.epochs
    or math.min(math.max(USUAL_STEPS // steps, FEWEST_EPOCHS), MOST_EPOCHS)
  if not model:optimizer() then
    local lr = given.lr or USUAL_RATE
    local schedule = ml.schedule.cosine { lr = lr, to = lr / 20, steps = steps * given.epochs }
    networks.compile(model, given, ml.optim.adamw { lr = schedule })
  elseif given.lr then
    model:optimizer():set { lr = given.lr }
  end
end

---@param task moonlet.Task
---@param names string[] of the classes
---@return string
local function goal_of(task, names)
  local goal = task.outputs == 1 and "a quantity"
    or ("%d classes%s"):format(
      task.outputs,
      #names > 0 and " (" .. text.list(names, 8) .. ")" or ""
    )
  return text.plain(("Learning %s from %s numbers"):format(goal, text.shape(task.input)))
end

---@param given table
---@return moonlet.Model
local function load_saved(given)
  local model = ml.load(given.model, networks.settings(given))
  local decided = { "--size", "--grey" }
  decided[#decided + 1] = model:schema().source and "--seconds"
  decided[#decided + 1] = model:schema().columns and "--task"
  for _, flag in ipairs(decided) do
    if given.typed[flag] then
      check.fail("%s: %s does not apply: it reads data as it did before", given.model, flag)
    end
  end
  return model
end

---@param given table
---@return moonlet.Training
local function training_on_samples(given)
  local is_saved = given.model and paths.kind(given.model) == "model"
  local model = is_saved and load_saved(given) or nil
  local task, train, validation = require "moonlet.program.task"(given, model)
  model = model
    or given.model and networks.from_script(given, task)
    or networks.suited_to(task, train)
  prepare(model, given, #train)
  return {
    model = model,
    train = train,
    validation = validation,
    goal = goal_of(task, train:classes()),
    options = {
      epochs = given.epochs,
      checkpoint = given.checkpoint,
      keep_best = validation ~= nil and not given.memory,
    },
  }
end

---@param training moonlet.Training
local function introduce(training)
  local counts = "%s\n%s samples train, and %s validate\n\n%s\n"
  local train, validation = text.count(#training.train), text.count(#(training.validation or {}))
  print(counts:format(training.goal, train, validation, training.model:summary()))
end

---A squared error falls through powers of ten.
---@param history moonlet.Epoch[]
---@return moonlet.Plot
local function plot_loss(history)
  return ml.plot(history, { log = history[1].loss > 100 * history[#history].loss })
end

---@param what string
---@param metrics? table
---@return string
local function quality(what, metrics)
  if metrics and metrics.accuracy then
    return (", with a %s accuracy of %s"):format(what, text.percent(metrics.accuracy))
  elseif metrics and metrics.mean_error then
    return (", with a mean %s error of %s"):format(what, text.metric(metrics.mean_error))
  end
  return ""
end

---@param training moonlet.Training
---@param result table
local function conclude(training, result)
  if #result.history > 1 then
    print(("\n%s\n"):format(plot_loss(result.history)))
  end
  local classes = training.model:outputs()[1]:size(-1)
  if result.validation and result.validation.accuracy and classes <= MOST_CONFUSED_CLASSES then
    print(("%s\n"):format(training.model:confusion(training.validation)))
  end
  local done = result.out and ("Saved epoch %d in %s"):format(result.epoch, text.plain(result.out))
    or ("Finished epoch %d"):format(result.epoch)
  print(done .. quality("validation", result.validation) .. quality("test", result.test))
end

---@param given table
---@return moonlet.Training
local function set_up(given)
  local kind = paths.kind(given.data)
  paths.refuse_unsuited_flags(given, given.data, kind)
  if kind == "mnist" and given.typed["--validation"] and given.validation > 0 then
    check.fail("%s: --validation can only be 0 for it, since its test set validates", given.data)
  end
  given.out = given.out or kind ~= "ini" and "model" or nil
  if given.out then
    check_out(given)
  elseif given.force then
    check.fail("%s: --force applies only with --out", given.data)
  end
  ml.seed(given.seed)
  return kind == "ini" and require("moonlet.program.ini").training(given)
    or training_on_samples(given)
end

---@param given table
local function run(given)
  local training = set_up(given)
  local model, options = training.model, training.options
  options.validation, options.quiet = training.validation, given.quiet or given.json or false
  if not options.quiet then
    introduce(training)
  end
  local history = model:fit(training.train, options)
  if given.out then
    model:save(given.out)
    history:csv(given.out .. "/history.csv")
    plot_loss(history):svg(given.out .. "/history.svg")
  end
  local result = {
    out = given.out,
    classes = model:classes(),
    epoch = options.keep_best and history.best or (training.earlier_epochs or 0) + #history,
    history = table.move(history, 1, #history, 1, {}),
    validation = training.validation and model:evaluate(training.validation),
    test = training.test and model:evaluate(training.test),
  }
  if given.json then
    print(json.encode(result))
  elseif not options.quiet then
    conclude(training, result)
  end
end

---@type moonlet.Subcommand
return {
  about = "Trains a network that suits the data, or your own, and saves it for `moonlet predict`.",
  arguments = {
    {
      name = "data",
      doc = "a CSV file, a folder of folders of images or sounds, MNIST's folder, or an INI file",
    },
  },
  options = samples.with_table_options {
    {
      "string",
      name = "out",
      value = "FOLDER",
      doc = "where to save the model (default: model; for an INI file, nowhere)",
    },
    { "boolean", name = "force", doc = "replace a model that is there" },
    {
      "string",
      name = "model",
      value = "PATH",
      only = SAMPLES,
      doc = "a Lua file that returns a model, or a saved model to go on with",
    },
    {
      "string",
      name = "weights",
      value = "FILE",
      only = { "ini" },
      doc = "a .bin file to start from",
    },
    {
      "integer",
      name = "epochs",
      min = 1,
      doc = "passes over the data (default: 3 to 60, by its size)",
    },
    {
      "integer",
      name = "batch",
      min = 1,
      doc = "samples in a step (default: 32, or 128 for much data)",
    },
    { "number", name = "lr", min = 0, doc = "the first learning rate (default: 0.003)" },
    {
      "number",
      name = "validation",
      min = 0,
      default = 0.2,
      only = SAMPLES,
      doc = "the share of samples to hold back",
    },
    { "integer", name = "seed", default = 1, doc = "for the split, the weights and the order" },
    {
      "string",
      name = "memory",
      value = "SIZE",
      doc = "the most that training may take, such as 64MiB",
    },
    { "string", name = "swap", value = "FOLDER", doc = "for what --memory has no room for" },
    {
      "string",
      name = "checkpoint",
      only = SAMPLES,
      value = "FOLDER",
      doc = "save there each epoch; the same command resumes",
    },
    { "boolean", name = "json", doc = "print only the result, as JSON" },
    { "boolean", name = "quiet", doc = "print nothing" },
    {
      "integer",
      name = "size",
      only = { "images" },
      min = 1,
      doc = "the side that images are resized to (default: 64)",
    },
    { "boolean", name = "grey", only = { "images" }, doc = "read images without colour" },
    { "boolean", name = "flip", only = { "images" }, doc = "also train on mirror images" },
    samples.SECONDS_OPTION,
    {
      "string",
      name = "label",
      only = { "table" },
      value = "COLUMN",
      doc = "the column of a table to learn",
    },
    {
      "string",
      name = "task",
      only = { "table" },
      value = "KIND",
      choices = { "classes", "quantity" },
      doc = "what a label of numbers stands for",
    },
  },
  run = run,
}
