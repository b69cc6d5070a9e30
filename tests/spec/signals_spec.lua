-- The subcommands that train save before a signal ends them. Scripts are in checkpoint_spec.lua.
local json = require "moonlet.json"
local support = require "support"
local tiny = require "support.language_models"

local ENDINGS = { INT = { "exit", 130 }, TERM = { "signal", 15 } }

local rows, chats = { "size,kind" }, {}
for position = 1, 400 do
  rows[position + 1] = position .. (position % 2 == 0 and ",fig" or ",pear")
  chats[position] = position <= 20 and { "Say " .. position, tostring(position) } or nil
end

local TABLE = support.write_file(support.folder() .. "/t.csv", table.concat(rows, "\n"))
local COMMANDS = {
  train = "--label kind --batch 1 " .. TABLE,
  finetune = ("--checkpoint-every 1000000 %s %s"):format(tiny.folder "llama", tiny.chats(chats)),
}

-- Sends the signal once an epoch has ended. Gives the output, and how the program ended.
local function interrupt(line, signal)
  local pipe = assert(io.popen(("echo $$; exec %s/moonlet %s 2>&1"):format(support.build, line)))
  local process, output = pipe:read "n", ""
  repeat
    output = output .. assert(pipe:read "L", output)
  until output:find "\nepoch %d+/%d+  "
  support.shell(("kill -%s %d"):format(signal, process))
  output = output .. pipe:read "a"
  return output, { select(2, pipe:close()) }
end

-- From outside, the scheduler decides where a signal lands, so this one comes from within a step.
local SIGNAL_IN_SECOND_STEP = [[
  local fit = require "moonlet.fit"
  local fit_with = fit.fit_with
  function fit.fit_with(hooks, model, data, options)
    function options.on_step(event)
      if event.step == 2 then io.popen("kill -%s $PPID"):close() end
    end
    return fit_with(hooks, model, data, options)
  end
  local words = {}
  for word in (%q):gmatch "%%S+" do words[#words + 1] = word end
  os.exit(require "moonlet.cli"({ run = pcall }, words))
]]

for name, arguments in pairs(COMMANDS) do
  describe("moonlet " .. name, function()
    local folder, line
    before_each(function()
      folder = support.folder()
      local format = "%s %s --epochs 100000 --out %s/out --checkpoint %s"
      line = format:format(name, arguments, folder, folder)
    end)

    for signal, ending in pairs(ENDINGS) do
      it(("saves on SIG%s within an epoch, and resumes from there"):format(signal), function()
        support.run { "-e", SIGNAL_IN_SECOND_STEP:format(signal, line) }
        assert.equal(2, json.read(folder .. "/checkpoint.json").position.batches)
        local output, ended = interrupt(line, signal)
        assert.matches("after step 2\n", output)
        assert.same(ending, ended)
      end)
    end
  end)
end
