local system = {}

system.build = os.getenv "MOONLET_BUILD" or "build"
-- Each thread has scratch of its own, so with more of them the specs' budgets would not be met.
system.THREADS = 2

function system.quote(word)
  return "'" .. word:gsub("'", [['\'']]) .. "'"
end

-- Gives what a shell command wrote to both streams, and its exit status. With `exit`, no shell lets
-- the command take its place, so a signal always gives 128 and its number.
function system.shell(command)
  local line = ("export OMP_NUM_THREADS=%d; { %s; } 2>&1; exit"):format(system.THREADS, command)
  local pipe <close> = assert(io.popen(line))
  local output = pipe:read "a"
  return output, select(3, pipe:close())
end

local root, folders = nil, 0

function system.folder()
  root = root
    or setmetatable({ path = system.shell("mktemp -d"):match "[^\n]+" }, {
      __gc = function(self)
        os.execute("rm -rf " .. system.quote(self.path))
      end,
    })
  folders = folders + 1
  local path = root.path .. "/" .. folders
  assert(require("lfs").mkdir(path))
  return path
end

function system.write_file(path, contents)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(contents))
  return path
end

function system.read_file(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

local function walk(folder, visit, prefix)
  local lfs = require "lfs"
  for name in lfs.dir(folder) do
    if name ~= "." and name ~= ".." then
      local path = folder .. "/" .. name
      local is_folder = lfs.symlinkattributes(path, "mode") == "directory"
      if is_folder then
        walk(path, visit, prefix .. name .. "/")
      end
      visit(path, prefix .. name, is_folder)
    end
  end
end

-- Each path under the folder, to the file's contents, or to true for a folder.
function system.read_tree(folder)
  local tree = {}
  walk(folder, function(path, name, is_folder)
    tree[name] = is_folder or system.read_file(path)
  end, "")
  return tree
end

-- Replaces all that is in the folder.
function system.write_tree(folder, tree)
  local lfs = require "lfs"
  walk(folder, function(path, _, is_folder)
    assert((is_folder and lfs.rmdir or os.remove)(path))
  end, "")
  for _, name in ipairs(require("moonlet.text").sorted_keys(tree)) do
    local make = tree[name] == true and lfs.mkdir or system.write_file
    assert(make(folder .. "/" .. name, tree[name]))
  end
  return folder
end

function system.run(arguments, input)
  local words = { "printf %s", system.quote(input or ""), "|", system.build .. "/moonlet" }
  for _, argument in ipairs(arguments) do
    words[#words + 1] = system.quote(argument)
  end
  return system.shell(table.concat(words, " "))
end

return system
