file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/cli/[^/]*$")
add_library(gpufuzz_harness STATIC ${sources})
target_link_libraries(gpufuzz_harness
  PUBLIC gpufuzz_generators gpufuzz_backends gpufuzz_reports
  PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(gpufuzz_harness SYSTEM PRIVATE ${FAST_CSV_INCLUDE_DIR})

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(gpufuzz ${cli_sources})
target_link_libraries(gpufuzz PRIVATE gpufuzz_harness CLI11::CLI11)
add_dependencies(gpufuzz gpufuzz-builtin)
file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS pages)
  configure_file(${PROJECT_SOURCE_DIR}/${page} ${PROJECT_BINARY_DIR}/${page} COPYONLY)
endforeach()
if(TARGET gpufuzz-sycl)
  add_dependencies(gpufuzz gpufuzz-sycl)
endif()
