# Builds the examples against an installed Moonlet, or as a part of its tests.
cmake_minimum_required(VERSION 3.18)
project(moonlet_examples C)
enable_testing()

if(NOT TARGET moonlet::moonlet)
  find_package(moonlet 0.1 REQUIRED)
endif()
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_search_module(HOST_LUA REQUIRED IMPORTED_TARGET lua5.4 lua-5.4 lua54)

file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE moonlet::moonlet Threads::Threads m)
  # They write files where they are run.
  add_test(NAME example_${name} COMMAND sh -c "rm -rf $1 && mkdir $1 && cd $1 && exec \"$0\""
           $<TARGET_FILE:example_${name}> ${name}.out)
endforeach()
target_link_libraries(example_lua_host PRIVATE moonlet::lua PkgConfig::HOST_LUA)
