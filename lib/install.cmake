# Installs the library and its headers, with a CMake package and a pkg-config file. Both of those
# work wherever the prefix is moved.
include(CMakePackageConfigHelpers)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/spillway)

install(TARGETS spillway EXPORT spillway INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/spillway TYPE INCLUDE)

install(EXPORT spillway NAMESPACE spillway:: FILE spillwayConfig.cmake
  DESTINATION ${package_directory})
write_basic_package_version_file(spillwayConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/spillwayConfigVersion.cmake
  DESTINATION ${package_directory})

file(RELATIVE_PATH to_headers
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(CONFIGURE OUTPUT spillway.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${pcfiledir}/@to_headers@

Name: spillway
Description: A paging allocator for jobs larger than their GPU or their machine
Version: @PROJECT_VERSION@
Libs: -L${libdir} -lspillway
Cflags: -I${includedir}
]])
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/spillway.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
