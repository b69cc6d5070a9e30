rockspec_format = "3.0"
package = "moonlet"
version = "scm-1"

-- `luarocks make` builds the checkout. `make rock` writes a copy of this file with a real URL.
source = { url = "git+file://." }

description = {
  summary = "Trains neural networks on the device",
  detailed = [[
    A C runtime for training and running neural networks on a CPU, scripted in Lua. Installs the
    module and the moonlet program. Needs CMake, pkg-config and the libraries that the Makefile
    lists.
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
      -DMOONLET_LUA_DIR="$(LUADIR)" -DMOONLET_LIBRARY=OFF $MOONLET_CMAKE_FLAGS &&
    cmake --build build-rock --parallel "`nproc`"]],
  install_command = "cmake --install build-rock",
  copy_directories = { "docs", "library" },
}

test = { type = "command", command = "make test" }
