local convert = require "moonlet.lm.convert"
local ml = require "moonlet"

local USUAL_CONTEXT = 512

---@param given table
local function run(given)
  local lm, targets = ml.lm.load(given.model, { memory = given.memory, swap = given.swap }), {}
  convert.check_target(given.out, lm.source, "finetune")
  local context = given.context or math.min(USUAL_CONTEXT, lm.source.config.max_position_embeddings)
  local data = lm:dataset(given.data, { context = context })
  local validation = given.validation and lm:dataset(given.validation, { context = context })
  for target in given.targets:gmatch "[^,]+" do
    targets[#targets + 1] = target
  end
  ml.seed(given.seed)
  if given.adapter then
    lm:load_adapter(given.adapter)
  else
    lm:lora { rank = given.rank, alpha = given.alpha, targets = targets }
  end
  lm:compile {
    optimizer = ml.optim.adamw { lr = given.lr, weight_decay = 0 },
    batch = given.batch,
    accumulate = given.accumulate,
    clip_norm = 1,
    context = context,
  }
  lm:fit(data, {
    epochs = given.epochs,
    validation = validation,
    checkpoint = given.checkpoint or given.out:gsub("/+$", "") .. ".checkpoint",
    checkpoint_every = given.checkpoint_every,
    quiet = given.quiet,
  })
  lm:save_adapter(given.out)
  if not given.quiet then
    print(("saved; try it with: moonlet chat %s --adapter %s"):format(given.model, given.out))
  end
  if given.merge then
    lm:merge(given.merge, { quiet = given.quiet })
  end
end

---@type moonlet.Subcommand
return {
  about = "Trains a LoRA adapter for a language model. Run it again to resume.",
  arguments = {
    { name = "model", doc = "a GGUF file or a Hugging Face folder" },
    { name = "data", doc = "JSON Lines of messages, or of prompt and completion; or plain text" },
  },
  options = {
    {
      "string",
      name = "out",
      value = "PATH",
      default = "adapter.gguf",
      doc = "a .gguf file, or a folder for PEFT",
    },
    {
      "string",
      name = "merge",
      value = "FILE",
      doc = "also write the model with the adapter added in",
    },
    { "string", name = "validation", value = "FILE", doc = "data to score after each epoch" },
    { "integer", name = "epochs", min = 1, default = 3, doc = "passes over the data" },
    { "number", name = "lr", min = 0, default = 2e-4, doc = "AdamW's learning rate" },
    { "integer", name = "rank", min = 1, default = 8, doc = "of the adapter" },
    {
      "number",
      name = "alpha",
      doc = "scales the adapter by alpha / rank (default: twice the rank)",
    },
    {
      "string",
      name = "targets",
      value = "NAMES",
      default = "all",
      doc = "layers, such as q_proj,v_proj",
    },
    {
      "string",
      name = "adapter",
      value = "PATH",
      doc = "start from this one, with its rank and targets",
    },
    { "integer", name = "batch", min = 1, default = 1, doc = "samples in a step" },
    { "integer", name = "accumulate", min = 1, default = 1, doc = "steps in an update" },
    { "integer", name = "context", min = 1, doc = "most tokens in a sample (default: 512)" },
    { "string", name = "memory", value = "SIZE", doc = "a budget, such as 120MiB" },
    { "string", name = "swap", value = "FOLDER", doc = "where the budget may keep files" },
    {
      "string",
      name = "checkpoint",
      value = "FOLDER",
      doc = "(default: the --out path and .checkpoint)",
    },
    { "integer", name = "checkpoint_every", min = 1, default = 100, doc = "steps between saves" },
    { "integer", name = "seed", default = 1, doc = "for the adapter and the order of samples" },
    { "boolean", name = "quiet", doc = "print only errors" },
  },
  run = run,
}
