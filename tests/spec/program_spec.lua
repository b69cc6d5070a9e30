local ml = require "moonlet"
local support = require "support"

local run, shell, quote = support.run, support.shell, support.quote
local build = shell("realpath " .. support.build):match "[^\n]+"
local program = quote(build .. "/moonlet")

describe("the program", function()
  it("passes arguments to a script", function()
    local script = support.write_file(support.folder() .. "/s.lua", "print(arg[-1], #arg, ...)")
    assert.same({ "-W\t2\t-e\tb c\n", 0 }, { run { "-W", script, "-e", "b c" } })
    assert.equal("--\t0\n", (run { "--", script }))
    assert.equal("1\t2\n", (run({ "-", "1", "2" }, "print(...)")))
    assert.equal("nil\tnil\n", (run({}, "print(ml, nn)")))
  end)

  it("runs -e and -l in order", function()
    local arguments = { "-e", "x = 1", "-l", "m=moonlet", "-lmoonlet", "-eprint(x, m == moonlet)" }
    assert.equal("1\ttrue\n", (run(arguments)))
    assert.equal("Lua warning: b\n", (run { "-e", "warn 'a'", "-W", "-e", "warn 'b'" }))
  end)

  it("reports failures in its status", function()
    local output, status = run { "-e", "error 'boom'" }
    assert.matches("^moonlet: %(command line%):1: boom\nstack traceback", output)
    assert.equal(1, status)
    assert.matches("cannot open absent.lua", (run { "absent.lua" }))
    assert.matches("unknown option '%-x'\nusage", (run { "-x" }))
    assert.matches("'%-e' needs an argument", (run { "-e" }))
    assert.equal(3, select(2, run { "-e", "os.exit(3, true)" }))
  end)

  it("prints its version and help", function()
    assert.matches("Moonlet " .. ml.info().version .. " (Lua 5.4", run { "--version" }, 1, true)
    assert.matches("^usage: moonlet", (run { "--help" }))
  end)

  it("honours the environment, unless told not to", function()
    local folder = support.folder()
    support.write_file(folder .. "/mine.lua", "return 7")
    local start = ("LUA_INIT='x = 1' LUA_PATH=%s %s"):format(quote(folder .. "/?.lua"), program)
    local code = quote "print(x, (pcall(require, 'mine')))"
    assert.equal("1\ttrue\n", (shell(start .. " -e " .. code)))
    assert.equal("nil\tfalse\n", (shell(start .. " -E -e " .. code)))
  end)

  it("finds the zoo from any folder", function()
    local code = quote "print(require 'moonlet.models.lenet'():summary().weights)"
    assert.equal("61706\n", (shell(("cd / && %s -E -e %s"):format(program, code))))
  end)

  it("takes a limit on the size of files as an error, not as its end", function()
    local path = support.folder() .. "/t.safetensors"
    local code = "ml = require 'moonlet' print(pcall(ml.write, %q, { t = ml.ones { 9999 } }))"
    local output, status =
      shell(("ulimit -f 8; %s -e %s"):format(program, quote(code:format(path))))
    assert.matches("^false.*File too large", output)
    assert.equal(0, status)
  end)
end)

describe("the prompt", function()
  it("prints expressions, joins lines and outlives errors", function()
    local output = run({ "-i" }, "ml.ones { 3 }:sum():item(), type(nn)\n" .. [[
      for i = 1, 2 do
        x = i -- a comment
      end
      error 'boom'
      x x
      x *
        21
    ]])
    assert.matches(
      "> 3.0\ttable\n> >> >> > stdin:1: boom\n> stdin:1: syntax error.*>> 42\n",
      output
    )
  end)

  it("survives Ctrl-C in fit, with the model usable", function()
    local output = run(
      { "-i" },
      [[
      model = ml.model { input = { 1 }, nn.linear { units = 1 } }
      model:compile { loss = "mse", optimizer = ml.optim.sgd() }
      data = ml.data.tensors({ { 1 } }, { { 2 } })
      function interrupt(event) if event.step == 3 then io.popen("kill -INT $PPID"):close() end end
      model:fit(data, { epochs = 1000000, quiet = true, on_step = interrupt })
      "updates " .. model:optimizer():state().updates, #model:fit(data, { quiet = true })
    ]]
    )
    assert.matches("interrupted!\n> updates 3\t1\n", output)
  end)
end)

describe("the module", function()
  local module = quote(build .. "/lua/moonlet.so")

  it("works in stock Lua, and sets no globals", function()
    local code = [[
      setmetatable(_G, { __newindex = function(_, name) error(name) end })
      print(require("moonlet").ones { 2 }:sum():item(), type(require "moonlet.models.mlp"))]]
    local command = "LD_PRELOAD=$MOONLET_PRELOAD LUA_CPATH=%s lua5.4 -e %s"
    assert.equal("2.0\tfunction\n", (shell(command:format(module, quote(code)))))
  end)

  it("exports one symbol, needs no liblua, and stays loaded", function()
    assert.equal(
      "luaopen_moonlet\n",
      (shell("nm -D --defined-only " .. module .. " | cut -d' ' -f3"))
    )
    local dynamic = shell("readelf -d " .. module)
    assert.not_matches("liblua", dynamic)
    assert.matches("NODELETE", dynamic)
  end)
end)
