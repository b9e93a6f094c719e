if(NOT TARGET molecule)
  spillway_skip(molecule "the example is not being built")
  return()
endif()
enable_language(CXX)
set(CMAKE_CXX_EXTENSIONS OFF) # so that the standard is named, which clang-tidy needs
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
find_package(ZLIB REQUIRED)

spillway_test(molecule
  SOURCES ../system/scratch.c program.c reference.c test_cuda.c test_dynamics.c test_micro.c
          test_program.c test_read.c test_reference.c test_table.c
  LIBRARIES molecule PkgConfig::JANSSON ZLIB::ZLIB)
set_target_properties(test_molecule PROPERTIES LINKER_LANGUAGE CXX)
target_compile_definitions(test_molecule PRIVATE
  SCRATCH_ROOT="${CMAKE_CURRENT_BINARY_DIR}"
  MOLECULE_PROGRAM="$<TARGET_FILE:spillway-molecule>"
  MICRO_PROGRAM="$<TARGET_FILE:spillway-micro>")
if(SPILLWAY_SANITIZE)
  target_compile_definitions(test_molecule PRIVATE SANITIZED)
endif()
add_dependencies(test_molecule spillway-molecule spillway-micro)

if(SPILLWAY_HAVE_CUDA)
  # The same program, with its kernel built for the CPU and the stand-in for cudart.
  set(source ${PROJECT_SOURCE_DIR}/bench/molecule)
  add_executable(molecule_emulated ${source}/main.c ${source}/engine_cuda.c kernel_emulated.cpp)
  set_target_properties(molecule_emulated PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_link_libraries(molecule_emulated PRIVATE molecule cudart_emulated)
  target_compile_definitions(test_molecule PRIVATE
    EMULATED_PROGRAM="$<TARGET_FILE:molecule_emulated>")
  add_dependencies(test_molecule molecule_emulated)
endif()
