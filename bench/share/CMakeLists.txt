pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)

add_executable(spillway-share main.c ../micro/figure.c ../micro/support.c)
target_link_libraries(spillway-share PRIVATE spillway PkgConfig::POPT)
