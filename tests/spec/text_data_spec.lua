local dataset = require "moonlet.lm.dataset"
local json = require "moonlet.json"
local ml = require "moonlet"
local support = require "support"
local tiny = require "support.tokenizers"
local load = require("moonlet.lm.tokenizer").load

local tokenizer, llama = load(tiny.byte_level()), load(tiny.sentencepiece())

local function file(contents, name)
  return support.write_file(support.folder() .. "/" .. (name or "data.jsonl"), contents)
end

local function pair(prompt, completion)
  return json.encode { prompt = prompt, completion = completion } .. "\n"
end

local function shown(contents, options, name)
  local data, samples = dataset.load(tokenizer, file(contents, name), options), {}
  for position = 1, #data do
    samples[position] = dataset.show(tokenizer, data, position)
  end
  return samples
end

local function labels_of(data)
  local all = {}
  for position = 1, #data do
    local labels = select(2, data:get(position)):totable()
    table.move(labels, 1, #labels, #all + 1, all)
  end
  return all
end

describe("training text", function()
  local MESSAGES =
    '{"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]}'
  local SHOWN = "<|im_start|>user\na<|im_end|>\n<|im_start|>assistant\n«b<|im_end|>»"

  it("trains the end token, though it is the padding token too", function()
    local data, report = dataset.load(tokenizer, file(pair("a", "b")), { template = false })
    local x, y = data:get(1)
    assert.equal(tokenizer.padding, tokenizer.eos)
    assert.same({ { 97, 98 }, { 98, tokenizer.eos } }, { x:totable(), y:totable() })
    assert.equal("1 samples, 2 tokens, 2 of them trained", tostring(report))
  end)

  it("may come in several forms", function()
    for _, contents in ipairs {
      MESSAGES,
      "\u{FEFF}\r\n" .. MESSAGES .. "\r\n \r\n",
      "[\n" .. MESSAGES .. "\n]",
      pair("a", "b"),
      pair({ { role = "user", content = "a" } }, { { role = "assistant", content = "b" } }),
      '{"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]}',
      '{"instruction": "a", "input": "", "output": "b"}',
    } do
      for _, name in ipairs { "data.jsonl", "data.json", "data" } do
        assert.same({ SHOWN }, shown(contents, nil, name))
      end
    end
    assert.same({ "a«bc<|im_end|>»" }, shown '{"text": "abc"}')
  end)

  it("starts with one BOS where the model expects it", function()
    for _, contents in ipairs { '{"text": "hi hi"}', '{"text": "<s>hi hi"}', pair("hi", " hi") } do
      assert.same({ 1, 264, 264 }, dataset.load(llama, file(contents)):get(1):totable())
    end
  end)

  it("is cut into windows that predict each token once", function()
    local text = ("hi hello\n\nwé  "):rep(6000)
    for _, own in ipairs { tokenizer, llama } do
      local data, report =
        dataset.load(own, file(text:gsub("\n", "\r\n"), "book.txt"), { context = 100 })
      local expected = own:encode(text)
      expected[#expected + 1] = own.eos
      assert.equal(
        table.concat(expected, " ", own.add_bos and 1 or 2),
        table.concat(labels_of(data), " ")
      )
      assert.same({ 100, 0, 0 }, { report.longest, report.truncated, report.dropped })
      assert.equal(own.bos or expected[101], data:get(2)[1])
    end
  end)

  it("counts the samples that the context cuts or empties, and fails if none is left", function()
    local path = file(pair("xy", "z") .. pair("xy", "zzzzzz") .. pair("xyxyxy", "z"))
    local data, report = dataset.load(tokenizer, path, { context = 4, template = false })
    assert.same({ 2, 1, 1, 5 }, { #data, report.truncated, report.dropped, report.trained_tokens })
    assert.matches(
      "1 truncated (first at line 2); 1 dropped (first at line 3)",
      tostring(report),
      1,
      true
    )
    support.fails("none of its 3 samples", dataset.load, tokenizer, path, { context = 4 })
  end)

  it("gives the number of a bad line", function()
    for line, message in pairs {
      ['{"text": "a"'] = "it is not valid JSON",
      ['{"text": "\xFF"}'] = "it is not valid UTF-8",
      ['{"text": "a\\u0000b"}'] = "a string holds a NUL",
      ['{"text": 1}'] = "'text' must be a string",
      ['{"question": "a"}'] = "expected 'messages', 'prompt' and 'completion', or 'text'",
      ["null"] = "expected a JSON object",
      ['{"messages": [{"role": "user"}]}'] = "message 1 has no content",
      ['{"messages": [{"role": "user", "content": "a"}]}'] = "no message is the assistant's",
    } do
      support.fails("data.jsonl: line 3: " .. message, shown, MESSAGES .. "\n\n" .. line)
    end
    support.fails("line 3001: ", shown, ('{"text": "hello"}\n'):rep(3000) .. "}")
    support.fails("line 1: expected a JSON object", shown, '[{"role": "user"}]\n[{"role": "user"}]')
    support.fails("item 2: expected", shown, "[" .. MESSAGES .. ", null, 1]", nil, "a.json")
    support.fails(
      "line 9001: it is not valid UTF-8",
      shown,
      ("ab cd\n"):rep(9000) .. "\xE9",
      nil,
      "a.txt"
    )
  end)

  it("says what a file of another kind is", function()
    support.fails("UTF-16", shown, "\xFF\xFE{\0")
    support.fails("export it as JSON Lines", shown, "a,b\n", nil, "a.csv")
    support.fails("holds no text", shown, "\n")
    support.fails("No such file", dataset.load, tokenizer, "no/such/file")
    support.fails("Is a directory", dataset.load, tokenizer, support.folder())
  end)

  it("has the same loss in padded batches as alone", function()
    local path = file(pair("a", "b") .. pair("hello", ("xy"):rep(20)) .. pair("b", "hello"))
    local data = dataset.load(tokenizer, path, { context = 70 })
    local ids = ml.input({ -1 }, "i32")
    local logits = ml.nn.linear { units = 267 }(ml.nn.embedding { vocab = 267, units = 4 }(ids))
    local model, sum, count = ml.model { inputs = ids, outputs = logits }, 0, 0
    model:compile { loss = "cross_entropy", batch = 2, max_length = 70 }
    for position = 1, #data do
      local x, y = data:get(position)
      local trained = y:gt(-1):sum():item()
      local alone = ml.data.tensors(x:reshape { 1, -1 }, y:reshape { 1, -1 })
      sum, count = sum + trained * model:evaluate(alone).loss, count + trained
    end
    support.close(model:evaluate(data).loss, sum / count)
  end)
end)
