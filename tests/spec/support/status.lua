-- A number from /proc/self/status, such as "VmRSS" in KiB. Scripts get this function with dofile.
return function(field)
  local file <close> = assert(io.open "/proc/self/status")
  return tonumber(file:read("a"):match(field .. ":%s*(%d+)"))
end
