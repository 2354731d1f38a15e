file(GLOB sources CONFIGURE_DEPENDS *.cpp passes/*.cpp recipes/*.cpp)
add_library(gpufuzz_generators STATIC ${sources})
target_link_libraries(gpufuzz_generators PUBLIC gpufuzz_reference rapidcheck
  PRIVATE gpufuzz_arithmetic)
add_library(gpufuzz::property ALIAS gpufuzz_generators)
