# The runtime as a shared library for C programs, with its headers, moonlet.pc and a CMake package.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

add_library(moonlet_shared SHARED $<TARGET_OBJECTS:moonlet_runtime>)
target_link_libraries(moonlet_shared PRIVATE moonlet_runtime)
# The pool's threads outlive dlclose, so the code must stay mapped.
target_link_options(moonlet_shared PRIVATE LINKER:-z,nodelete LINKER:--no-undefined
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(moonlet_shared PROPERTIES
  OUTPUT_NAME moonlet EXPORT_NAME moonlet LINKER_LANGUAGE C VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
install(TARGETS moonlet_shared EXPORT moonlet INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/include/ TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/moonlet)
install(EXPORT moonlet NAMESPACE moonlet:: FILE moonlet-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(moonlet-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/moonlet-config-version.cmake DESTINATION ${package_dir})

# Relative to the file, so that `cmake --install --prefix` and moving the tree both work.
file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(moonlet.pc.in moonlet.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/moonlet.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES ${PROJECT_SOURCE_DIR}/library/moonlet.lua
        DESTINATION ${CMAKE_INSTALL_DATADIR}/moonlet/library)
