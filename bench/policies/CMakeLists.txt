add_executable(spillway-policies main.c)
target_link_libraries(spillway-policies PRIVATE bench_support m)
add_dependencies(spillway-policies spillway-bench)
