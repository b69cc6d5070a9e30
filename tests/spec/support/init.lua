-- Helpers for specs: local support = require "support"
--
--   support.close(actual, expected [, tolerance])  tensors, nested lists, numbers or tables of them
--   support.same(actual, expected)                 the same, exactly
--   support.fails(text, fn, ...)                   fn raises a message that holds `text`; gives it
--   support.folder()                               a new folder, removed when the specs end
--   support.check_gradients(subject, inputs [, { tolerance, step, probes }])
--   support.check_round_trip(subject, inputs)      saves, loads, and expects the same bits
--   support.reloaded(model)                        saves it, and gives what ml.load makes of that
--   support.model_of(subject, inputs)              gives a model, and the inputs as tensors
--   support.run(arguments [, input])               runs the program; gives its output and status
--   support.shell(command), quote(word), read_file(path), write_file(path, contents)
--   support.read_tree(folder), write_tree(folder, tree)   path to contents, for all in it
--   support.soak_count(quick, full), soak_report(count, what)   in a spec that is tagged #soak
--
-- A subject is a layer, a model or a function of symbols. `inputs` is a list with a tensor or a
-- shape (for normal random numbers) for each input, batch included:
--
--   support.check_gradients(nn.linear { units = 3 }, { { 4, 5 } })
--   support.check_gradients(function(x, ids) return x:gather(ids, 2) end, { { 4, 5 }, ids })
--
-- Run one file with: lua5.4 tests/spec/run.lua tests/spec/NAME_spec.lua
local support = {}

for _, part in ipairs { "compare", "system", "models", "soak" } do
  for name, helper in pairs(require("support." .. part)) do
    support[name] = helper
  end
end

return support
