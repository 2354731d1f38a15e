cmake_minimum_required(VERSION 3.22)
project(gpufuzz VERSION 0.1.0 LANGUAGES C CXX)

option(GPUFUZZ_TESTS "Build the tests" ON)
option(GPUFUZZ_WERROR "Treat compiler warnings as errors" OFF)
option(GPUFUZZ_CUDA "Build builtin:cuda if a CUDA Toolkit is present" ON)
option(GPUFUZZ_FUZZERS "Build the libFuzzer targets, which need Clang" OFF)
set(GPUFUZZ_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(cmake/dependencies.cmake)
include(cmake/sanitizers.cmake)

# One target per folder, each linking only those before it, so the linker enforces the layering.
add_subdirectory(program)
add_subdirectory(reference)
add_subdirectory(generators)
add_subdirectory(backends)
add_subdirectory(reports)
add_subdirectory(harness)

include(cmake/install.cmake)

if(GPUFUZZ_TESTS)
  enable_testing()
  add_subdirectory(tests)
elseif(GPUFUZZ_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
