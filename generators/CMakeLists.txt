file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gpufuzz_generators STATIC ${sources})
target_link_libraries(gpufuzz_generators PUBLIC gpufuzz_reference rapidcheck
  PRIVATE gpufuzz_arithmetic)
