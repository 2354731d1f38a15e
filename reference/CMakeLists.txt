file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gpufuzz_reference STATIC ${sources})
target_link_libraries(gpufuzz_reference PUBLIC gpufuzz_program)

# The tests for exactness need each operation rounded by itself.
target_compile_options(gpufuzz_reference PRIVATE -ffp-contract=off)
