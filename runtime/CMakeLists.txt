pkg_check_modules(RUNTIME_LIBS REQUIRED IMPORTED_TARGET GLOBAL libcjson libxxhash zlib)
pkg_check_modules(TEXT_LIBS REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8 libutf8proc)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(moonlet_runtime STATIC ${sources})
target_include_directories(moonlet_runtime PUBLIC include .)
target_link_libraries(moonlet_runtime PUBLIC PkgConfig::TEXT_LIBS)
target_compile_definitions(moonlet_runtime PRIVATE MOONLET_VERSION="${PROJECT_VERSION}")
target_link_libraries(moonlet_runtime PUBLIC moonlet_kernels PkgConfig::RUNTIME_LIBS)
