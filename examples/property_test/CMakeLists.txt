# Build it against an installed gpufuzz:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/toy_runtime_test
cmake_minimum_required(VERSION 3.22)
project(toy_runtime LANGUAGES CXX)

find_package(gpufuzz REQUIRED)
find_package(GTest REQUIRED)

add_executable(toy_runtime_test toy_runtime_test.cpp)
target_link_libraries(toy_runtime_test PRIVATE gpufuzz::property GTest::gtest_main)
