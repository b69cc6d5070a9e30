-- What fit keeps in a checkpoint beside the model: its settings, its history and its best epoch.
local check = require "moonlet.check"
local core = require "moonlet.core"
local json = require "moonlet.json"

local SETTINGS = { "patience", "monitor", "min_delta", "keep_best" }

-- Only the program has this: there, Ctrl-C and SIGTERM wait for a save.
local signals = package.loaded["moonlet.signals"]

---@class moonlet.Checkpoint
---@field fitting moonlet.Fitting
---@field settings table
---@field folder? any the runtime's hold on it
local Checkpoint = {}
Checkpoint.__index = Checkpoint

local KEPT = check.set_of { "boolean", "number", "string", "table" }

---A callback may put anything in the history, and JSON keeps neither floats apart from integers,
---nor infinities, large integers or keys that are numbers. So a table goes as a list of its keys
---and values, and such a number as its bits.
---@param value any
---@param parents table<table, true> a table that holds itself is kept once
---@return any
local function pack(value, parents)
  if math.type(value) == "float" then
    return { float = ("%016x"):format((string.unpack("i8", string.pack("d", value)))) }
  elseif math.type(value) and (value > 2 ^ 53 or value < -2 ^ 53) then
    return { integer = ("%016x"):format(value) }
  elseif type(value) ~= "table" then
    return value
  end
  local packed = {}
  parents[value] = true
  for key, item in pairs(value) do
    if KEPT[type(key)] and KEPT[type(item)] and not (parents[key] or parents[item]) then
      table.insert(packed, pack(key, parents))
      table.insert(packed, pack(item, parents))
    end
  end
  parents[value] = nil
  return packed
end

---@param packed any
---@return any
local function unpack(packed)
  if type(packed) ~= "table" then
    return packed
  elseif packed.float then
    return (string.unpack("d", string.pack("i8", tonumber(packed.float, 16))))
  elseif packed.integer then
    return tonumber(packed.integer, 16)
  end
  local value = {}
  for position = 1, #packed, 2 do
    value[unpack(packed[position])] = unpack(packed[position + 1])
  end
  return value
end

---@param fitting moonlet.Fitting
---@return moonlet.Checkpoint
function Checkpoint.new(fitting)
  local options, settings = fitting.options, {}
  for _, name in ipairs(SETTINGS) do
    settings[name] = options[name]
  end
  settings.epochs, settings.adapter = options.epochs, fitting.hooks.adapter
  settings.validation = options.validation -- federated ranks each have their own
    and ("%016x"):format(core.first_rank_has(core.data_checksum(options.validation)))
  return setmetatable({ fitting = fitting, settings = settings }, Checkpoint)
end

---@param saved table
---@return string?
function Checkpoint:difference(saved)
  local now, changed = self.settings, "its run had %s = %s, but this one has %s"
  if saved.validation ~= now.validation then
    return "its run had " .. (saved.validation and "other" or "no") .. " validation data"
  elseif now.adapter and saved.adapter ~= now.adapter then
    return "its run started from another adapter"
  elseif saved.epochs > now.epochs then
    return changed:format("epochs", saved.epochs, now.epochs)
  end
  for _, name in ipairs(SETTINGS) do
    if saved[name] ~= now[name] then
      return changed:format(name, saved[name], now[name])
    end
  end
end

---Takes the folder. If it holds a checkpoint, the model, the run and the fitting go on from it.
---@return boolean resumed
function Checkpoint:open()
  local fitting = self.fitting
  local path = fitting.options.checkpoint
  fitting:start_pass()
  local folder, note = core.checkpoint(path, fitting.run)
  self.folder = folder
  if signals then
    signals.hold()
  end
  if not note then
    return false
  end
  local saved = unpack(json.decode(note))
  if type(saved) ~= "table" or not saved.settings then
    check.fail("%s: cannot resume this checkpoint, which fit did not write", path)
  end
  local difference = self:difference(saved.settings)
  if difference then
    check.fail(
      "%s: cannot resume this checkpoint: %s; give another folder to start anew",
      path,
      difference
    )
  end
  self.folder:restore(fitting.run)
  fitting.step, fitting.seconds = saved.step, saved.seconds
  fitting.history, fitting.best = saved.history, saved.best
  -- Generators and callbacks draw from it. Under another seed, the position would mean nothing.
  if saved.random[1] == core.random_stream() then
    core.random_stream(saved.random[2])
  end
  return true
end

---@param seconds number spent on the epoch that is under way
function Checkpoint:save(seconds)
  local fitting = self.fitting
  local note = {
    settings = self.settings,
    step = fitting.step,
    seconds = seconds,
    history = fitting.history,
    best = fitting.best,
    random = { core.random_stream() },
  }
  self.folder:save(fitting.run, json.encode(pack(note, {})))
end

---@return boolean
function Checkpoint.interrupted()
  return core.any_rank(signals ~= nil and signals.pending())
end

function Checkpoint:__close()
  if self.folder then
    self.folder:close()
    if signals then
      signals.release()
    end
  end
end

return Checkpoint
