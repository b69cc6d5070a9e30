-- The program's command line, which is lua5.4's or a subcommand.

---@class moonlet.Host what main.c provides
---@field run fun(chunk: function, ...): boolean, ... like pcall, with a traceback and Ctrl-C
---@field read_line fun(prompt: string, complete?: function): string|false|nil
---@field open_editor fun(history_path?: string): boolean
---@field interactive boolean
---@field lua_release string

local USAGE = [=[
usage: moonlet [options] [script [arguments]]
       moonlet command [arguments] [--help]

Runs a Lua 5.4 script with the moonlet module built in. With no script, opens a prompt.

  -e code        run the code
  -i             open the prompt after the script
  -l module      require the module into a global of that name
  -l name=module require the module into the global 'name'
  -v             print the version
  -E             ignore LUA_INIT, LUA_PATH and LUA_CPATH
  -W             turn warnings on
  --             end the options
  -              run standard input
  --version      print the version and exit
  --help         print this and exit
]=]

-- Each is a file in commands/.
local COMMANDS = [=[

commands:
  train          train a model on a table, images or sounds
  predict        apply a saved model to new data
  plan           show the memory that training takes
  inspect        show what a model or a data file holds
  info           show the version, and what this machine offers
  chat           talk with a language model
  finetune       train an adapter for a language model
  quantize       write a language model as a GGUF file
]=]

local FLAGS = { i = true, v = true, E = true, W = true }

---@class moonlet.Command
---@field flags table<string, boolean>
---@field actions string[][] -e, -l and -W in order: the letter, then its value
---@field script? integer its position among the arguments

---@param arguments string[]
---@return moonlet.Command? command
---@return string? problem
local function parse(arguments)
  local command, position = { flags = {}, actions = {} }, 1
  while arguments[position] and arguments[position]:find "^%-." do
    local word = arguments[position]
    local letter, value = word:match "^%-(.)(.*)"
    position = position + 1
    if word == "--" then
      break
    elseif word == "--version" or word == "--help" or word == "-h" then
      return { flags = { [word == "--version" and "version" or "help"] = true }, actions = {} }
    elseif letter == "e" or letter == "l" then
      if value == "" then
        value, position = arguments[position], position + 1
      end
      if not value then
        return nil, ("'%s' needs an argument"):format(word)
      end
    elseif not FLAGS[letter] or value ~= "" then
      return nil, ("unknown option '%s'"):format(word)
    end
    command.flags[letter] = true
    table.insert(command.actions, { letter, value })
  end
  command.script = arguments[position] and position
  return command
end

---@param succeeded any
---@param message? string
---@return boolean
local function report(succeeded, message)
  if not succeeded then
    require("moonlet.ranks").report(message --[[@as string]])
  end
  return succeeded and true or false
end

---@param host moonlet.Host
---@param arguments table
---@param chunk? function
---@param problem? string why there is no chunk
---@return boolean
local function run_chunk(host, arguments, chunk, problem)
  if not chunk then
    return report(false, problem)
  end
  return report(host.run(chunk, table.unpack(arguments)))
end

---@param host moonlet.Host
---@return boolean
local function run_init(host)
  local name = os.getenv "LUA_INIT_5_4" and "LUA_INIT_5_4" or "LUA_INIT"
  local code = os.getenv(name)
  if not code then
    return true
  elseif code:sub(1, 1) == "@" then
    return run_chunk(host, {}, loadfile(code:sub(2)))
  end
  return run_chunk(host, {}, load(code, "=" .. name))
end

---@param host moonlet.Host
---@param letter string
---@param value string
---@return boolean
local function run_action(host, letter, value)
  if letter == "e" then
    return run_chunk(host, {}, load(value, "=(command line)"))
  elseif letter == "l" then
    local global, module = value:match "^(.-)=(.*)"
    local loaded, result = host.run(require, module or value)
    if loaded then
      _G[global or value] = result
    end
    return report(loaded, result)
  elseif letter == "W" then
    warn "@on"
  end
  return true
end

---@param host moonlet.Host
local function print_version(host)
  print(("Moonlet %s (%s)"):format(require("moonlet").info().version, host.lua_release))
end

---@param host moonlet.Host
---@param command moonlet.Command
---@param arguments string[]
---@return boolean
local function run_command(host, command, arguments)
  local flags, script = command.flags, command.script
  local idle = not (script or flags.e or flags.v or flags.i)
  local prompt = flags.i or idle and host.interactive
  if flags.v or prompt then
    print_version(host)
  end
  if not flags.E and not run_init(host) then
    return false
  end
  for _, action in ipairs(command.actions) do
    if not run_action(host, table.unpack(action)) then
      return false
    end
  end
  if script or idle and not prompt then
    local from_input = not script or arguments[script] == "-" and arguments[script - 1] ~= "--"
    if
      not run_chunk(
        host,
        script and arg or {},
        loadfile(not from_input and arguments[script] or nil)
      )
    then
      return false
    end
  end
  if prompt then
    require "moonlet.repl"(host)
  end
  return true
end

---@param host moonlet.Host
---@param arguments string[] with the program at 0
---@return boolean|integer outcome success, or an exit status
return function(host, arguments)
  if os.getenv "OMPI_COMM_WORLD_SIZE" then
    require("moonlet.ranks").start()
  end
  for name in COMMANDS:gmatch "\n  (%a+)" do
    if name == arguments[1] then
      return require "moonlet.command"(host, name, table.move(arguments, 2, #arguments, 1, {}))
    end
  end
  local command, problem = parse(arguments)
  if not command then
    return report(false, problem .. "\n" .. USAGE)
  elseif command.flags.help then
    return report(io.write(USAGE, COMMANDS))
  elseif command.flags.version then
    return report(host.run(print_version, host))
  end
  _G.arg = table.move(arguments, 0, #arguments, -(command.script or 0), {})
  return run_command(host, command, arguments)
end
