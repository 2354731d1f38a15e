file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/cli/[^/]*$")
add_library(gpufuzz_harness STATIC ${sources})
target_link_libraries(gpufuzz_harness
  PUBLIC gpufuzz_backends
  PRIVATE nlohmann_json::nlohmann_json)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(gpufuzz ${cli_sources})
target_link_libraries(gpufuzz PRIVATE gpufuzz_harness CLI11::CLI11)
