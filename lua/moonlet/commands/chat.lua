local chat = require "moonlet.lm.chat"
local check = require "moonlet.check"
local ml = require "moonlet"

---@param messages moonlet.Message[]
---@return boolean whether there was an earlier exchange
local function forget_oldest(messages)
  local first = messages[1].role == "system" and 2 or 1
  if #messages <= first then
    return false
  end
  table.remove(messages, first)
  table.remove(messages, first)
  return true
end

---Drops the oldest exchanges until the reply has room.
---@param lm moonlet.LanguageModel
---@param messages moonlet.Message[]
---@param reply_tokens integer
local function make_room(lm, messages, reply_tokens)
  local most = lm.source.config.max_position_embeddings
  local room = most - math.min(reply_tokens, most // 2)
  repeat
    local count = #chat.encode(lm.tokenizer, messages, { generate = true, mask = false })
  until count <= room or not forget_oldest(messages)
end

---@param lm moonlet.LanguageModel
---@param messages moonlet.Message[]
---@param given table
---@param pieces string[] gets the reply as it is printed
local function reply(lm, messages, given, pieces)
  make_room(lm, messages, given.max_tokens)
  lm:generate(messages, {
    max_tokens = given.max_tokens,
    temperature = given.temperature,
    top_k = given.top_k,
    top_p = given.top_p,
    on_token = function(piece)
      pieces[#pieces + 1] = piece
      assert(io.stdout:write(piece):flush())
    end,
  })
end

---@param given table
---@param host moonlet.Host
local function run(given, host)
  local lm = ml.lm.load(given.model, { memory = given.memory })
  if not lm:need_tokenizer("chat").template then
    check.fail("chat: %s has no chat template; lm:generate continues plain text", given.model)
  elseif given.adapter then
    lm:load_adapter(given.adapter)
  end
  if given.seed then
    ml.seed(given.seed)
  end
  local messages = { given.system and { role = "system", content = given.system } }
  -- Ctrl-C at the prompt gives false, and the end of the input nil.
  for line in host.read_line, host.interactive and "> " or "" do
    if line and line:find "%S" then
      local pieces = {}
      table.insert(messages, { role = "user", content = line })
      local finished, problem = host.run(reply, lm, messages, given, pieces)
      while not finished and problem:find "the memory budget of" and forget_oldest(messages) do
        finished, problem = host.run(reply, lm, messages, given, pieces)
      end
      if not finished and not problem:find "^interrupted!" then
        error(problem, 0)
      end
      table.insert(messages, { role = "assistant", content = table.concat(pieces) })
      print()
    end
  end
end

---@type moonlet.Subcommand
return {
  about = "Talks with a language model. Ctrl-C ends a reply, and Ctrl-D the talk.",
  arguments = { { name = "model", doc = "a GGUF file or a Hugging Face folder" } },
  options = {
    { "string", name = "adapter", value = "PATH", doc = "a GGUF adapter or PEFT's folder" },
    { "string", name = "system", doc = "the system message" },
    {
      "number",
      name = "temperature",
      min = 0,
      doc = "(default: 0, the best token; 1 with --top-k or --top-p)",
    },
    { "integer", name = "top_k", min = 1, doc = "sample among this many best tokens" },
    {
      "number",
      name = "top_p",
      min = 0,
      max = 1,
      doc = "sample among this share of the best",
    },
    { "integer", name = "max_tokens", min = 1, default = 512, doc = "in a reply" },
    { "integer", name = "seed", doc = "for sampling" },
    { "string", name = "memory", value = "SIZE", doc = "a budget, such as 120MiB" },
  },
  run = run,
}
