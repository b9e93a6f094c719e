# The tests run the same jobs, at other sizes.
add_library(scale_jobs STATIC blocks.c census.c mappings.c pool.c sheet.c soak.c)
target_link_libraries(scale_jobs PUBLIC bench_support Threads::Threads)

add_executable(spillway-scale main.c)
target_link_libraries(spillway-scale PRIVATE scale_jobs)
