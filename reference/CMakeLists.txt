file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gpufuzz_reference STATIC ${sources})
target_link_libraries(gpufuzz_reference PUBLIC gpufuzz_program PRIVATE gpufuzz_arithmetic)
