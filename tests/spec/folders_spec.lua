local media = require "support.media"
local ml = require "moonlet"
local support = require "support"

local function folder_of(files)
  local root = support.folder()
  for name, bytes in pairs(files) do
    local at = root
    for part in name:gmatch "([^/]+)/" do
      at = at .. "/" .. part
      require("lfs").mkdir(at)
    end
    support.write_file(root .. "/" .. name, bytes)
  end
  return root
end

local function grey(level)
  return media.png({ { level } }, 1)
end

describe("ml.data.images", function()
  local function pixels(bytes, options)
    return ml.data.images(folder_of { ["a.png"] = bytes }, options):get(1) * 255
  end

  it("finds classes, whatever else lies about", function()
    local root = folder_of {
      ["dog/b.PNG"] = grey(51),
      ["dog/more/c.JpEg"] = media.jpeg(1),
      ["dog/._b.PNG"] = "resource fork",
      ["cat/a.jpg"] = grey(102),
      ["cat/Thumbs.db"] = "",
      ["notes/readme.txt"] = "",
      ["__MACOSX/x.png"] = "",
    }
    for _, memory in ipairs { "1MiB", 1 } do
      local data = ml.data.images(root, { size = 1, memory = memory })
      assert.same({ "cat", "dog" }, data:classes())
      assert.equal(3, #data)
      support.close({ data:get(2) }, { { { { 0.2 } }, { { 0.2 } }, { { 0.2 } } }, 1 })
      assert.equal(
        root .. "/dog/more/c.JpEg",
        select(2, data:split(2, { shuffle = false })):file(1)
      )
    end
  end)

  it("puts what is transparent on white, and mixes colours to grey", function()
    local faint = media.png({ { 0, 255, 0, 51 } }, 4)
    support.close(pixels(faint, { size = 1 }), { { { 204 } }, { { 255 } }, { { 204 } } })
    support.close(pixels(media.png({ { 9, 0 } }, 2), { size = 1, channels = 1 }), { { { 255 } } })
    local red = media.png({ { 255, 0, 0 } }, 3)
    support.close(pixels(red, { size = 1, channels = 1 }), { { { 76 } } })
  end)

  it("undoes every filter of PNG", function()
    local rows = { { 10, 20, 30 }, { 1, 2, 250 }, { 5, 5, 5 }, { 7, 9, 11 }, { 1, 255, 3 } }
    for position, row in ipairs(rows) do
      row.filter = position - 1
    end
    local plain = { { 10, 20, 30 }, { 1, 3, 253 }, { 6, 8, 2 }, { 10, 18, 21 }, { 11, 17, 24 } }
    support.close(pixels(media.png(rows, 1), { size = { 5, 3 }, channels = 1 })[1], plain)
  end)

  it("stretches or crops", function()
    local wide = media.png({ { 0, 0, 90, 90, 0, 0 }, { 0, 0, 30, 30, 0, 0 } }, 1)
    local cropped = pixels(wide, { size = 2, channels = 1, resize = "crop" })
    support.close(cropped[1], { { 90, 90 }, { 30, 30 } })
    support.close(pixels(wide, { size = 1, channels = 1 })[1], { { 24 } })
  end)

  it("turns images upright", function()
    for orientation, upright in ipairs {
      { { 1, 2, 3 }, { 4, 5, 6 } },
      { { 3, 2, 1 }, { 6, 5, 4 } },
      { { 6, 5, 4 }, { 3, 2, 1 } },
      { { 4, 5, 6 }, { 1, 2, 3 } },
      { { 1, 4 }, { 2, 5 }, { 3, 6 } },
      { { 4, 1 }, { 5, 2 }, { 6, 3 } },
      { { 6, 3 }, { 5, 2 }, { 4, 1 } },
      { { 3, 6 }, { 2, 5 }, { 1, 4 } },
    } do
      local stored = media.png({ { 1, 2, 3 }, { 4, 5, 6 } }, 1, orientation)
      support.close(pixels(stored, { size = { #upright, #upright[1] }, channels = 1 })[1], upright)
    end
    local turned = pixels(media.jpeg(6), { size = { 16, 8 }, channels = 1 })[1]
    support.close({ turned[1][8], turned[16][1] }, { 192, 128 })
  end)

  it("names a file that it cannot read", function()
    for name, bytes in pairs {
      ["cut.jpg"] = media.jpeg(1):sub(1, -4),
      ["cut.png"] = grey(1):sub(1, -15),
      ["flipped.png"] = grey(77):gsub("\0M", "\0N", 1),
      ["page.jpg"] = "<html>",
      ["empty.png"] = "",
      ["phone.HEIC"] = "",
    } do
      local root = folder_of { ["a/a.png"] = grey(0), ["a/" .. name] = bytes }
      support.fails("a/" .. name .. ": ", ml.data.images, root, { size = 4 })
    end
    support.fails("has no PNG", ml.data.images, folder_of {}, { size = 4 })
    local parts = folder_of { ["train/a/a.png"] = grey(0), ["test/a/a.png"] = grey(0) }
    support.fails("parts, not classes", ml.data.images, parts, { size = 4 })
  end)

  it("gives a model new folders in the terms of its training", function()
    local function load(files, resize)
      return ml.data.images(folder_of(files), { size = 1, resize = resize })
    end
    ml.seed(1)
    local model = ml.model { input = { 3, 1, 1 }, ml.nn.flatten(), ml.nn.linear { units = 2 } }
    model:compile { loss = "cross_entropy", optimizer = ml.optim.sgd { lr = 1 }, batch = 2 }
    local train = load({ ["dark/a.png"] = grey(10), ["light/a.png"] = grey(20) }):normalize()
    model:fit(train, { epochs = 9, quiet = true })
    model = support.reloaded(model)
    assert.equal(1, model:evaluate(load { ["Light/b.png"] = grey(19) }).accuracy)
    assert.equal("dark", model:class_name(model:predict(load { ["b.png"] = grey(11) }):argmax(2)))
    support.fails("'dim' was not in", model.evaluate, model, load { ["dim/b.png"] = grey(9) })
    support.fails("resized by stretch", model.predict, model, load({ ["b.png"] = grey(9) }, "crop"))
  end)
end)

describe("ml.data.audio", function()
  it("gives like frames at any rate and channels, and pads with silence", function()
    local root = folder_of {
      ["high/a.wav"] = media.wav(3000, 0.1, 16000, 1),
      ["low/a.wav"] = media.wav(440, 0.1, 16000, 1),
      ["low/b.WAV"] = media.wav(440, 0.1, 44100, 2),
      ["low/c.wav"] = media.wav(440, 0.1, 8000, 1),
    }
    local data = ml.data.audio(root)
    assert.same({ "high", "low" }, data:classes())
    assert.same({ 98, 40 }, data:get(1):shape())
    assert.equal(26, data:get(1)[4]:argmax():item())
    support.close(data:get(1)[98]:max(), math.log(1e-6))
    for i = 3, 4 do
      support.close(data:get(i)[4]:slice(1, 5, 10), data:get(2)[4]:slice(1, 5, 10), 1e-2)
    end
  end)

  it("cuts a long clip only when told, and names a damaged one", function()
    local root = folder_of { ["a.wav"] = media.wav(440, 1.5, 2000, 1) }
    support.fails("a.wav: it lasts 1.50 seconds", ml.data.audio, root)
    assert.same({ 8, 5 }, ml.data.audio(root, { seconds = 0.1, mels = 5 }):get(1):shape())
    support.fails("b.wav: it is damaged", ml.data.audio, folder_of { ["b.wav"] = "RIFF" })
  end)
end)
