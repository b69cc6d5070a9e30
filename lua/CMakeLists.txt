# LuaRocks supplies LUA_INCDIR, and the folders that it installs into.
find_path(LUA_INCDIR lua.h PATH_SUFFIXES lua5.4 lua54 lua-5.4 REQUIRED)
file(STRINGS ${LUA_INCDIR}/lua.h lua_version REGEX "define LUA_VERSION_NUM[ \t]+504")
if(NOT lua_version)
  message(FATAL_ERROR "${LUA_INCDIR}/lua.h is not Lua 5.4's; set LUA_INCDIR")
endif()
set(MOONLET_MODULE_DIR lib/lua/5.4 CACHE STRING "Where to install the module")
set(MOONLET_LUA_DIR share/lua/5.4 CACHE STRING "Where to install the model zoo")

file(GLOB_RECURSE scripts CONFIGURE_DEPENDS moonlet/*.lua ${PROJECT_SOURCE_DIR}/models/*.lua
     ${PROJECT_SOURCE_DIR}/docs/*.md)
add_custom_command(
  OUTPUT embedded.c DEPENDS embed.cmake ${scripts}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=embedded.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.c)
add_library(moonlet_bindings OBJECT ${sources} embedded.c)
target_include_directories(moonlet_bindings PUBLIC .)
target_include_directories(moonlet_bindings SYSTEM PUBLIC ${LUA_INCDIR})
target_link_libraries(moonlet_bindings PUBLIC moonlet_runtime)

# The host supplies Lua's symbols. The pool's threads outlive lua_close, so the code must stay mapped.
add_library(moonlet_module MODULE)
target_link_libraries(moonlet_module PRIVATE moonlet_bindings)
target_link_options(moonlet_module PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
set_target_properties(moonlet_module PROPERTIES PREFIX "" OUTPUT_NAME moonlet)
install(TARGETS moonlet_module LIBRARY DESTINATION ${MOONLET_MODULE_DIR})
# As files too, since a script may require a model before it requires moonlet.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/models DESTINATION ${MOONLET_LUA_DIR}/moonlet
        FILES_MATCHING PATTERN *.lua)

find_library(LUA_LIBRARY NAMES liblua5.4.a lua5.4 lua54 lua-5.4 liblua.a lua NAMES_PER_DIR
             HINTS ${LUA_INCDIR}/../lib ${LUA_INCDIR}/../../lib)
if(NOT LUA_LIBRARY)
  message(WARNING "No Lua 5.4 library (set LUA_LIBRARY): building the module without the program")
  return()
endif()
find_path(LIBEDIT_INCDIR histedit.h REQUIRED)
add_executable(moonlet main.c line_editor.c)
target_include_directories(moonlet SYSTEM PRIVATE ${LIBEDIT_INCDIR})
target_link_libraries(moonlet PRIVATE moonlet_bindings ${LUA_LIBRARY} ${CMAKE_DL_LIBS})
# Exports let C modules such as busted's find Lua in the program.
target_link_options(moonlet PRIVATE LINKER:--exclude-libs,$<TARGET_FILE_NAME:moonlet_runtime>)
set_target_properties(moonlet PROPERTIES ENABLE_EXPORTS ON
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS moonlet RUNTIME DESTINATION bin)
