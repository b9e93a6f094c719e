if(NOT SPILLWAY_HAVE_CUDA)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
spillway_test(gpu SOURCES ${sources} LIBRARIES spillway cuda_emulator)
