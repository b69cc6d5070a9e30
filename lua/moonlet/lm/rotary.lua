-- How fast each pair of a head's features turns with position.
local check = require "moonlet.check"

local rotary = {}

---@param low number
---@param high number
---@param x number
---@return number from 0 at `low` to 1 at `high`
local function ramp(low, high, x)
  return math.min(1, math.max(0, (x - low) / (high - low)))
end

---Each gives the factor for one pair's frequency.
---@type table<string, fun(scaling: table, config: table, pair: integer, frequency: number): number>
local SCALINGS = {
  -- It changes nothing up to max_position_embeddings, and no text is longer.
  dynamic = function()
    return 1
  end,
  linear = function(scaling)
    return 1 / scaling.factor
  end,
  divisors = function(scaling, _, pair)
    return 1 / scaling.divisors[pair + 1]
  end,
  llama3 = function(scaling, _, _, frequency)
    local turns = scaling.original_max_position_embeddings * frequency / (2 * math.pi)
    local kept = ramp(scaling.low_freq_factor, scaling.high_freq_factor, turns)
    return kept + (1 - kept) / scaling.factor
  end,
  yarn = function(scaling, config, pair)
    local length = scaling.original_max_position_embeddings or config.max_position_embeddings
    local function pair_with(turns)
      return config.head_dim * math.log(length / (turns * 2 * math.pi), config.rope_theta) / 2
    end
    local low, high = pair_with(scaling.beta_fast or 32), pair_with(scaling.beta_slow or 1)
    if scaling.truncate ~= false then
      low, high = math.floor(low), math.ceil(high)
    end
    low, high = math.max(low, 0), math.min(high, config.head_dim - 1)
    local slowed = ramp(low, high == low and high + 0.001 or high, pair)
    return 1 - slowed + slowed / scaling.factor
  end,
}

---@param scaling? table
---@return number
local function magnitude_of(scaling)
  if not scaling or scaling.rope_type ~= "yarn" then
    return 1
  end
  local function growth(weight)
    return 1 + 0.1 * weight * math.log(math.max(scaling.factor, 1))
  end
  local weighted = scaling.mscale and scaling.mscale_all_dim
  return scaling.attention_factor
    or weighted and growth(scaling.mscale) / growth(scaling.mscale_all_dim)
    or growth(1)
end

---@param config table
---@return number[] frequencies in radians for each step
---@return number magnitude of the sines and cosines
function rotary.frequencies(config)
  local scaling, frequencies = config.rope_scaling, {}
  local scale = scaling and SCALINGS[scaling.rope_type]
  if scaling and not scale then
    check.fail("the rotary scaling '%s' is not supported", scaling.rope_type)
  end
  for pair = 0, config.head_dim // 2 - 1 do
    local frequency = config.rope_theta ^ (-2 * pair / config.head_dim)
    local known, factor = true, 1
    if scale then
      known, factor = pcall(scale, scaling, config, pair, frequency)
    end
    if not known then
      check.fail("the rotary scaling '%s' lacks some of its numbers", scaling.rope_type)
    end
    frequencies[pair + 1] = frequency * factor
  end
  return frequencies, magnitude_of(scaling)
end

return rotary
