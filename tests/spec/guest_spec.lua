-- What a host may rely on, each in a process of its own. tests/c/lua/ has the tests with a C host.
local lfs = require "lfs"
local support = require "support"

local quote = support.quote
local SPECS = lfs.currentdir() .. "/tests/spec"
local PROGRAM = support.build:gsub("^[^/]", function(first)
  return lfs.currentdir() .. "/" .. first
end) .. "/moonlet"

-- Runs the program with a new folder as its current, home and temporary one, after `setting`, which
-- is shell. Gives its output, and the folder.
local function run_apart(setting, ...)
  local folder, words = support.folder(), { quote(PROGRAM) }
  for position, word in ipairs { ... } do
    words[position + 1] = quote(tostring(word))
  end
  local output, status = support.shell(
    ("cd %s && export HOME=$PWD TMPDIR=$PWD LUA_PATH=%s && %s && %s </dev/null"):format(
      quote(folder),
      quote(SPECS .. "/?.lua;;"),
      setting,
      table.concat(words, " ")
    )
  )
  assert(status == 0, ("%s\nstatus %s from %s"):format(output, status, table.concat(words, " ")))
  return output, folder
end

describe("the library", function()
  it("prints nothing, leaves no files, and changes nothing of Lua's", function()
    local output, folder = run_apart(
      "true",
      "-e",
      [[
      require "lfs"
      local function everything()
        math.randomseed(1)
        local found = { locale = os.setlocale(), output = io.output(), hook = debug.gethook() }
        for _, library in ipairs { _G, string, table, math, io, os, package, getmetatable "" } do
          for name, value in pairs(library) do
            found[tostring(library) .. name] = value
          end
        end
        return found
      end
      collectgarbage "incremental"
      local before, first = everything(), math.random(0)
      everything()
      local jobs = require "support.jobs"
      for _, name in ipairs(jobs.names) do
        jobs.run(name)
      end
      assert(math.random(0) == first, "math.random")
      assert(collectgarbage "isrunning" and collectgarbage "incremental" == "incremental")
      for name, value in pairs(everything()) do
        assert(before[name] == value, name)
      end]]
    )
    assert.equal("", output)
    assert.is_true(lfs.rmdir(folder))
  end)

  it("gives the same results and files in a Turkish locale, with a decimal comma", function()
    local locales = support.folder()
    local output, status = support.shell("localedef -i tr_TR -f ISO-8859-9 " .. locales .. "/tr")
    assert(status == 0, output)
    local script = [[
      assert(os.setlocale(%q))
      assert(os.setlocale() == "C" or ("I"):lower() ~= "i" and tostring(0.5) == "0,5" and "a" < "B")
      local jobs = require "support.jobs"
      for _, name in ipairs(jobs.names) do
        print(jobs.run(name))
      end]]
    local turkish = run_apart("export LOCPATH=" .. locales, "-e", script:format "tr"):gmatch ".-\n"
    for line in run_apart("true", "-e", script:format "C"):gmatch ".-\n" do
      assert.equal(line, turkish())
    end
  end)

  it("keeps resident memory flat over steps of mixed sizes and lengths #soak", function()
    local steps = support.soak_count(2000, 100000)
    local script = [[
      local ml = require "moonlet"
      local nn, steps = ml.nn, %d
      local status = require "support.status"
      local model = ml.model { input = { -1 }, nn.embedding(9, 8), nn.dropout(0.1), nn.gru(8) }
      local optimizer = ml.optim.adam { lr = function() return 1e-3 end }
      model:compile { loss = "cross_entropy", optimizer = optimizer, batch = 4, max_length = 12 }
      local warm, most = 0, 0
      math.randomseed(1)
      for step = 1, steps do
        local batch, length = math.random(4), math.random(12)
        model:step(ml.randint(9, { batch, length }), ml.randint(8, { batch }))
        most = step %% 100 == 0 and math.max(most, status "RssAnon") or most
        warm = step == 1000 and most or warm
      end
      print(most - warm)]]
    -- The sanitizer would hold on to what is freed.
    local setting = "export ASAN_OPTIONS=$ASAN_OPTIONS:quarantine_size_mb=0"
    local growth = assert(tonumber((run_apart(setting, "-e", script:format(steps)))))
    support.soak_report(growth, ("KiB of growth over %d steps"):format(steps))
    assert(growth < 512, growth)
  end)
end)

describe("the Lua API", function()
  it("outlives calls at random, with any arguments and callbacks #soak", function()
    local CALLS, walks = 4000, support.soak_count(2, 250)
    -- Huge sizes must be refused and not merely granted lazily, which would fill the machine.
    local limits = "ulimit -f 100000 && ulimit -t 120 && "
      .. (
        os.getenv "ASAN_OPTIONS"
          and "export ASAN_OPTIONS=$ASAN_OPTIONS:max_allocation_size_mb=128"
        or "export OPENBLAS_NUM_THREADS=1 MALLOC_ARENA_MAX=2 && ulimit -v 1500000"
      )
    for seed = 1, walks do
      local timing = seed > 2 and seed % 2 == 1 and "loose" or nil
      local output = run_apart(limits, SPECS .. "/support/walk/init.lua", seed, CALLS, timing)
      local succeeded = output:match "of which (%d+) succeeded\n$"
      assert(tonumber(succeeded) > CALLS / 5, output)
    end
    support.soak_report(walks * CALLS, "calls at random")
  end)
end)
