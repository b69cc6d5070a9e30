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

local COMMANDS = {
  train = "--label kind --batch 1 "
    .. support.write_file(support.folder() .. "/t.csv", table.concat(rows, "\n")),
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

for name, arguments in pairs(COMMANDS) do
  describe("moonlet " .. name, function()
    for signal, ending in pairs(ENDINGS) do
      it(("saves on SIG%s, and resumes from there"):format(signal), function()
        local folder = support.folder()
        local line = ("%s %s --epochs 100000 --out %s/out --checkpoint %s"):format(
          name,
          arguments,
          folder,
          folder
        )
        -- Only a signal makes it save within an epoch, but one may come just as an epoch ends.
        local saved
        for _ = 1, 20 do
          assert.same(ending, select(2, interrupt(line, signal)))
          saved = json.read(folder .. "/checkpoint.json")
          if saved.position.batches > 0 then
            break
          end
        end
        assert.is_true(saved.position.batches > 0)
        local output = interrupt(line, signal):gsub(",", "")
        assert.matches(("after step %d\n"):format(saved.steps), output)
      end)
    end
  end)
end
