if(NOT SPILLWAY_HAVE_CUDA)
  return()
endif()

# One library answers to the names of all that TensorFlow opens, so that it finds no real one.
set(standins ${CMAKE_CURRENT_BINARY_DIR}/standins)
file(GLOB sources CONFIGURE_DEPENDS standins/*.c)
add_library(cuda_standins SHARED ${sources} ../cudart/runtime.c)
set_target_properties(cuda_standins PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${standins})
target_link_libraries(cuda_standins PRIVATE cuda_emulator Threads::Threads)
# TensorFlow exports forwarders under these very names.
target_link_options(cuda_standins PRIVATE LINKER:-Bsymbolic-functions)
file(MAKE_DIRECTORY ${standins})
foreach(name cudart.so.12 cublas.so.12 cublasLt.so.12 cufft.so.11 cusolver.so.11 cusparse.so.12
             cupti.so.12 cudnn.so.9 nccl.so.2)
  file(CREATE_LINK libcuda_standins.so ${standins}/lib${name} SYMBOLIC)
endforeach()
