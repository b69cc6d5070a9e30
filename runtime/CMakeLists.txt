pkg_check_modules(RUNTIME_LIBS REQUIRED IMPORTED_TARGET GLOBAL libcjson libxxhash zlib)
pkg_check_modules(TEXT_LIBS REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8 libutf8proc)
pkg_check_modules(IMAGE_LIBS REQUIRED IMPORTED_TARGET GLOBAL libdeflate libjpeg stb)
find_library(CSV_LIBRARY csv REQUIRED)
# libsndfile itself is loaded on first use.
find_path(SNDFILE_INCLUDE_DIR sndfile.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(moonlet_runtime STATIC ${sources})
target_include_directories(moonlet_runtime PUBLIC include .)
target_link_libraries(moonlet_runtime PUBLIC PkgConfig::TEXT_LIBS)
target_compile_definitions(moonlet_runtime PRIVATE MOONLET_VERSION="${PROJECT_VERSION}")
target_link_libraries(moonlet_runtime PUBLIC moonlet_kernels PkgConfig::RUNTIME_LIBS)
target_include_directories(moonlet_runtime SYSTEM PRIVATE ${SNDFILE_INCLUDE_DIR})
target_link_libraries(moonlet_runtime PUBLIC PkgConfig::IMAGE_LIBS ${CSV_LIBRARY} ${CMAKE_DL_LIBS})
# Open MPI is optional, and is itself loaded only under mpirun.
option(MOONLET_MPI "Train across the ranks of mpirun, if Open MPI is found" ON)
pkg_check_modules(OPEN_MPI QUIET ompi-c>=4)
if(MOONLET_MPI AND OPEN_MPI_FOUND)
  target_include_directories(moonlet_runtime SYSTEM PRIVATE ${OPEN_MPI_INCLUDE_DIRS})
  set_source_files_properties(base/open_mpi.c PROPERTIES
                              COMPILE_DEFINITIONS MOONLET_MPI_LIBRARY="libmpi.so.40")
endif()
# The linker hides what each of its users does not export.
set_target_properties(moonlet_runtime PROPERTIES C_VISIBILITY_PRESET default)
target_compile_options(moonlet_runtime PRIVATE -fno-semantic-interposition)
