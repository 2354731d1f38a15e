target_sources(gpufuzz_backends PRIVATE control.cpp race_checker.cpp)

# The library enters other people's processes, which may bring another C++ runtime. Linking it as C
# turns any use of ours into a link error.
file(GLOB sources CONFIGURE_DEPENDS library/*.cpp)
add_library(gpufuzz_preload SHARED ${sources})
set_target_properties(gpufuzz_preload PROPERTIES
  OUTPUT_NAME gpufuzz-preload
  LINKER_LANGUAGE C
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
# dlsym must end in a tail call, so it is optimised in every build type.
target_compile_options(gpufuzz_preload PRIVATE
  -O2 -foptimize-sibling-calls -fno-exceptions -fno-rtti -fno-sanitize=all -U_GLIBCXX_ASSERTIONS)
target_link_options(gpufuzz_preload PRIVATE
  -nodefaultlibs -fno-sanitize=all LINKER:-Bsymbolic,--no-undefined,--as-needed)
target_link_libraries(gpufuzz_preload PRIVATE gpufuzz_options ${CMAKE_DL_LIBS} pthread c gcc)

# Whatever links Control, the gpufuzz program included, finds the library beside itself.
add_dependencies(gpufuzz_backends gpufuzz_preload)

add_subdirectory(races)
