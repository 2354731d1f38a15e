# A libcuda.so.1 for machines without a GPU. It has a folder of its own, so that only a program
# that is pointed there finds it.
add_library(gpufuzz_stand_in SHARED stand_in/device.cpp stand_in/driver.cpp stand_in/patches.cpp)
set_target_properties(gpufuzz_stand_in PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand-in)
target_link_libraries(gpufuzz_stand_in PRIVATE gpufuzz_options Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(gpufuzz_stand_in PRIVATE LINKER:-Bsymbolic)

add_executable(gpufuzz-cuda-script cuda_script.cpp)
set_target_properties(gpufuzz-cuda-script PROPERTIES SKIP_BUILD_RPATH ON)
target_link_libraries(gpufuzz-cuda-script PRIVATE
  gpufuzz_options gpufuzz_stand_in Threads::Threads ${CMAKE_DL_LIBS})

target_compile_options(gpufuzz_stand_in PRIVATE -O0)
target_compile_options(gpufuzz-cuda-script PRIVATE -O0 -g)
target_sources(gpufuzz-tests PRIVATE fixture.cpp)
add_dependencies(gpufuzz-tests gpufuzz-cuda-script)

find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND)
  add_library(gpufuzz_preload_signatures OBJECT signatures.cpp)
  target_include_directories(gpufuzz_preload_signatures SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(gpufuzz_preload_signatures PRIVATE gpufuzz_options)
  add_dependencies(gpufuzz-tests gpufuzz_preload_signatures)
  if(TARGET gpufuzz_races)
    target_sources(gpufuzz_stand_in PRIVATE stand_in/sanitizer.cpp)
    set_source_files_properties(stand_in/sanitizer.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    target_include_directories(gpufuzz_stand_in SYSTEM PRIVATE
      ${GPUFUZZ_SANITIZER_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
  endif()
else()
  message(STATUS "No CUDA Toolkit: the preloaded library's signatures are not checked")
endif()
