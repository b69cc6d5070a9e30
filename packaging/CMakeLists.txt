# The runtime as a shared library for C programs, with its headers, moonlet.pc and a CMake package.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

add_library(moonlet_shared SHARED $<TARGET_OBJECTS:moonlet_runtime>)
target_link_libraries(moonlet_shared PRIVATE moonlet_runtime)
# The pool's threads outlive dlclose, so the code must stay mapped.
target_link_options(moonlet_shared PRIVATE LINKER:-z,nodelete LINKER:--no-undefined
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(moonlet_shared PROPERTIES OUTPUT_NAME moonlet EXPORT_NAME moonlet)
target_include_directories(moonlet_shared INTERFACE
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)

# The Lua module over that library, for hosts, which supply Lua's own symbols.
add_library(moonlet_lua SHARED $<TARGET_OBJECTS:moonlet_bindings> ${PROJECT_SOURCE_DIR}/lua/host.c)
target_include_directories(moonlet_lua PRIVATE ${PROJECT_SOURCE_DIR}/lua)
target_include_directories(moonlet_lua SYSTEM PRIVATE ${LUA_INCDIR})
target_link_libraries(moonlet_lua PUBLIC moonlet_shared PRIVATE PkgConfig::RUNTIME_LIBS
                      PkgConfig::IMAGE_LIBS m)
target_link_options(moonlet_lua PRIVATE LINKER:--as-needed)
set_target_properties(moonlet_lua PROPERTIES OUTPUT_NAME moonlet-lua EXPORT_NAME lua
                      INSTALL_RPATH $ORIGIN)

add_library(moonlet::moonlet ALIAS moonlet_shared)
add_library(moonlet::lua ALIAS moonlet_lua)
set_target_properties(moonlet_shared moonlet_lua PROPERTIES
  LINKER_LANGUAGE C VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
install(TARGETS moonlet_shared moonlet_lua EXPORT moonlet
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/include/ TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/moonlet)
install(EXPORT moonlet NAMESPACE moonlet:: FILE moonlet-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(moonlet-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/moonlet-config-version.cmake DESTINATION ${package_dir})

# Relative to the file, so that `cmake --install --prefix` and moving the tree both work.
file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(name moonlet.pc moonlet-lua.pc)
  configure_file(${name}.in ${name} @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

install(FILES ${PROJECT_SOURCE_DIR}/library/moonlet.lua
        DESTINATION ${CMAKE_INSTALL_DATADIR}/moonlet/library)
