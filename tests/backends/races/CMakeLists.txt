# These parts of the race checker need neither nvcc nor NVIDIA's headers.
set(checker ${PROJECT_SOURCE_DIR}/backends/preload/races)
target_sources(gpufuzz-tests PRIVATE ${checker}/copies.cpp ${checker}/graphs.cpp)

if(TARGET gpufuzz_races)
  find_package(CUDAToolkit 12 REQUIRED)
  set(program ${PROJECT_BINARY_DIR}/gpufuzz-race-kernels)
  add_custom_command(OUTPUT ${program}
    COMMAND ${CMAKE_CUDA_COMPILER} -std=c++17 -g -arch=sm_90 -L${CUDAToolkit_LIBRARY_DIR}
      ${CMAKE_CURRENT_SOURCE_DIR}/race_kernels.cu -o ${program}
    DEPENDS race_kernels.cu
    VERBATIM)
  add_custom_target(gpufuzz_race_kernels DEPENDS ${program})
  add_dependencies(gpufuzz-tests gpufuzz_race_kernels)
endif()
