local convert = require "moonlet.lm.convert"
local core = require "moonlet.core"
local ml = require "moonlet"

---@param given table
local function run(given)
  local lm, parts = ml.lm.load(given.source), {}
  convert.check_target(given.out, lm.source, "quantize")
  for dtype, count in pairs(convert.write(lm, given.out, given.type)) do
    parts[#parts + 1] = ("%s in %d"):format(dtype, count)
  end
  table.sort(parts)
  local file <close> = assert(io.open(given.out, "rb"))
  print(
    ("%s: %s; %s tensors"):format(
      given.out,
      core.format_bytes(file:seek "end"),
      table.concat(parts, ", ")
    )
  )
end

---@type moonlet.Subcommand
return {
  about = "Writes a language model as a GGUF file, which llama.cpp runs too.",
  arguments = {
    { name = "source", doc = "a Hugging Face folder or a GGUF file" },
    { name = "out", doc = "the .gguf file to write" },
  },
  options = {
    {
      "string",
      name = "type",
      value = "TYPE",
      default = "q4_0",
      choices = convert.TYPES,
      doc = "of most weights",
    },
  },
  run = run,
}
