file(GLOB sources CONFIGURE_DEPENDS *.cpp composites/*.cpp)
add_library(gpufuzz_program STATIC ${sources})
target_link_libraries(gpufuzz_program PUBLIC gpufuzz_options fmt::fmt-header-only
  PRIVATE gpufuzz_arithmetic $<BUILD_INTERFACE:Boost::headers>)
