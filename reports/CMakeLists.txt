file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(gpufuzz_reports STATIC ${sources})
target_link_libraries(gpufuzz_reports PUBLIC gpufuzz_reference Threads::Threads Boost::headers
  PRIVATE nlohmann_json::nlohmann_json)
# An error then says where in the file the wrong value is.
target_compile_definitions(gpufuzz_reports PRIVATE JSON_DIAGNOSTICS=1)
