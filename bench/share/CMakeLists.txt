pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)

add_executable(spillway-share main.c)
target_link_libraries(spillway-share PRIVATE bench_support PkgConfig::POPT)
