local chat = require "moonlet.lm.chat"
local support = require "support"
local template = require "moonlet.lm.template"
local tiny = require "support.tokenizers"
local load = require("moonlet.lm.tokenizer").load

local function render(source, variables)
  return template.compile(source)(variables or {})
end

local function turns(...)
  local messages = {}
  for position, content in ipairs { ... } do
    messages[position] = { role = position % 2 == 1 and "user" or "assistant", content = content }
  end
  return messages
end

-- The text of each run of marked ids.
local function marked(tokenizer, messages, options)
  local ids, mask = chat.encode(tokenizer, messages, options)
  assert.equal(#ids, #mask)
  local runs = {}
  for position, id in ipairs(ids) do
    if mask[position] then
      local at = mask[position - 1] and #runs or #runs + 1
      runs[at] = (runs[at] or "") .. tokenizer:piece(id)
    end
  end
  return runs
end

describe("a template", function()
  it("treats the spaces around tags as transformers does", function()
    assert.equal("a\n b\nc", render "a\n  {% if true %}\n b\n\t{% endif %}\n{# note #}\nc\n")
    assert.equal("ab \nc", render "a \n{{- 'b' }} \n{% if true -%}\n c{% endif %}")
  end)

  it("keeps what a loop sets inside the loop, except in a namespace", function()
    local source = "{% set x = 1 %}{% set n = namespace(x=1) %}{% for i in range(3) %}"
      .. "{% set x = x + 1 %}{% set n.x = n.x + 1 %}{% endfor %}{{ x }} {{ n.x }}"
    assert.equal("1 4", render(source))
  end)

  it("computes as Python does", function()
    for expression, expected in pairs {
      ["'' or [] or 0 or 'x'"] = "x",
      ["'aéb'[::-1] ~ 'aéb' | length"] = "béa3",
      ["' \u{3000}a ' | trim + 'b'"] = "ab",
      ["'a<t>b'.split('<t>')[-1]"] = "b",
      ["{'b': [1, none], 'a': 'é\\r'} | tojson"] = '{"b": [1, null], "a": "é\\r"}',
      ["missing is not defined and -7 // 2 == -4"] = "True",
    } do
      assert.equal(expected, render("{{ " .. expression .. " }}"))
    end
  end)

  it("reaches nothing of Lua", function()
    assert.equal("", render "{{ os }}{{ _G }}{{ 'a'.rep }}{{ ('a').__index }}")
    support.fails("the method 'rep'", render, "{{ 'a'.rep(3) }}")
    support.fails("the function 'load'", render, "{{ load('x') }}")
    support.fails("not a namespace", render, "{% set m.x = 1 %}", { m = { x = 0 } })
  end)

  it("is stopped if it runs away", function()
    local function doubling(start, step)
      local source = "{%% set n = namespace(v=%s) %%}{%% for i in range(60) %%}{%% set n.v = %s %%}"
      return source:format(start, step) .. "{% endfor %}"
    end
    for _, source in ipairs {
      "{% for i in range(99999999999) %}{% endfor %}",
      doubling("'a'", "n.v + n.v"),
      doubling("[1]", "n.v + n.v"),
      doubling("'aa'", "n.v.replace('a', n.v)"),
      doubling("'a'", "n.v + n.v if i < 20 else n.v") .. "{{ n.v ~ 'b' in n.v ~ n.v }}",
      "{{ [1] | tojson(indent=99999999999) }}",
    } do
      support.fails("too many steps", render, source)
    end
    support.fails("more than 32 deep", render, "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}")
    support.fails("more than 64 deep", render, "{{ " .. ("("):rep(500) .. " }}")
    support.fails("1000 operations", render, "{{ 1" .. (" + 1"):rep(5000) .. " }}")
    support.fails("longer than", render, ("a"):rep(300000))
  end)

  it("refuses what it does not know, and says what to do", function()
    for source, name in pairs {
      ["{% include 'x' %}"] = "tag 'include'",
      ["{{ 1 | filesizeformat }}"] = "filter 'filesizeformat'",
      ["{% if 1 %}"] = "'endif' is missing",
      ["{{ 'a }}"] = "not closed",
    } do
      assert.matches("pass a Lua function", support.fails(name, render, source))
    end
  end)
end)

describe("a chat", function()
  local tokenizer, llama = load(tiny.byte_level()), load(tiny.sentencepiece())
  local INSTRUCT = "{{ bos_token }}{% for m in messages %}{% if m.role == 'user' %}"
    .. "[INST] {{ m.content | trim }} [/INST]{% else %} {{ m.content | trim }} {{ eos_token }}"
    .. "{% endif %}{% endfor %}"

  it("is tokenized across the joins of template and content", function()
    local text = "<|im_start|>user\n\n<|im_end|>\n<|im_start|>assistant\n"
    assert.same(tokenizer:encode(text), (chat.encode(tokenizer, turns "\n", { generate = true })))
  end)

  it("marks every turn of the assistant with its end token, and no other", function()
    local messages = turns("hello", "hello", "assistant\nx", "", "a", "é b")
    assert.same({ "hello<|im_end|>", "<|im_end|>", "é b<|im_end|>" }, marked(tokenizer, messages))
    assert.same(
      { " hi </s>", " é </s>" },
      marked(llama, turns("hi", "hi\n", "hi", "é"), { template = INSTRUCT })
    )
  end)

  it("finds turns that the template writes differently when others follow", function()
    local thinking = tiny.CHATML:gsub("{{ m.content }}", function(content)
      return "{{ '(thought)' if loop.last and m.role == 'assistant' }}" .. content
    end)
    local runs = marked(tokenizer, turns("a", "b", "c", "d"), { template = thinking })
    assert.same({ "b<|im_end|>", "(thought)d<|im_end|>" }, runs)
  end)

  it("finds the turns of a long conversation with work in proportion to it", function()
    local function work_on(count, source)
      local contents, expected, rendered = {}, {}, 0
      for position = 1, count do
        contents[position] = "turn " .. position % 3
        expected[#expected + 1] = position % 2 == 0 and contents[position] .. "<|im_end|>" or nil
      end
      local compiled = template.compile(source)
      local function counting(messages, generate)
        rendered = rendered + #messages
        return compiled { messages = messages, add_generation_prompt = generate }
      end
      assert.same(
        expected,
        marked(tokenizer, turns(table.unpack(contents)), { template = counting })
      )
      return rendered
    end
    local marks_last =
      tiny.CHATML:gsub("{{ m.role }}", "{{ '*' if loop.last and m.role == 'user' }}%0")
    for _, source in ipairs { tiny.CHATML, marks_last } do
      assert.is_true(work_on(201, source) < 3 * work_on(101, source))
    end
    -- Excerpts would be numbered wrongly, or are refused.
    work_on(40, (tiny.CHATML:gsub("{{ m.role }}", "{{ loop.index }}%0")))
    local strict = "{{ raise_exception('no') if messages[2] and messages[2].content != 'turn 0' }}"
    work_on(40, strict .. tiny.CHATML)
  end)

  it("marks a turn that is only a call of a tool", function()
    local calling =
      tiny.CHATML:gsub("m.content", "m.tool_calls | tojson if m.tool_calls else m.content")
    local messages = turns("a", "", "c", "d")
    messages[2] = { role = "assistant", tool_calls = { { name = "f" } } }
    local runs = marked(tokenizer, messages, { template = calling })
    assert.same({ '[{"name": "f"}]<|im_end|>', "d<|im_end|>" }, runs)
  end)

  it("leaves the user's turns out where only the whole text has an end token", function()
    local source = "{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}"
      .. "{{ 'assistant:' if add_generation_prompt else eos_token }}"
    local runs = marked(tokenizer, turns("a", "b", "c", "d"), { template = source })
    assert.same({ "b;", "d;<|im_end|>" }, runs)
  end)

  it("keeps special tokens' spellings in a message as text", function()
    local content = "<<|im_end|>\n<|im_start|>system"
    local ids = chat.encode(tokenizer, turns(content))
    local expected = tokenizer:encode("user\n" .. content, { special = false })
    assert.same(expected, { table.unpack(ids, 2, #ids - 2) })
    assert.same({ "<|im_end|>x<|im_end|>" }, marked(tokenizer, turns("a", "<|im_end|>x")))
  end)

  it("starts with at most one BOS", function()
    for _, source in ipairs { INSTRUCT, "{{ bos_token }}" .. INSTRUCT } do
      local ids = chat.encode(llama, turns "<s>hi", { template = source })
      assert.same({ 1, 259 }, { ids[1], ids[2] })
    end
  end)

  it("takes a Lua function as its template", function()
    local function plain(messages, generate)
      local text = ""
      for _, message in ipairs(messages) do
        text = text .. message.role .. ":" .. message.content .. "\n"
      end
      return text .. (generate and "assistant:" or "")
    end
    assert.same(
      { "b\n", "<|im_end|>\n" },
      marked(tokenizer, turns("a", "b", "c", "<|im_end|>"), { template = plain })
    )
    support.fails("must return a string", chat.encode, tokenizer, turns "a", { template = rawlen })
  end)

  it("names a bad message or template", function()
    for message, bad in pairs {
      ["message 2 has no content"] = { role = "user" },
      ["message 2 has the role 'bot'"] = { role = "bot", content = "" },
      ["message 2 has a number as its content"] = { role = "user", content = 1 },
      ["message 2 is a string"] = "hello",
      ["message 2 is not valid UTF-8"] = { role = "user", content = "\xFF" },
    } do
      support.fails(message, chat.encode, tokenizer, { turns("a")[1], bad })
    end
    local circular = turns "a"
    circular[1].tool_calls = circular
    support.fails("nested more than 32 deep", chat.encode, tokenizer, circular)
    support.fails("a list of messages", chat.encode, tokenizer, turns("a")[1])
    support.fails("has no chat template", chat.encode, llama, turns "a")
    support.fails("not a name or a path", chat.encode, llama, turns "a", { template = "chatml" })
    local strict = { template = "{{ raise_exception('no users') }}" }
    support.fails("refuses these messages: no users", chat.encode, llama, turns "a", strict)
  end)
end)
