find_package(Threads REQUIRED)
pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET GLOBAL openblas)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(native_isas avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(native_isas neon)
endif()
set(MOONLET_ISAS "${native_isas}" CACHE STRING
    "Instruction sets to build beside plain C; 'wide' is plain C with AVX-512's 16 lanes")
set(flags_avx2 -mavx2 -mfma -mf16c)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
# GCC's first scheduling pass spills the accumulators of the register tiles.
set(flags_neon $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
set(flags_wide -Wno-psabi)
# The integer products alone are built once more, with dot-product instructions.
set(dot_avx512 avx512_vnni)
set(flags_avx512_vnni ${flags_avx512} -mavx512vnni)
set(dot_neon neon_dot)
set(flags_neon_dot -march=armv8.2-a+dotprod)

file(GLOB shared_sources CONFIGURE_DEPENDS *.c)
file(GLOB_RECURSE vector_sources CONFIGURE_DEPENDS vector/*.c)
file(GLOB dot_sources CONFIGURE_DEPENDS vector/quant/*.c)

add_library(moonlet_kernels STATIC ${shared_sources})
target_include_directories(moonlet_kernels PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(moonlet_kernels PRIVATE PkgConfig::OPENBLAS
                      PUBLIC Threads::Threads m)

set(built_isas plain ${MOONLET_ISAS})
foreach(isa IN LISTS built_isas)
  string(TOUPPER ${isa} upper)
  list(APPEND have_isas HAVE_ISA_${upper})
endforeach()
target_compile_definitions(moonlet_kernels PUBLIC ${have_isas})

# Builds the files that follow for `isa`, with flags_<name>.
function(add_vector_build name isa)
  string(TOUPPER ${isa} upper)
  add_library(moonlet_kernels_${name} OBJECT ${ARGN})
  target_include_directories(moonlet_kernels_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(moonlet_kernels_${name} PRIVATE ISA_SUFFIX=${isa} FOR_ISA_${upper}
                             ${have_isas})
  target_compile_options(moonlet_kernels_${name} PRIVATE ${flags_${name}})
  target_sources(moonlet_kernels PRIVATE $<TARGET_OBJECTS:moonlet_kernels_${name}>)
endfunction()

foreach(isa IN LISTS built_isas)
  add_vector_build(${isa} ${isa} ${vector_sources})
  if(dot_${isa})
    add_vector_build(${dot_${isa}} ${isa} ${dot_sources})
    target_compile_definitions(moonlet_kernels_${dot_${isa}} PRIVATE DOT_SUFFIX=${dot_${isa}})
  endif()
endforeach()
