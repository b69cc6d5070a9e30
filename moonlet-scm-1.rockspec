rockspec_format = "3.0"
package = "moonlet"
version = "scm-1"

-- Built from a checkout, with `luarocks --lua-version 5.4 make`.
source = { url = "git+file://." }

description = {
  summary = "Trains neural networks on the device",
  detailed = [[
    A C runtime for training and running neural networks on a CPU, scripted in Lua. Installs the
    module and the moonlet program. Needs CMake, pkg-config, OpenBLAS, cJSON, xxHash, zlib,
    PCRE2 and utf8proc.
  ]],
  license = "MIT",
}

supported_platforms = { "linux" }
dependencies = { "lua >= 5.4, < 5.5" }

build = {
  type = "command",
  build_command = [[
    cmake -S . -B build-rock --log-level=WARNING -U LUA_LIBRARY -DLUA_INCDIR="$(LUA_INCDIR)" \
      -DCMAKE_INSTALL_PREFIX="$(PREFIX)" -DMOONLET_MODULE_DIR="$(LIBDIR)" \
      -DMOONLET_LUA_DIR="$(LUADIR)" &&
    cmake --build build-rock --parallel "`nproc`"]],
  install_command = "cmake --install build-rock",
  copy_directories = { "docs" },
}

test = { type = "command", command = "make test" }
