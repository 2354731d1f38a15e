# The race checker, which the preloaded library loads on request. It needs nvcc for its device code
# and the headers of NVIDIA's Sanitizer API. The Sanitizer library itself is found at run time.
find_package(CUDAToolkit 12 QUIET)
find_path(GPUFUZZ_SANITIZER_INCLUDE_DIR sanitizer_patching.h
  HINTS ${PROJECT_BINARY_DIR}/sanitizer/nvidia/cu13 ${CUDAToolkit_LIBRARY_ROOT} ${CUDAToolkit_TARGET_DIR}
  PATH_SUFFIXES nvidia/cu13/compute-sanitizer/include compute-sanitizer/include include)
if(NOT GPUFUZZ_CUDA OR NOT CMAKE_CUDA_COMPILER OR NOT GPUFUZZ_SANITIZER_INCLUDE_DIR)
  message(STATUS "No CUDA Toolkit or no Sanitizer headers: the race checker is left out")
  return()
endif()

file(GLOB device_headers CONFIGURE_DEPENDS device/*.h device/*.cuh)
function(add_device_image name)
  add_custom_command(OUTPUT ${name}.fatbin
    COMMAND ${CMAKE_CUDA_COMPILER} -std=c++17 --fatbin -arch=all-major -Wno-deprecated-gpu-targets
      ${ARGN} -I${PROJECT_SOURCE_DIR} -isystem ${GPUFUZZ_SANITIZER_INCLUDE_DIR}
      ${CMAKE_CURRENT_SOURCE_DIR}/device/${name}.cu -o ${name}.fatbin
    DEPENDS device/${name}.cu ${device_headers}
    VERBATIM)
  set_property(SOURCE device_images.cpp APPEND PROPERTY
    OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/${name}.fatbin)
endfunction()
add_device_image(patches --compile-as-tools-patch)
add_device_image(harvest)
set_source_files_properties(device_images.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_OPTIONS -Wa,-I${CMAKE_CURRENT_BINARY_DIR})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gpufuzz_races SHARED ${sources} ../library/python_stack.cpp ../library/stack_text.cpp)
set_target_properties(gpufuzz_races PROPERTIES
  OUTPUT_NAME gpufuzz-races
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(gpufuzz_races SYSTEM PRIVATE
  ${GPUFUZZ_SANITIZER_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
# It enters other people's processes, so it brings a C++ runtime of its own and shows it to nobody.
target_link_options(gpufuzz_races PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--no-undefined,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(gpufuzz_races PRIVATE gpufuzz_race_core Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(gpufuzz_backends gpufuzz_races)
