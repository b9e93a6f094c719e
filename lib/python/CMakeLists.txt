# The Python package. It finds the rest of Spillway beside its modules, in bin, include, lib and
# adapter (the TensorFlow adapter's source). Those are real in a wheel, and links elsewhere.

# Loaded with ctypes, so that one build serves every Python and needs none.
file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(spillway_python MODULE ${sources})
set_target_properties(spillway_python PROPERTIES C_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN)
target_link_libraries(spillway_python PRIVATE spillway Threads::Threads)
install(TARGETS spillway_python LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})

set(package ${PROJECT_BINARY_DIR}/python/spillway)
file(GLOB modules CONFIGURE_DEPENDS spillway/*)
list(FILTER modules EXCLUDE REGEX "/__pycache__$")
file(REMOVE_RECURSE ${package})
file(MAKE_DIRECTORY ${package})
foreach(target ${modules} ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib
    ${PROJECT_SOURCE_DIR}/include)
  get_filename_component(name ${target} NAME)
  file(CREATE_LINK ${target} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/lib/tensorflow ${package}/adapter SYMBOLIC)

if(SKBUILD)
  set(package .)
  install(FILES spillway-enable.pth DESTINATION ${SKBUILD_PLATLIB_DIR})
else()
  set(package ${CMAKE_INSTALL_LIBDIR}/python/spillway)
  set(links ${PROJECT_BINARY_DIR}/generated/links)
  file(MAKE_DIRECTORY ${links})
  foreach(name bin include lib)
    string(TOUPPER ${name} kind)
    file(RELATIVE_PATH target
      ${CMAKE_INSTALL_FULL_LIBDIR}/python/spillway ${CMAKE_INSTALL_FULL_${kind}DIR})
    file(CREATE_LINK ${target} ${links}/${name} SYMBOLIC)
    install(FILES ${links}/${name} DESTINATION ${package})
  endforeach()
endif()
install(DIRECTORY spillway/ DESTINATION ${package} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ../tensorflow/ DESTINATION ${package}/adapter OPTIONAL
  FILES_MATCHING REGEX "\\.(cc|h)$")
