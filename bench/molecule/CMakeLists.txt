enable_language(CXX)
set(CMAKE_CXX_EXTENSIONS OFF) # so that the standard is named, which clang-tidy needs
find_package(ZLIB REQUIRED)
pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
find_path(GEMMI_INCLUDE_DIR gemmi/pdb.hpp REQUIRED)
find_library(GEMMI_LIBRARY gemmi_cpp) # the headers are all there is in gemmi 0.5

# gemmi's templates take most of the build's time, and compile fastest at -Og (-O0 is slower).
add_library(molecule_parse OBJECT parse.cpp)
target_include_directories(molecule_parse SYSTEM PRIVATE ${GEMMI_INCLUDE_DIR})
target_include_directories(molecule_parse PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(molecule_parse PRIVATE -Og -g1)
if(SPILLWAY_SANITIZE)
  # gemmi hashes a negative residue number with a left shift, which GCC and Clang both define.
  target_compile_options(molecule_parse PRIVATE -fno-sanitize=shift-base)
endif()

# All but main() and the CUDA path, which the tests build a second time for the emulator.
add_library(molecule STATIC
  dynamics.c engine_cpu.c fail.c network.c options.c pdb.c print_json.c print_text.c progress.c
  read.c simulate.c structure.c table.c team.c text.c)
target_include_directories(molecule PUBLIC .)
target_link_libraries(molecule
  PUBLIC spillway m
  PRIVATE molecule_parse ZLIB::ZLIB PkgConfig::POPT PkgConfig::JANSSON Threads::Threads)
if(GEMMI_LIBRARY)
  target_link_libraries(molecule PRIVATE ${GEMMI_LIBRARY})
endif()
# With no fused multiply-add, every CPU and GPU gives the same bits. sqrtf vectorises only if it
# need not set errno.
target_compile_options(molecule PUBLIC
  "$<$<COMPILE_LANGUAGE:C,CXX>:-ffp-contract=off;-fno-math-errno>")
set_source_files_properties(engine_cpu.c PROPERTIES COMPILE_OPTIONS -O3)

add_executable(spillway-molecule main.c)
target_link_libraries(spillway-molecule PRIVATE molecule)
set_target_properties(spillway-molecule PROPERTIES LINKER_LANGUAGE CXX)
install(TARGETS spillway-molecule)

if(SPILLWAY_HAVE_NVCC)
  target_sources(spillway-molecule PRIVATE engine_cuda.c kernel.cu)
  target_compile_options(spillway-molecule PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>)
  # The static runtime opens the driver on first use, so the program starts where there is none.
  target_link_libraries(spillway-molecule PRIVATE CUDA::cudart_static)
else()
  target_sources(spillway-molecule PRIVATE engine_no_cuda.c)
endif()
