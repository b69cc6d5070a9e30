-- Chooses the next id from logits.
local check = require "moonlet.check"
local ml = require "moonlet"

local FIRST_CANDIDATES, GROWTH = 64, 8
local COLDEST = 1e-20 -- dividing by less could make NaNs

---@param weights moonlet.Value a vector
---@return integer position drawn in proportion to them
local function draw(weights)
  local running <close> = weights:cumsum(1)
  local passed = running:le(ml.rand({}):item() * running[-1]):sum():item()
  return math.min(passed + 1, #weights)
end

---The likeliest ids, up to the one with which they hold the share `top_p`. Most of the vocabulary
---is never sorted.
---@param probabilities moonlet.Value
---@param top_p number
---@return moonlet.Value probabilities, moonlet.Value positions from 0
local function nucleus(probabilities, top_p)
  local count = FIRST_CANDIDATES
  while true do
    count = math.min(count, #probabilities)
    local best, positions = probabilities:topk(count)
    local short = best:cumsum(1):lt(top_p):sum():item()
    if short < count or count == #probabilities then
      return best:slice(1, 1, math.min(short + 1, count)), positions
    end
    count = count * GROWTH
  end
end

---@param logits moonlet.Value a vector
---@param options { temperature: number, top_k?: integer, top_p: number }
---@return integer id
return function(logits, options)
  local likeliest = logits:argmax():item()
  local largest = logits:at(likeliest)
  if largest - largest ~= 0 then
    check.fail "generate: the logits are not finite; a weight is damaged, or training diverged"
  elseif options.temperature < COLDEST then
    return likeliest
  end
  local ids
  if options.top_k and options.top_k < #logits then
    logits, ids = logits:topk(options.top_k)
  end
  local probabilities <close> = ((logits - largest) / options.temperature):softmax()
  local chosen
  if options.top_p < 1 then
    local best, positions = nucleus(probabilities, options.top_p)
    chosen = positions[draw(best)]
  else
    chosen = draw(probabilities) - 1
  end
  return ids and ids:at(chosen) or chosen
end
