-- What a power cut may leave. A file keeps only what was synced, and each change to a folder since
-- its last sync may last or not, whatever became of the others.
local power = {}

-- The list of calls in what disk.watch gave.
function power.calls(log)
  local calls, at = {}, 1
  while at <= #log do
    local name, path, data, offset
    name, path, data, offset, at = string.unpack("ssss", log, at)
    calls[#calls + 1] =
      { name = name, path = path, data = data, offset = string.unpack("l", offset) }
  end
  return calls
end

local function copy(map)
  local copied = {}
  for key, value in pairs(map) do
    copied[key] = value
  end
  return copied
end

local function folder_of(path)
  return path:match "^(.*)/"
end

local function apply(change, entries)
  entries[change.from or change.path] = nil
  entries[change.path] = change.node
end

local Disk = {}
Disk.__index = Disk

-- `tree` is what lies under `root` at first, as support.read_tree gives it.
function power.disk(root, tree)
  local now = {}
  for name, contents in pairs(tree) do
    now[root .. "/" .. name] = { written = contents, synced = contents }
  end
  return setmetatable({ root = root, now = now, lasting = copy(now), changes = {} }, Disk)
end

function Disk:change(path, node, from)
  local change = { path = path, node = node, from = from }
  apply(change, self.now)
  table.insert(self.changes, change)
end

function Disk:sync(path)
  local node, waiting = self.now[path] or {}, {}
  node.synced = node.written
  for _, change in ipairs(self.changes) do
    if folder_of(change.path) == path then
      apply(change, self.lasting)
    else
      waiting[#waiting + 1] = change
    end
  end
  self.changes = waiting
end

function Disk:perform(call)
  local name, path, node = call.name, call.path, self.now[call.path]
  if name == "create" and not node then
    self:change(path, { written = "", synced = "" })
  elseif name == "mkdir" then
    self:change(path, { written = true, synced = true })
  elseif name == "rename" then
    self:change(call.data, node, path)
  elseif name == "unlink" then
    self:change(path, nil)
  elseif name == "sync" then
    self:sync(path)
  elseif name == "write" then
    local old = node.written .. ("\0"):rep(call.offset - #node.written)
    node.written = old:sub(1, call.offset) .. call.data .. old:sub(call.offset + #call.data + 1)
  end
end

function Disk:tree_of(entries, field)
  local tree = {}
  for path, node in pairs(entries) do
    local above = folder_of(path)
    while entries[above] do
      above = folder_of(above)
    end
    tree[path:sub(#self.root + 2)] = above == self.root and node[field] or nil
  end
  return tree
end

-- The tree that a program sees now.
function Disk:visible()
  return self:tree_of(self.now, "written")
end

-- Every tree that a power cut at this moment may leave.
function Disk:outcomes()
  local trees = {}
  for choice = 0, 2 ^ #self.changes - 1 do
    local entries = copy(self.lasting)
    for position, change in ipairs(self.changes) do
      if choice // 2 ^ (position - 1) % 2 == 1 then
        apply(change, entries)
      end
    end
    trees[#trees + 1] = self:tree_of(entries, "synced")
  end
  return trees
end

return power
