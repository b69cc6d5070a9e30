-- For a spec with a long form. `make soak` runs those that are tagged #soak, with MOONLET_SOAK=1.
local soak = {}

local SOAKING = os.getenv "MOONLET_SOAK"

function soak.soak_count(quick, full)
  return SOAKING and full or quick
end

-- Says how much a long form did.
function soak.soak_report(count, what)
  if SOAKING then
    print(("\nsoak: %d %s"):format(count, what))
  end
end

return soak
