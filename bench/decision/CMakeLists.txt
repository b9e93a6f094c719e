pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)

add_executable(spillway-decision main.c)
target_link_libraries(spillway-decision PRIVATE bench_support PkgConfig::POPT)
