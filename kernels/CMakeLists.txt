find_package(OpenMP REQUIRED)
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
set(flags_wide -Wno-psabi)

file(GLOB shared_sources CONFIGURE_DEPENDS *.c)
file(GLOB_RECURSE vector_sources CONFIGURE_DEPENDS vector/*.c)

add_library(moonlet_kernels STATIC ${shared_sources})
target_include_directories(moonlet_kernels PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(moonlet_kernels PRIVATE OpenMP::OpenMP_C PkgConfig::OPENBLAS
                      PUBLIC Threads::Threads m)

set(built_isas plain ${MOONLET_ISAS})
foreach(isa IN LISTS built_isas)
  string(TOUPPER ${isa} upper)
  list(APPEND have_isas HAVE_ISA_${upper})
endforeach()
target_compile_definitions(moonlet_kernels PUBLIC ${have_isas})

foreach(isa IN LISTS built_isas)
  string(TOUPPER ${isa} upper)
  add_library(moonlet_kernels_${isa} OBJECT ${vector_sources})
  target_include_directories(moonlet_kernels_${isa} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(moonlet_kernels_${isa} PRIVATE ISA_SUFFIX=${isa} FOR_ISA_${upper}
                             ${have_isas})
  target_compile_options(moonlet_kernels_${isa} PRIVATE ${flags_${isa}})
  target_sources(moonlet_kernels PRIVATE $<TARGET_OBJECTS:moonlet_kernels_${isa}>)
endforeach()
