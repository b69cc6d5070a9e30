local check = require "moonlet.check"
local core = require "moonlet.core"
local json = require "moonlet.json"
local ml = require "moonlet"
local networks = require "moonlet.program.networks"
local paths = require "moonlet.program.paths"
local samples = require "moonlet.program.samples"
local text = require "moonlet.text"

local USUAL_RATE, USUAL_STEPS, FEWEST_EPOCHS, MOST_EPOCHS = 3e-3, 1500, 3, 60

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

---@param model moonlet.Model
---@param task moonlet.Task
---@param train any
---@param validation? any
local function introduce(model, task, train, validation)
  local names = train:classes()
  local goal = task.outputs == 1 and "a quantity"
    or ("%d classes%s"):format(
      task.outputs,
      #names > 0 and " (" .. text.list(names, 8) .. ")" or ""
    )
  print(text.plain(("Learning %s from %s numbers"):format(goal, text.shape(task.input))))
  local counts = "%s samples train, and %s validate"
  print(counts:format(text.count(#train), text.count(validation and #validation or 0)))
  print(("\n%s\n"):format(model:summary()))
end

---A squared error falls through powers of ten.
---@param history moonlet.Epoch[]
---@return moonlet.Plot
local function plot_loss(history)
  return ml.plot(history, { log = history[1].loss > 100 * history[#history].loss })
end

---@param model moonlet.Model
---@param result table
---@param validation? any
local function conclude(model, result, validation)
  if #result.history > 1 then
    print(("\n%s\n"):format(plot_loss(result.history)))
  end
  local metrics = result.validation or {}
  if metrics.accuracy then
    print(("%s\n"):format(model:confusion(validation)))
  end
  local quality = metrics.accuracy
      and ", with a validation accuracy of " .. text.percent(metrics.accuracy)
    or metrics.mean_error
      and ", with a mean validation error of " .. text.metric(metrics.mean_error)
  print(("Saved epoch %d in %s%s"):format(result.epoch, text.plain(result.out), quality or ""))
end

---@param given table
local function run(given)
  check_out(given)
  ml.seed(given.seed)
  local is_saved = given.model and paths.kind(given.model) == "model"
  local model = is_saved and ml.load(given.model, networks.settings(given)) or nil
  local task, train, validation = require "moonlet.program.task"(given, model)
  model = model
    or given.model and networks.from_script(given, task)
    or networks.suited_to(task, train)
  prepare(model, given, #train)
  local quiet, keep_best =
    given.quiet or given.json or false, validation ~= nil and not given.memory
  if not quiet then
    introduce(model, task, train, validation)
  end
  local history = model:fit(train, {
    epochs = given.epochs,
    validation = validation,
    checkpoint = given.checkpoint,
    keep_best = keep_best,
    quiet = quiet,
  })
  model:save(given.out)
  history:csv(given.out .. "/history.csv")
  plot_loss(history):svg(given.out .. "/history.svg")
  local result = {
    out = given.out,
    classes = model:classes(),
    epoch = keep_best and history.best or #history,
    history = table.move(history, 1, #history, 1, {}),
    validation = validation and model:evaluate(validation),
  }
  if given.json then
    print(json.encode(result))
  elseif not quiet then
    conclude(model, result, validation)
  end
end

---@type moonlet.Subcommand
return {
  about = "Trains a network that suits the data, or your own, and saves it for `moonlet predict`.",
  arguments = {
    {
      name = "data",
      doc = "a CSV file, a folder of folders of images or sounds, or MNIST's folder",
    },
  },
  options = samples.with_table_options {
    {
      "string",
      name = "out",
      value = "FOLDER",
      default = "model",
      doc = "where to save the model",
    },
    { "boolean", name = "force", doc = "replace a model that is there" },
    {
      "string",
      name = "model",
      value = "PATH",
      doc = "a Lua file that returns a model, or a saved model to go on with",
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
      value = "FOLDER",
      doc = "save there each epoch; the same command resumes",
    },
    { "boolean", name = "json", doc = "print only the result, as JSON" },
    { "boolean", name = "quiet", doc = "print nothing" },
    {
      "integer",
      name = "size",
      min = 1,
      doc = "the side that images are resized to (default: 64)",
    },
    { "boolean", name = "grey", doc = "read images without colour" },
    { "boolean", name = "flip", doc = "also train on mirror images" },
    { "number", name = "seconds", min = 0, doc = "the length of sound to keep (default: 1)" },
    { "string", name = "label", value = "COLUMN", doc = "the column of a table to learn" },
    {
      "string",
      name = "task",
      value = "KIND",
      choices = { "classes", "quantity" },
      doc = "what a label of numbers stands for",
    },
  },
  run = run,
}
