find_package(GTest REQUIRED)
include(GoogleTest)

# Every *_test.cpp goes into one program. A folder that builds more, such as a stand-in for
# something, does so in its own CMakeLists.txt.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_executable(gpufuzz-tests ${sources} ${support})
target_link_libraries(gpufuzz-tests PRIVATE
  gpufuzz_harness rapidcheck nlohmann_json::nlohmann_json GTest::gmock GTest::gtest_main)
target_compile_definitions(gpufuzz-tests PRIVATE
  GPUFUZZ_SOURCE_DIR="${PROJECT_SOURCE_DIR}" GPUFUZZ_CMAKE="${CMAKE_COMMAND}")
# The work is done in the libraries; optimising the tests' own code only slows the build.
target_compile_options(gpufuzz-tests PRIVATE -O0)
add_dependencies(gpufuzz-tests gpufuzz)
gtest_discover_tests(gpufuzz-tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 600)

add_executable(gpufuzz-property-example ${PROJECT_SOURCE_DIR}/examples/property_test/toy_runtime_test.cpp)
target_link_libraries(gpufuzz-property-example PRIVATE gpufuzz::property GTest::gtest_main)
target_compile_options(gpufuzz-property-example PRIVATE -O0)
add_dependencies(gpufuzz-tests gpufuzz-property-example)

file(GLOB_RECURSE folders CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM folders ${CMAKE_CURRENT_LIST_FILE})
foreach(file IN LISTS folders)
  get_filename_component(folder ${file} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
