file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(gpufuzz_reports STATIC ${sources})
target_link_libraries(gpufuzz_reports PUBLIC gpufuzz_reference Threads::Threads PRIVATE nlohmann_json::nlohmann_json)
