local system = {}

system.build = os.getenv "MOONLET_BUILD" or "build"

function system.quote(word)
  return "'" .. word:gsub("'", [['\'']]) .. "'"
end

-- Gives what a shell command wrote to both streams, and its exit status.
function system.shell(command)
  local pipe <close> = assert(io.popen("{ " .. command .. "; } 2>&1"))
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

function system.run(arguments, input)
  local words = { "printf %s", system.quote(input or ""), "|", system.build .. "/moonlet" }
  for _, argument in ipairs(arguments) do
    words[#words + 1] = system.quote(argument)
  end
  return system.shell(table.concat(words, " "))
end

return system
