add_library(bench_support STATIC figure.c load.c process.c)
target_include_directories(bench_support PUBLIC ..)
target_link_libraries(bench_support PUBLIC spillway)
