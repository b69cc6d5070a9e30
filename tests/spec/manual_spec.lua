local support = require "support"

describe("the manual", function()
  it("has examples that run", function()
    local blocks = {}
    for block in support.read_file("docs/lua.md"):gmatch "```lua\n(.-)```" do
      blocks[#blocks + 1] = block
    end
    assert.is_true(#blocks > 0)
    local quiet = setmetatable({ print = tostring }, { __index = _G })
    assert(load(table.concat(blocks), "=docs/lua.md", "t", quiet))()
  end)
end)
