add_executable(gpufuzz-bare-loop speed/bare_loop.cpp)
target_link_libraries(gpufuzz-bare-loop PRIVATE gpufuzz_builtin gpufuzz_generators)

add_executable(gpufuzz-resembles speed/resembles.cpp)
target_link_libraries(gpufuzz-resembles PRIVATE gpufuzz_harness)
