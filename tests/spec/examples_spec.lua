local ml = require "moonlet"
local support = require "support"

-- The number that `pattern` captures last in what the example prints.
local function figure(pattern, name, ...)
  local output, status = support.run { "models/examples/" .. name .. ".lua", ... }
  assert(status == 0, output)
  return assert(tonumber(output:match(".*" .. pattern)), output), output
end

describe("the example", function()
  it("recommender predicts unseen ratings almost down to the noise", function()
    assert.is_true(figure("test error (%S+)", "recommender") < 0.35)
  end)

  for name, prediction in pairs { spreadsheet = "row 1: plum", photos = "flat/%d+.png: flat" } do
    it(name .. " learns its own files, and predicts with the saved model", function()
      local program, script = support.build .. "/moonlet", "models/examples/" .. name .. ".lua"
      local command = 'set -- "$(realpath %s)" "$PWD/%s"; cd %s && "$@"'
      local output = support.shell(command:format(program, script, support.folder()))
      assert.is_true(tonumber(output:match "test accuracy (%d+)" or 0) >= 90, output)
      assert.truthy(output:find(prediction), output)
    end)
  end

  it("gan draws near the ring", function()
    assert.is_true(figure("from the ring (%S+)", "gan", "800") < 0.25)
  end)

  it("dqn balances far longer than chance's 20 steps", function()
    assert.is_true(figure("balanced for (%S+)", "dqn", "2500") > 80)
  end)

  it("char_gpt learns a repeated phrase", function()
    local path = support.write_file(support.folder() .. "/text", ("abcdefg "):rep(50))
    local loss, output = figure("loss (%S+)", "char_gpt", path, "25")
    assert.is_true(loss < 0.2)
    assert.truthy(output:find(("abcdefg "):rep(8), 1, true))
  end)
end)

describe("the zoo", function()
  local function count_weights(model)
    local count = 0
    for name, weight in pairs(model:weights()) do
      if name:find "weight" or name:find "bias" then
        count = count + weight:nbytes() / 4
      end
    end
    return count
  end

  -- As PyTorch counts them in the twins.
  local WEIGHTS = {
    mlp = 535818,
    lenet = 61706,
    resnet18 = 11220132,
    mobilenet = 2236682,
    lstm = 332298,
    gpt = 3323392,
  }
  for name, count in pairs(WEIGHTS) do
    it(("has a %s of %d weights"):format(name, count), function()
      assert.are.equal(count, count_weights(require("moonlet.models." .. name)()))
    end)
  end

  it("takes sizes", function()
    local model = require "moonlet.models.resnet18" { width = 4, size = 9, classes = 7 }
    assert.are.same({ 2, 7 }, model:predict(ml.randn { 2, 3, 9, 9 }):shape())
  end)

  it("names the option that was meant", function()
    support.fails("'classes'", require "moonlet.models.mlp", { clases = 3 })
  end)
end)
