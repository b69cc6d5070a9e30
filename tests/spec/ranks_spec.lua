local lfs = require "lfs"
local ml = require "moonlet"
local mpirun = require "support.mpirun"
local support = require "support"
local tiny = require "support.language_models"

local SCRIPTS = "tests/spec/ranks/"

local function count(text, pattern)
  return select(2, text:gsub(pattern, ""))
end

describe("a process that mpirun did not start", function()
  it("is alone, and loads no MPI", function()
    local output = support.run {
      "-e",
      [[local info = require("moonlet").info()
        print(info.rank, info.ranks, io.open("/proc/self/maps"):read("a"):find "libmpi")]],
    }
    assert.equal("0\t1\tnil\n", output)
  end)
end)

if select(2, support.shell "command -v mpirun") ~= 0 then
  return pending "ranks need mpirun"
end

local PRINT_THREADS = { "-e", 'print(require("moonlet").threads())' }
local threads, started = mpirun.run(1, PRINT_THREADS)
if threads:find "built without MPI" then
  return it("a build without MPI stops under mpirun", function()
    assert.not_equal(0, started)
  end)
end

describe("ranks", function()
  it("have the machine's cores, whatever mpirun binds them to", function()
    local alone = { program = "env -u OMP_NUM_THREADS " .. support.build .. "/moonlet" }
    assert.equal(mpirun.succeeds(nil, PRINT_THREADS, alone), threads)
  end)

  it("end with the weights, losses and metrics of one process", function()
    local folder = support.folder()
    for _, name in ipairs { "", "/a", "/b" } do
      lfs.mkdir(folder .. "/photos" .. name)
    end
    for i = 1, 13 do
      ml.image(ml.rand { 3, 8, 8 })
        :png(("%s/photos/%s/%d.png"):format(folder, i < 7 and "a" or "b", i))
    end
    local chats = tiny.chats {
      { "hi", "hello" },
      { "Who keeps the light?", "Ann" },
      { "1+1", "two, as ever" },
      { "bye", "ok" },
    }
    local command =
      { SCRIPTS .. "training.lua", folder, tiny.gguf(tiny.folder "llama", "q4_0"), chats }
    local function found(rank, ranks)
      return ml.read(("%s/%d-of-%d.safetensors"):format(folder, rank, ranks))
    end
    local alone = mpirun.succeeds(nil, command)
    for ranks, over in pairs { [2] = "tcp", [3] = "vader" } do
      local output = mpirun.succeeds(ranks, command, { over = over })
      assert.equal(count(alone, "\n"), count(output, "\n"))
      support.close(found(0, ranks), found(0, 1), 2e-4)
      support.same(found(ranks - 1, ranks), found(0, ranks))
    end
  end)

  it("settle or refuse what differs between them, and federate", function()
    assert.equal("agreed\n", mpirun.succeeds(3, { SCRIPTS .. "agreement.lua", support.folder() }))
  end)

  it("end when one is stopped, fails or dies, and resume in another number", function()
    local unbroken, broken, script = support.folder(), support.folder(), SCRIPTS .. "resuming.lua"
    mpirun.succeeds(nil, { script, unbroken })
    local function ends(ranks, step, action, text)
      local output, status = mpirun.run(ranks, { script, broken, tostring(step), action })
      assert(status ~= 0 and status ~= 124 and output:find(text, 1, true), output)
      return output
    end
    ends(2, 1, "os.execute 'kill -TERM $PPID'", "signal 15")
    assert.is_nil(ends(3, 5, "error 'out of luck'", "out of luck"):find "step 1\n")
    ends(2, 7, "os.execute 'kill -KILL $PPID'", "signal 9")
    ends(2, 9, "os.exit(0)", "rank 1 has ended")
    assert.matches("^step 9\n", mpirun.succeeds(nil, { script, broken }))
    support.close(
      ml.read(broken .. "/end.safetensors"),
      ml.read(unbroken .. "/end.safetensors"),
      1e-4
    )
  end)

  it("resume a federated run exactly, each from its own state", function()
    local command = { SCRIPTS .. "federated.lua", support.folder() }
    assert.equal("resumed\n", mpirun.succeeds(2, command))
    assert.equal("resumed\n", mpirun.succeeds(nil, command))
  end)

  it("show an error that they all have once", function()
    local script = "print 'hello' require('moonlet.core').any_rank() error('no luck', 0)"
    local output, status = mpirun.run(2, { "-e", script })
    assert.same({ 1, 1, 1 }, { status, count(output, "hello"), count(output, "no luck") })
  end)

  it("run in stock Lua", function()
    local program = "env LD_PRELOAD=$MOONLET_PRELOAD LUA_CPATH=%s lua5.4"
    local output = mpirun.succeeds(2, { SCRIPTS .. "resuming.lua", support.folder() }, {
      program = program:format(support.quote(support.build .. "/lua/?.so")),
    })
    assert.equal(12, count(output, "step"))
  end)

  it("run C programs, which may use MPI themselves", function()
    local program =
      support.shell("realpath " .. support.build .. "/tests/ranks_host"):match "[^\n]+"
    for _, arguments in ipairs { {}, { "mpi" } } do
      local command = ("--wdir %s %s"):format(
        support.quote(support.folder()),
        support.quote(program)
      )
      mpirun.succeeds(2, arguments, { program = command })
    end
  end)

  it("run the subcommands", function()
    local folder, rows = support.folder(), { "a,b,kind" }
    for i = 1, 40 do
      rows[i + 1] = ("%d,%d,%s"):format(i, i % 7, i > 20 and "x" or "y")
    end
    local table_path = support.write_file(folder .. "/rows.csv", table.concat(rows, "\n"))
    local function trained(ranks, name)
      local out = folder .. name
      mpirun.succeeds(
        ranks,
        { "train", table_path, "--label", "kind", "--epochs", "2", "--seed", "1", "--out", out }
      )
      return ml.load(out):weights()
    end
    support.close(trained(2, "/two"), trained(nil, "/one"), 1e-3)
  end)
end)
