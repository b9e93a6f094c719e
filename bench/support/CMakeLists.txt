pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)

add_library(bench_support STATIC command.c figure.c load.c process.c)
target_include_directories(bench_support PUBLIC ..)
target_link_libraries(bench_support PUBLIC spillway PRIVATE PkgConfig::POPT)
