local check = require "moonlet.check"
local json = require "moonlet.json"
local ml = require "moonlet"
local networks = require "moonlet.program.networks"
local paths = require "moonlet.program.paths"

local ZOO = { "gpt", "lenet", "lstm", "mlp", "mobilenet", "resnet18" }

---@param given table
---@return moonlet.Model
local function find_model(given)
  local name = given.model
  if json.exists(name) then
    local load = ({ model = ml.load, ini = ml.nntrainer.load })[paths.kind(name)]
    return load and load(name, networks.settings(given)) or networks.from_script(given)
  elseif not check.set_of(ZOO)[name] then
    check.fail(
      "%s: there is no such file or folder, and the zoo has %s",
      name,
      table.concat(ZOO, ", ")
    )
  end
  return require("moonlet.models." .. name)()
end

---@param given table
local function run(given)
  local model = find_model(given)
  if json.exists(given.model) and paths.kind(given.model) == "ini" then
    if given.optimizer then
      check.fail("%s: --optimizer does not apply to it; its [Optimizer] decides", given.model)
    end
  elseif given.optimizer == "none" then
    model:compile(networks.settings(given))
  elseif given.optimizer or not model:optimizer() then
    networks.compile(model, given, ml.optim[given.optimizer or "adam"]())
  end
  local plan = model:plan()
  if given.svg then
    plan:svg(given.svg)
  end
  if given.json then
    plan.steps, plan.buffers = nil, nil
  end
  print(given.json and json.encode(plan) or plan)
end

---@type moonlet.Subcommand
return {
  about = "Shows the memory that a training step takes, without training.",
  arguments = {
    {
      name = "model",
      doc = "a saved model, an INI file, a Lua file that returns one, or "
        .. table.concat(ZOO, ", "),
    },
  },
  options = {
    { "integer", name = "batch", min = 1, doc = "samples in a step (default: the model's, or 32)" },
    { "string", name = "memory", value = "SIZE", doc = "a budget to meet, such as 64MiB" },
    { "string", name = "swap", value = "FOLDER", doc = "for what --memory has no room for" },
    {
      "string",
      name = "optimizer",
      value = "KIND",
      choices = { "adam", "sgd", "none" },
      doc = "in place of the model's own or adam",
    },
    { "string", name = "svg", value = "FILE", doc = "draw the arena over time" },
    { "boolean", name = "json", doc = "print JSON, with sizes in bytes" },
  },
  run = run,
}
