# What an install has beside the programs and the library, and the settings of the .deb.

if(TARGET spillway-cli)
  set(manual ${SKBUILD_DATA_DIR} ${CMAKE_INSTALL_MANDIR} man1)
  list(JOIN manual / manual)
  install(FILES ${PROJECT_SOURCE_DIR}/lib/cli/spillway.1 DESTINATION ${manual})
  # One page covers every program.
  file(CONFIGURE OUTPUT alias.1 CONTENT ".so man1/spillway.1\n")
  foreach(program spillway-bench spillway-molecule spillway-gpu-bench)
    if(TARGET ${program} AND NOT SKBUILD)
      install(FILES ${CMAKE_CURRENT_BINARY_DIR}/alias.1 RENAME ${program}.1 DESTINATION ${manual})
    endif()
  endforeach()
endif()

if(SPILLWAY_DEB)
  include(debian/package.cmake)
endif()
