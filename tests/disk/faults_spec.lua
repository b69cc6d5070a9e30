-- Every save, with each of its calls to the disk broken in turn, and with the power cut after each.
local disk = require "disk"
local power = require "tests.disk.power"
local saves = require "tests.disk.saves"
local support = require "support"

local REASONS = { full = "No space left on device", io = "Input/output error" }
local NOTHING = "nothing"

local ROOT = support.shell("cd " .. support.folder() .. " && pwd -P"):match "[^\n]+"
local faults, cuts = 0, 0

-- A binary's digits differ with the seconds in a history.
local function names_in(tree)
  local names = {}
  for name in pairs(tree) do
    names[#names + 1] = name:gsub("%-%x+%.", ".")
  end
  table.sort(names)
  return names
end

local function key_of(tree)
  local parts = {}
  for name, contents in pairs(tree) do
    parts[#parts + 1] = string.pack("ss", name, tostring(contents))
  end
  table.sort(parts)
  return table.concat(parts)
end

-- One way to save, which replaces an older version or nothing.
local Trial = {}
Trial.__index = Trial

function Trial.new(way, replaces)
  local self = setmetatable({ way = way, path = ROOT .. "/" .. way.name, known = {} }, Trial)
  function self.save()
    way.save(self.path, replaces and 2 or 1)
  end
  support.write_tree(ROOT, {})
  if replaces then
    way.save(self.path, 1)
  end
  self.before = support.read_tree(ROOT)
  self.calls = power.calls((disk.watch(self.save)))
  self.after = support.read_tree(ROOT)
  self.old, self.new = self:found_in(self.before), self:found_in(self.after)
  assert(self.old ~= self.new and self.new ~= NOTHING and (self.old ~= NOTHING) == replaces)
  return self
end

-- What a reader finds there.
function Trial:found_in(tree)
  local key = key_of(tree)
  if not self.known[key] then
    support.write_tree(ROOT, tree)
    local readable, found = pcall(self.way.read or support.read_file, self.path)
    self.known[key] = not readable and found:find "No such file" and NOTHING or found
  end
  return self.known[key]
end

function Trial:is_whole(tree)
  local found = self:found_in(tree)
  return found == self.old or found == self.new
end

-- The next save must work, and clear up.
function Trial:check_what_is_left(tree)
  assert(self:is_whole(tree), "neither the old nor the new is there")
  support.write_tree(ROOT, tree)
  local log, _, problem = disk.watch(self.save)
  assert(not problem, problem)
  assert.same(names_in(self.after), names_in(support.read_tree(ROOT)))
  return power.calls(log)
end

function Trial:fail_at(call, fault)
  support.write_tree(ROOT, self.before)
  local _, came, problem = disk.watch(self.save, call, fault)
  local tree = support.read_tree(ROOT)
  if problem then
    assert(problem:find(REASONS[fault] or "no failure"), problem)
    assert.is_nil(table.concat(names_in(tree)):find "moonlet%-tmp")
  else
    assert(self:found_in(tree) == self.new, "it reported success, but did not save")
  end
  self:check_what_is_left(tree)
  return came
end

function Trial:die_at(call)
  support.write_tree(ROOT, self.before)
  local died = disk.dies(self.save, call)
  self:check_what_is_left(support.read_tree(ROOT))
  return died
end

-- Whether the power may go after any of the calls.
function Trial:survives(model, calls)
  for _, call in ipairs(calls) do
    model:perform(call)
    for _, tree in ipairs(model:outcomes()) do
      if not self:is_whole(tree) then
        return false
      end
    end
    cuts = cuts + 1
  end
  return true
end

-- Whether it survives that, and what it has saved is safe by the end.
function Trial:lasts(calls)
  local model = power.disk(ROOT, self.before)
  local lasts = self:survives(model, calls)
  for _, tree in ipairs(model:outcomes()) do
    lasts = lasts and self:found_in(tree) == self.new
  end
  return lasts, model
end

function Trial:break_each_call(stride)
  for _, fault in ipairs { "full", "io", "short", "death" } do
    for call = 1, math.huge, stride do
      local broke, came = pcall(fault == "death" and self.die_at or self.fail_at, self, call, fault)
      if not broke then
        error(("%s at call %d: %s"):format(fault, call, came.message or came))
      elseif not came then
        break
      end
      faults = faults + 1
    end
  end
end

for title, way in pairs(saves) do
  describe(title, function()
    for _, replaces in ipairs { true, false } do
      local case = replaces and "over an older one" or "in a new place"

      it("is whole after an error or death at any call, " .. case, function()
        local stride = support.soak_count(way.is_slow and 11 or replaces and 1 or 3, 1)
        Trial.new(way, replaces):break_each_call(stride)
      end)

      it("is whole after a power cut at any call, " .. case, function()
        local trial = Trial.new(way, replaces)
        local lasts, model = trial:lasts(trial.calls)
        assert.is_true(lasts)
        assert.same(trial.after, model:visible()) -- so the log holds every change
      end)
    end

    it("is whole after a kill, and then a power cut in the next save", function()
      local trial = Trial.new(way, true)
      for last, call in ipairs(trial.calls) do
        if call.name == "rename" then
          local model = power.disk(ROOT, trial.before)
          trial:survives(model, table.move(trial.calls, 1, last, 1, {}))
          assert.is_true(trial:survives(model, trial:check_what_is_left(model:visible())))
        end
      end
    end)
  end)
end

describe("the power cut", function()
  it("shows that a checkpoint needs each of its syncs", function()
    local trial, needed, counted = Trial.new(saves["a checkpoint"], true), 0, cuts
    for position, call in ipairs(trial.calls) do
      if call.name == "sync" then
        local others = table.move(trial.calls, 1, #trial.calls, 1, {})
        table.remove(others, position)
        assert.is_false((trial:lasts(others)))
        needed = needed + 1
      end
    end
    assert.equal(4, needed)
    support.soak_report(faults, "faults in saves")
    support.soak_report(counted, "power cuts")
  end)
end)
