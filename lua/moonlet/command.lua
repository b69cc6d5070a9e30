-- The program's subcommands: their arguments, help and exit status. Each is a file in commands/.
local check = require "moonlet.check"
local core = require "moonlet.core"
local text = require "moonlet.text"

local SUCCESS, FAILURE, MISUSE, INTERRUPTED = 0, 1, 2, 130

---@class moonlet.CommandOption: moonlet.OptionSpec a string, integer, number or boolean
---@field name string as in the table that `run` gets; on the command line, _ is -
---@field value? string what the help calls its value
---@field only? string[] the kinds of input, as paths.kind names them, that it applies to

---@class moonlet.Subcommand
---@field about string
---@field arguments { name: string, doc: string, optional?: boolean }[] in order
---@field options moonlet.CommandOption[] to which --threads and --help are added
---@field run fun(given: table, host: moonlet.Host) gets both kinds by name, and as `typed` the
---options that were not left out, by flag; raises if it fails

local COMMON = {
  { "integer", name = "threads", min = 1, doc = "threads to use (default: one for each core)" },
  { "boolean", name = "help", doc = "print this and exit" },
}

---@param option moonlet.CommandOption
---@return string
local function flag_of(option)
  return "--" .. option.name:gsub("_", "-")
end

---@param command moonlet.Subcommand
---@return moonlet.CommandOption[]
local function options_of(command)
  return table.move(COMMON, 1, #COMMON, #command.options + 1, { table.unpack(command.options) })
end

---@param name string
---@param command moonlet.Subcommand
---@return string
local function usage(name, command)
  local words = { "usage: moonlet", name }
  for _, argument in ipairs(command.arguments) do
    words[#words + 1] = (argument.optional and "[%s]" or "%s"):format(argument.name:upper())
  end
  return table.concat(words, " ") .. " [options]"
end

---@param name string
---@param command moonlet.Subcommand
---@return string
local function help(name, command)
  local rows = {}
  for _, argument in ipairs(command.arguments) do
    rows[#rows + 1] = { "  " .. argument.name:upper(), argument.doc }
  end
  for _, option in ipairs(options_of(command)) do
    local value = option.value or ({ integer = "N", number = "X", string = "TEXT" })[option[1]]
    local choices = option.choices and ": " .. table.concat(option.choices, ", ") or ""
    local default = option.default and (" (default: %s)"):format(option.default) or ""
    rows[#rows + 1] =
      { "  " .. flag_of(option) .. " " .. (value or ""), option.doc .. choices .. default }
  end
  return ("%s\n\n%s\n\n%s\n"):format(usage(name, command), command.about, text.columns("ll", rows))
end

---@param name string the command's
---@param option moonlet.CommandOption
---@param word? string
---@return any
local function value_of(name, option, word)
  local flag = flag_of(option)
  if option[1] == "boolean" then
    return not word or check.fail("%s: option '%s' takes no value", name, flag)
  elseif not word then
    check.fail("%s: option '%s' needs a value", name, flag)
  end
  return check.option(name, flag, option, option[1] ~= "string" and tonumber(word) or word)
end

---Takes `--name value` and `--name=value` anywhere before a `--`.
---@param name string
---@param command moonlet.Subcommand
---@param words string[] which it uses up
---@return table given
---@return string[] others
local function take_options(name, command, words)
  local given, by_flag, others = { typed = {} }, {}, {}
  for _, option in ipairs(options_of(command)) do
    given[option.name], by_flag[flag_of(option)] = option.default, option
  end
  while words[1] and words[1] ~= "--" do
    local word = table.remove(words, 1)
    local flag, value = word:match "^(%-[^=]+)", word:match "=(.*)"
    local option = by_flag[flag == "-h" and "--help" or flag]
    if option then
      value = value or option[1] ~= "boolean" and table.remove(words, 1) or nil
      given[option.name] = value_of(name, option, value)
      given.typed[flag_of(option)] = option
    elseif flag then
      core.unknown(name .. ": no option", flag, by_flag)
    else
      others[#others + 1] = word
    end
  end
  return given, table.move(words, 2, #words, #others + 1, others)
end

---@param name string
---@param command moonlet.Subcommand
---@param words string[]
---@return table
local function parse(name, command, words)
  local given, others = take_options(name, command, words)
  if given.help then
    return given
  elseif #others > #command.arguments then
    check.fail("%s: '%s' is one argument too many", name, others[#command.arguments + 1])
  end
  for position, argument in ipairs(command.arguments) do
    if not (others[position] or argument.optional) then
      check.fail("%s: %s is missing", name, argument.name:upper())
    end
    given[argument.name] = others[position]
  end
  for _, option in ipairs(command.options) do
    if option.required and given[option.name] == nil then
      check.fail("%s: option '%s' is required", name, flag_of(option))
    end
  end
  return given
end

---@param message any
---@param status integer
---@return integer status
local function complain(message, status)
  local words = text.plain(tostring(message):gsub("\nstack traceback:.*", ""), "\n\t")
  require("moonlet.ranks").report(words)
  return status
end

---@param host moonlet.Host
---@param name string
---@param words string[] those after the name
---@return integer status
return function(host, name, words)
  local ml = require "moonlet"
  local command = require("moonlet.commands." .. name)
  local understood, given = pcall(parse, name, command, words)
  if not understood then
    return complain(("%s\n%s; --help lists them"):format(given, usage(name, command)), MISUSE)
  elseif given.help then
    io.write(help(name, command))
    return SUCCESS
  end
  local succeeded, problem = host.run(function()
    ml.threads(given.threads)
    command.run(given, host)
    return core.flush_output() or check.fail "cannot write the output"
  end)
  return succeeded and SUCCESS
    or complain(problem, problem:find "^interrupted!" and INTERRUPTED or FAILURE)
end
