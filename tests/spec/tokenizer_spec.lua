local ml = require "moonlet"
local support = require "support"
local tiny = require "support.tokenizers"
local load = require("moonlet.lm.tokenizer").load

local HELLO, SPACE_W, TWELVE, AA, END_OF_TEXT, START, END = 259, 260, 261, 263, 264, 265, 266

local function through_gguf(tokenizer, size, change)
  local path, metadata = support.folder() .. "/vocab.gguf", tokenizer:gguf_metadata(size)
  if change then
    change(metadata)
  end
  ml.write(path, {}, metadata)
  return load(path)
end

local function with_digits(main)
  local digits = { type = "Digits", individual_digits = true }
  main.pre_tokenizer = { type = "Sequence", pretokenizers = { digits, main.pre_tokenizer } }
end

local function random_text(random)
  local parts, words =
    {}, { "hello", " ", "\n", "é", "😀", "\0", "12", "<|im_end|>", "<s>", "hi", "'s" }
  for position = 1, random(0, 12) do
    parts[position] = words[random(#words)]
  end
  return table.concat(parts)
end

describe("a byte-level tokenizer", function()
  local tokenizer = load(tiny.byte_level())

  it("merges within words, best and leftmost first", function()
    assert.same({ HELLO, SPACE_W, 111, 32, TWELVE }, tokenizer:encode "hello wo 12")
    assert.same({ AA, AA, 97 }, tokenizer:encode "aaaaa")
    assert.same({}, tokenizer:encode "")
    assert.equal(100000, #tokenizer:encode(("a"):rep(200000)))
  end)

  it("knows its special tokens", function()
    assert.same({ 267, END, false }, { tokenizer.size, tokenizer.eos, tokenizer.add_bos })
    assert.same({ [END] = true, [END_OF_TEXT] = true }, tokenizer.stop_ids)
    assert.same({ START, HELLO, END }, tokenizer:encode "<|im_start|>hello<|im_end|>")
    assert.equal(10, #tokenizer:encode("<|im_end|>", { special = false }))
    assert.equal("hello", tokenizer:decode({ START, HELLO, END }, { special = false }))
  end)

  it("gives raw bytes, and nothing for a model's padding", function()
    assert.same(
      { "\xC3", " w", "" },
      { tokenizer:piece(0xC3), tokenizer:piece(SPACE_W), tokenizer:piece(300) }
    )
  end)

  it("decodes what it encodes", function()
    math.randomseed(1)
    for _ = 1, 200 do
      local text = random_text(math.random)
      assert.equal(text, tokenizer:decode(tokenizer:encode(text)))
    end
  end)

  it("names bad arguments", function()
    support.fails("not valid UTF-8, at byte 3", tokenizer.encode, tokenizer, "ab\xFFc")
    support.fails("not valid UTF-8, at byte 1", tokenizer.encode, tokenizer, "\xED\xA0\x80")
    support.fails("expected a string", tokenizer.encode, tokenizer, 12)
    support.fails("item 2 is -100", tokenizer.decode, tokenizer, { 1, -100 })
    support.fails("did you mean 'special'", tokenizer.encode, tokenizer, "", { specials = false })
  end)

  it("follows the declared pre-tokenizer and normalizer", function()
    assert.same({ 49, 50 }, load(tiny.byte_level(with_digits)):encode "12")
    local composing = load(tiny.byte_level(function(main)
      main.normalizer = { type = "NFC" }
    end))
    assert.same(tokenizer:encode "café", composing:encode "cafe\u{301}")
  end)

  it("takes the longest added token, with the spaces that it strips", function()
    local more = load(tiny.byte_level(function(main)
      table.insert(main.added_tokens, { id = 267, content = "<|im", rstrip = true })
      table.insert(main.added_tokens, { id = 268, content = "x", single_word = true })
    end))
    assert.same({ END, 267, 268, 32, 120, 120 }, more:encode "<|im_end|><|im \n x xx")
    assert.same({ 267 }, more:encode("<|im", { special = false }))
  end)

  it("never finds an added token that is a part of a character", function()
    local broken = load(tiny.byte_level(function(main)
      table.insert(main.added_tokens, { id = 267, content = "\xBC" })
    end))
    assert.same(tokenizer:encode "hello ü", broken:encode "hello ü")
  end)
end)

describe("a SentencePiece tokenizer", function()
  local tokenizer = load(tiny.sentencepiece())

  it("puts a space first, and falls back to bytes", function()
    assert.same({ 264, 264, 262, 3 + 0xC3, 3 + 0xBC }, tokenizer:encode "hi hiéü")
    assert.same({ 1, 264, 2 }, tokenizer:encode "<s>hi</s>")
    assert.equal("hi  hiü", tokenizer:decode(tokenizer:encode "hi  hiü"))
    assert.equal(" hi", tokenizer:piece(264))
    assert.same({ 1, 2, true }, { tokenizer.bos, tokenizer.eos, tokenizer.add_bos })
  end)

  it("can put the space before the first stretch only", function()
    local first = load(tiny.sentencepiece(function(main)
      main.normalizer = nil
      main.pre_tokenizer = { type = "Metaspace", replacement = "▁", prepend_scheme = "first" }
    end))
    assert.same({ 264, 2, 263 }, first:encode "hi</s>hi")
  end)
end)

describe("a tokenizer's folder", function()
  it("may hold none", function()
    assert.is_nil(load(support.folder()))
    support.fails("no/such/folder: cannot open", load, "no/such/folder")
  end)

  it("may hold vocab.json and merges.txt, and settings in other files", function()
    local folder = support.folder()
    for name, text in pairs {
      ["vocab.json"] = [[{"a": 0, "\u0120": 1, "\u0120a": 2, "<e>": 3, "\"": 4}]],
      ["merges.txt"] = "#version: 0.2\r\nĠ a\r\n",
      ["config.json"] = [[{"eos_token_id": 3}]],
      ["chat_template.jinja"] = "{{ 1 }}",
    } do
      support.write_file(folder .. "/" .. name, text)
    end
    local tokenizer = load(folder)
    assert.same({ 0, 2, 3, 4 }, tokenizer:encode 'a a<e>"')
    assert.same({ 3, "{{ 1 }}" }, { tokenizer.eos, tokenizer.template })
  end)

  it("adds the ends in generation_config.json, and GGUF keeps them", function()
    local folder = tiny.byte_level()
    support.write_file(folder .. "/generation_config.json", [[{"eos_token_id": [266, 265, 999]}]])
    local ends = { [END] = true, [START] = true, [END_OF_TEXT] = true }
    assert.same(ends, load(folder).stop_ids)
    assert.same(ends, through_gguf(load(folder)).stop_ids)
  end)

  it("is refused by the name of what is not supported", function()
    for message, change in pairs {
      ["pre-tokenizer 'Whitespace'"] = { pre_tokenizer = { type = "Whitespace" } },
      ["normalizer 'Lowercase'"] = { normalizer = { type = "Lowercase" } },
      ["model 'Unigram'"] = { model = { type = "Unigram", vocab = { { "a", 0 } } } },
      ["merge 1, of 'a' and 'b'"] = { model = { vocab = { a = 0, b = 1 }, merges = { "a b" } } },
      ["token id 99999999"] = { model = { vocab = { a = 99999999 }, merges = {} } },
      ["id of another token"] = { added_tokens = { { id = 5, content = "<x>" } } },
    } do
      support.fails(
        message,
        load,
        tiny.byte_level(function(main)
          for key, value in pairs(change) do
            main[key] = value
          end
        end)
      )
    end
  end)

  it("is refused if a file is cut off, and survives other damage", function()
    local folder = tiny.sentencepiece()
    local path = folder .. "/tokenizer.json"
    local whole = support.read_file(path)
    math.randomseed(2)
    for at = 1, #whole - 1, 23 do
      support.write_file(path, whole:sub(1, at))
      support.fails(path, load, folder)
      local marks, pick = '"\\{}[],:0', math.random(9)
      support.write_file(path, whole:sub(1, at - 1) .. marks:sub(pick, pick) .. whole:sub(at + 1))
      local ok, result = pcall(load, folder)
      assert.is_true(ok and #result:encode "hi é<s>" > 0 or result:find(folder, 1, true) ~= nil)
    end
  end)
end)

describe("a tokenizer in GGUF", function()
  it("gives the ids and the template of the folder that it came from", function()
    math.randomseed(3)
    local folders = { tiny.byte_level(), tiny.byte_level(with_digits), tiny.sentencepiece() }
    for _, folder in ipairs(folders) do
      local original = load(folder)
      local copy = through_gguf(original, 288)
      assert.equal(288, copy.size)
      for _, field in ipairs { "bos", "eos", "add_bos", "stop_ids", "template" } do
        assert.same(original[field], copy[field])
      end
      for _ = 1, 100 do
        local text = random_text(math.random) .. "[PAD280]"
        assert.same(original:encode(text), copy:encode(text))
      end
    end
  end)

  it("names its pre-tokenizer, and refuses one that has no name", function()
    assert.equal("smollm", load(tiny.byte_level(with_digits)):gguf_metadata()["tokenizer.ggml.pre"])
    local odd = load(tiny.byte_level(function(main)
      main.pre_tokenizer.use_regex = false
    end))
    support.fails("GGUF has no name", odd.gguf_metadata, odd)
    support.fails("at least 267", odd.gguf_metadata, odd, 100)
  end)

  it("is refused if its kind or its pre-tokenizer is unknown", function()
    local tokenizer = load(tiny.byte_level())
    for key, message in pairs {
      pre = "pre-tokenizer 'new'",
      model = "tokenizer 'new'",
      merges = "merges",
    } do
      support.fails(message, through_gguf, tokenizer, nil, function(metadata)
        metadata["tokenizer.ggml." .. key] = "new"
      end)
    end
  end)

  it("may be absent", function()
    local path = support.folder() .. "/bare.gguf"
    ml.write(path, { w = ml.zeros { 2 } })
    assert.is_nil(load(path))
  end)
end)
