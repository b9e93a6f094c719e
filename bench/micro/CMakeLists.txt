pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

add_executable(spillway-micro
  alloc.c churn.c figure.c fits.c lease.c main.c mmap.c molecule.c paging.c support.c)
target_link_libraries(spillway-micro PRIVATE
  spillway PkgConfig::POPT PkgConfig::JANSSON Threads::Threads ${CMAKE_DL_LIBS} m)
add_dependencies(spillway-micro spillway-molecule)
