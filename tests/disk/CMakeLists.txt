# These specs need a Lua whose calls to the disk can be watched and broken.
add_executable(disk_lua interpreter.c calls.c)
target_include_directories(disk_lua SYSTEM PRIVATE ${LUA_INCDIR})
target_link_libraries(disk_lua PRIVATE ${LUA_LIBRARY} ${CMAKE_DL_LIBS} m rt)
set_target_properties(disk_lua PROPERTIES ENABLE_EXPORTS ON C_VISIBILITY_PRESET default)
add_dependencies(disk_lua moonlet_module)

foreach(name faults kills)
  add_test(NAME disk_${name} COMMAND disk_lua tests/spec/run.lua tests/disk/${name}_spec.lua
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(disk_${name} PROPERTIES LABELS soak
                       ENVIRONMENT MOONLET_BUILD=${PROJECT_BINARY_DIR})
endforeach()
