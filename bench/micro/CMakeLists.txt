add_executable(spillway-micro
  alloc.c churn.c fits.c lease.c main.c mmap.c molecule.c paging.c)
target_link_libraries(spillway-micro PRIVATE
  bench_support Threads::Threads ${CMAKE_DL_LIBS} m)
add_dependencies(spillway-micro spillway-molecule)
