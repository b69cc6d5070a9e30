-- Runs that get SIGKILL at random moments, again and again, end as an unbroken run does.
local support = require "support"
local tiny = require "support.language_models"

local KILLED = 128 + 9
local INTERPRETER = support.build .. "/tests/disk/disk_lua tests/disk/run.lua"

local INPUTS = tiny.folder "llama"
assert(os.rename(tiny.gguf(INPUTS, "q4_0"), INPUTS .. "/model.gguf"))
local chats = tiny.chats {
  { "hi", "hello" },
  { "Who?", "Ann" },
  { "1+1", "two" },
  { "a", "b" },
  { "bye", "ok" },
}
assert(os.rename(chats, INPUTS .. "/chats.jsonl"))

local counts = { time = 0, call = 0, saving = 0, runs = 0 }

-- Gives the microseconds that it took, or nothing if it was killed.
local function live(name, folder, ...)
  local output, status =
    support.shell(table.concat({ INTERPRETER, name, INPUTS, folder, ... }, " "))
  assert(status == 0 or status == KILLED, output)
  return status == 0 and tonumber(output) or nil
end

local function files_in(folder)
  local count, is_saving = 0, false
  for path in pairs(support.read_tree(folder)) do
    count, is_saving = count + 1, is_saving or path:find "moonlet%-tmp" ~= nil
  end
  return count, is_saving
end

-- Three in four kills come from a timer. The fourth comes at a call to the disk, so within a save.
-- Gives the number of kills, which stop at `most`.
local function live_with_kills(name, folder, duration, most)
  for kills = 0, most - 1 do
    local killer = (counts.time + counts.call) % 4 == 1 and "call" or "time"
    local moment = math.random(killer == "call" and 150 or duration // 3)
    local _, was_saving = files_in(folder)
    if live(name, folder, killer, moment) then
      return kills
    end
    counts[killer] = counts[killer] + 1
    counts.saving = counts.saving + (select(2, files_in(folder)) and not was_saving and 1 or 0)
  end
  live(name, folder)
  return most
end

describe("a run that is killed", function()
  for _, name in ipairs { "convolution", "recurrent", "budget", "lora", "quantized_lora" } do
    it("ends on the same bits: " .. name, function()
      math.randomseed(1)
      local unbroken, left = support.folder(), support.soak_count(4, 60)
      local duration = live(name, unbroken)
      while left > 0 do
        local folder = support.folder()
        local kills = live_with_kills(name, folder, duration, left)
        assert.same(support.read_tree(unbroken .. "/end"), support.read_tree(folder .. "/end"))
        assert.equal(3, (files_in(folder .. "/checkpoint")))
        left, counts.runs = left - kills, counts.runs + 1
        duration = kills > 0 and duration or duration // 2 + 3 -- the machine was busy at first
      end
    end)
  end

  teardown(function()
    support.soak_report(counts.time, "kills by a timer")
    support.soak_report(counts.call, "kills at a call to the disk")
    support.soak_report(counts.saving, "or more of those kills within a save")
    support.soak_report(counts.runs, "runs that ended on the same bits")
  end)
end)
