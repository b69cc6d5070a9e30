--- Fills in a zoo net's options, and refuses those that it does not have.
---@generic T: table
---@param net string
---@param given table?
---@param defaults T
---@return T
return function(net, given, defaults)
  for name, value in pairs(given or {}) do
    if defaults[name] == nil then
      local names = {}
      for known in pairs(defaults) do
        names[#names + 1] = known
      end
      table.sort(names)
      error(("%s: no option '%s'; it has %s"):format(net, name, table.concat(names, ", ")), 3)
    elseif type(value) ~= type(defaults[name]) then
      error(("%s: '%s' must be a %s, not a %s"):format(net, name, type(defaults[name]), type(value)), 3)
    end
    defaults[name] = value
  end
  return defaults
end
