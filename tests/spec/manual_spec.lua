local ml = require "moonlet"
local lfs = require "lfs"
local support = require "support"

local build = support.shell("realpath " .. support.build):match "[^\n]+"

local pages = {}
for name in lfs.dir "docs" do
  pages[name] = name:find "%.md$" and support.read_file("docs/" .. name) or nil
end

local function blocks_of(page, language)
  local blocks = {}
  for block in page:gmatch("```" .. language .. "\n(.-)```") do
    blocks[#blocks + 1] = block
  end
  return blocks
end

-- The files that the tutorial's reader brings.
local function folder_with_examples()
  local folder, rows = support.folder(), { "id,length,width,colour,species" }
  for i = 1, 40 do
    rows[i + 1] = ("%d,%.1f,3.5,%s"):format(
      i,
      4 + i / 10,
      i <= 20 and "blue,setosa" or "red,virginica"
    )
  end
  support.write_file(folder .. "/flowers.csv", table.concat(rows, "\n"))
  support.write_file(folder .. "/new.csv", "colour,length,width\nblue,5,3.4\n")
  for _, name in ipairs { "photos", "photos/cat", "photos/dog" } do
    lfs.mkdir(folder .. "/" .. name)
  end
  for name in ("unknown photos/cat/1 photos/cat/2 photos/dog/1 photos/dog/2"):gmatch "%S+" do
    ml.image(ml.rand { 3, 8, 8 }):png(("%s/%s.png"):format(folder, name))
  end
  return folder
end

local function succeeds(script)
  local start = ("set -e; cd %s; PATH=%s:$PATH\n"):format(
    support.quote(folder_with_examples()),
    support.quote(build)
  )
  local output, status = support.shell(start .. script .. "\ntrue")
  assert(status == 0, output)
end

local function anchors_of(page)
  local anchors = {}
  for heading in ("\n" .. page):gmatch "\n#+ ([^\n]+)" do
    anchors[heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-")] = true
  end
  return anchors
end

for name, page in pairs(pages) do
  describe("docs/" .. name, function()
    local blocks = blocks_of(page, "lua")

    -- Other pages' examples need files of the reader's, such as a language model.
    if #blocks > 0 and blocks[1]:find '^local ml = require "moonlet"' then
      it("has examples that run, in order", function()
        local seed = support.quote 'require("moonlet").seed(1)'
        succeeds(("moonlet -e %s -e %s"):format(seed, support.quote(table.concat(blocks))))
      end)
    elseif #blocks > 0 then
      it("has examples that compile", function()
        for _, block in ipairs(blocks) do
          assert(load(block))
        end
      end)
    end

    if name == "tutorial.md" or name == "program.md" then
      it("has commands that work", function()
        succeeds(table.concat(blocks_of(page, "sh")))
      end)
    end

    it("links to pages and headings that exist", function()
      for target, anchor in page:gmatch "%]%(([%w.-]*)#?([%w_-]*)%)" do
        assert(pages[target] or not target:find "%.md$", target)
        assert(anchor == "" or anchors_of(pages[target] or page)[anchor], target .. "#" .. anchor)
      end
    end)
  end)
end
