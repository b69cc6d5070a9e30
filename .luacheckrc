std = "lua54"
max_line_length = 100
files["tests/spec"] = { std = "+busted" }
files["tests/disk"] = { std = "+busted" }
