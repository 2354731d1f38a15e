# The package that find_package(gpufuzz) loads. Its target gpufuzz::property has the generators and
# the reference.
include(CMakeFindDependencyMacro)
find_dependency(fmt)
find_dependency(rapidcheck)
include(${CMAKE_CURRENT_LIST_DIR}/gpufuzz-targets.cmake)
