# Built from the sources under test, so that faults.c can stand between them and the kernel.
set(lib ${PROJECT_SOURCE_DIR}/lib)
spillway_test(system
  SOURCES faults.c scratch.c test_config.c test_host_cache.c test_ram_limits.c test_scripts.c
    test_size.c test_spill.c test_spill_open.c test_topology.c
    ${lib}/core/config.c ${lib}/core/error.c ${lib}/core/size.c ${lib}/backend/host_cache.c
    ${lib}/backend/host_map.c ${lib}/backend/map_count.c ${lib}/backend/ram_limits.c
    ${lib}/backend/space.c ${lib}/backend/spill.c ${lib}/backend/spill_open.c
    ${lib}/backend/topology.c
  LIBRARIES PkgConfig::HWLOC)
target_include_directories(test_system PRIVATE ${PROJECT_SOURCE_DIR}/include ${lib})
target_compile_definitions(test_system PRIVATE
  SCRATCH_ROOT="${CMAKE_CURRENT_BINARY_DIR}" SOURCE_ROOT="${PROJECT_SOURCE_DIR}")
# Fortified calls have other names, and would pass the wrappers by.
target_compile_options(test_system PRIVATE -U_FORTIFY_SOURCE ${SPILLWAY_COUNT_FLAGS})
foreach(call fallocate fdatasync fstatvfs open pread pwrite statfs sync_file_range syscall)
  target_link_options(test_system PRIVATE LINKER:--wrap=${call})
endforeach()
