# A library of its own, because the race checker takes it into other people's processes.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gpufuzz_race_core STATIC ${sources})
set_target_properties(gpufuzz_race_core PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
target_link_libraries(gpufuzz_race_core PUBLIC gpufuzz_options PRIVATE nlohmann_json::nlohmann_json)
target_link_libraries(gpufuzz_backends PUBLIC gpufuzz_race_core)
