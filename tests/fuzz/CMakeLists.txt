# Each target is a fuzzer, or else a test that the target accepts its seeds.
set(seeds ${PROJECT_BINARY_DIR}/fuzz/seeds)
add_library(fuzz_harness STATIC harness.c json_mutator.c replay.c)
target_link_libraries(fuzz_harness PUBLIC moonlet_runtime)
if(MOONLET_FUZZ)
  target_compile_options(moonlet_runtime PRIVATE -fsanitize=fuzzer-no-link)
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/runtime/formats/csv.c TARGET_DIRECTORY moonlet_runtime
               PROPERTY COMPILE_DEFINITIONS MOONLET_FUZZ)
  add_link_options(-fsanitize=fuzzer)
endif()

add_test(NAME fuzz_seeds COMMAND moonlet tests/fuzz/seeds.lua ${seeds}
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(fuzz_seeds PROPERTIES FIXTURES_SETUP seeds ENVIRONMENT OMP_NUM_THREADS=2)

add_custom_target(fuzzers DEPENDS moonlet)
file(GLOB sources CONFIGURE_DEPENDS targets/*.c)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_harness)
  add_dependencies(fuzzers fuzz_${name})
  add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${name} WORKING_DIRECTORY ${seeds})
  set_tests_properties(fuzz_${name} PROPERTIES FIXTURES_REQUIRED seeds
                       ENVIRONMENT OMP_NUM_THREADS=2)
endforeach()
file(MAKE_DIRECTORY ${seeds})
target_link_libraries(fuzz_template PRIVATE moonlet_bindings ${LUA_LIBRARY})
