# pip has no way to bring C++ libraries, so those that are missing are unpacked into the build folder.
if(SKBUILD)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/ci/unpack-libraries ${PROJECT_BINARY_DIR}/libraries
    COMMAND_ERROR_IS_FATAL ANY)
  list(APPEND CMAKE_PREFIX_PATH ${PROJECT_BINARY_DIR}/libraries/usr $ENV{CONDA_PREFIX})
endif()

# Libraries are linked statically where that is possible, so that a binary built on a login node
# runs on a GPU node that has none of them.
# A search for the static Boost that fails spoils any later one, so the archive is looked for first.
find_package(Boost 1.74 REQUIRED CONFIG)
if(EXISTS ${Boost_DIR}/../../libboost_filesystem.a)
  set(Boost_USE_STATIC_LIBS ON)
endif()
find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS filesystem)
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(rapidcheck REQUIRED)
find_path(FAST_CSV_INCLUDE_DIR csv.h PATH_SUFFIXES libfccp fast-cpp-csv-parser REQUIRED)

# What every target of the project shares.
add_library(gpufuzz_options INTERFACE)
target_include_directories(gpufuzz_options INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/gpufuzz>)
target_compile_features(gpufuzz_options INTERFACE $<INSTALL_INTERFACE:cxx_std_20>)
target_compile_definitions(gpufuzz_options INTERFACE GPUFUZZ_VERSION="${PROJECT_VERSION}")
# The warnings are ours alone, and stay out of the installed package.
add_library(gpufuzz_warnings INTERFACE)
target_link_libraries(gpufuzz_options INTERFACE $<BUILD_INTERFACE:gpufuzz_warnings>)
target_compile_options(gpufuzz_warnings INTERFACE
  $<$<COMPILE_LANGUAGE:C,CXX>:-Wall -Wextra -Wshadow -Wno-missing-field-initializers>
  $<$<AND:$<COMPILE_LANGUAGE:C,CXX>,$<BOOL:${GPUFUZZ_WERROR}>>:-Werror>
  # Intel's compiler takes liberties with floating point unless it is told not to.
  $<$<COMPILE_LANG_AND_ID:CXX,IntelLLVM>:-fp-model=precise>
  # GCC 12 reports overlapping copies inside std::string's own operators (GCC bug 105329).
  $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>)

# For the targets that compute a case's data and its expected values. Those are the same on every
# processor only if each operation is rounded by itself. The rest lets loops be vectorised.
add_library(gpufuzz_arithmetic INTERFACE)
target_compile_options(gpufuzz_arithmetic INTERFACE -ffp-contract=off -fno-trapping-math
  $<$<CXX_COMPILER_ID:GNU>:-ftree-vectorize -fvect-cost-model=dynamic -funswitch-loops>)
