-- The module. Most of it is in C; the parts in Lua load when they are first called.
local core = require "moonlet.core"

local ml = core.ml
if getmetatable(ml) then
  return ml
end

if core.rank ~= 0 then
  require("moonlet.ranks").silence()
end

---@param target table
---@param module string
---@param names string[]
local function delegate(target, module, names)
  for _, name in ipairs(names) do
    target[name] = core.delegate(require, "moonlet." .. module, name)
  end
end

delegate(ml, "model", { "model" })
delegate(ml.nn, "define", { "define", "time_distributed" })
delegate(core.model_methods, "model", { "compile", "freeze", "unfreeze", "quantize" })
delegate(core, "gguf", { "decode_metadata", "write_with_metadata" })
delegate(core.model_methods, "fit", { "fit", "evaluate" })
delegate(core.model_methods, "reports", { "summary", "profile" })
delegate(core.model_methods, "plan", { "plan" })
delegate(ml, "pictures.plot", { "plot" })
delegate(ml, "pictures.image", { "image" })
delegate(core.model_methods, "pictures.confusion", { "confusion" })
delegate(core.model_methods, "pictures.graph", { "svg" })
delegate(core.model_methods, "data", { "classes", "schema" })
delegate(core.data_methods, "data", { "classes", "schema", "split" })
delegate(ml.data, "data", { "csv" })
ml.lm = {}
delegate(ml.lm, "lm.init", { "load" })
ml.loss = {}
delegate(ml.loss, "loss_kinds", core.loss_names)

---@param namespace table
---@param title string
local function suggest_names(namespace, title)
  setmetatable(namespace, {
    __index = function(_, key)
      -- Tools that inspect tables probe for positions and for names such as _NAME.
      if type(key) == "string" and key:sub(1, 1) ~= "_" then
        core.unknown(title .. " has no", key, namespace)
      end
    end,
  })
end

suggest_names(ml, "ml")
suggest_names(ml.nn, "nn")
for _, name in ipairs { "data", "lm", "loss", "nntrainer", "optim", "planner", "schedule" } do
  suggest_names(ml[name], "ml." .. name)
end

return ml
