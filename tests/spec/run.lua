-- Runs busted under the Lua that runs this file, whichever one the busted command would pick.
require "busted.runner" { standalone = false }
