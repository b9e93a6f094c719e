# One .deb with the library, its headers and the programs. The preset `deb` gives it Debian's layout.
set(here ${CMAKE_CURRENT_LIST_DIR})

if(NOT CPACK_PACKAGE_CONTACT)
  execute_process(COMMAND git config user.email WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    OUTPUT_VARIABLE address OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT address)
    execute_process(COMMAND git log -1 --format=%ce WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
      OUTPUT_VARIABLE address OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  if(NOT address)
    message(FATAL_ERROR "A .deb needs a maintainer's address, and git has none. "
      "Set git's user.email, or give -DCPACK_PACKAGE_CONTACT='NAME <ADDRESS>'")
  endif()
  set(CPACK_PACKAGE_CONTACT "Spillway maintainers <${address}>")
endif()

string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC) # obeys SOURCE_DATE_EPOCH
configure_file(${here}/changelog.in changelog @ONLY)
install(FILES ${here}/copyright ${CMAKE_CURRENT_BINARY_DIR}/changelog
  ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
foreach(package gemmi-dev tao-pegtl-dev uthash-dev)
  install(FILES /usr/share/doc/${package}/copyright RENAME ${package}
    DESTINATION ${CMAKE_INSTALL_DOCDIR}/third-party OPTIONAL)
endforeach()
install(FILES ${here}/lintian-overrides RENAME spillway
  DESTINATION ${CMAKE_INSTALL_DATADIR}/lintian/overrides)

configure_file(${here}/postinst.in postinst @ONLY)
configure_file(${here}/postrm.in postrm @ONLY)
file(CONFIGURE OUTPUT shlibs CONTENT "libspillway 0 spillway (>= ${PROJECT_VERSION})\n")
file(CONFIGURE OUTPUT triggers CONTENT "activate-noawait ldconfig\n")
foreach(name postinst postrm shlibs triggers)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_BINARY_DIR}/${name})
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY ${PROJECT_DESCRIPTION})
file(READ ${here}/description CPACK_DEBIAN_PACKAGE_DESCRIPTION)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${here}/finish.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++, pkg-config, python3 (>= 3.9)")
include(CPack)
