# The layout below the prefix is fixed, because the program finds its files relative to itself
# (find_companion() in backends/protocol/process.cpp). So the tree works wherever it is moved.
install(TARGETS gpufuzz DESTINATION bin)
install(PROGRAMS ci/nightly DESTINATION bin RENAME gpufuzz-nightly)
install(PROGRAMS ci/slurm DESTINATION bin RENAME gpufuzz-slurm)

install(TARGETS gpufuzz-builtin gpufuzz_preload DESTINATION libexec/gpufuzz)
if(TARGET gpufuzz_races)
  install(TARGETS gpufuzz_races DESTINATION libexec/gpufuzz)
endif()
install(DIRECTORY ${PROJECT_BINARY_DIR}/workers DESTINATION libexec/gpufuzz
  USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
if(SKBUILD)
  # In a wheel the prefix is the package's own folder.
  install(FILES backends/python/gpufuzz_worker.py backends/python/wheel/gpufuzz.py
    DESTINATION libexec/gpufuzz/python)
else()
  install(DIRECTORY ${PROJECT_BINARY_DIR}/python DESTINATION libexec/gpufuzz
    PATTERN __pycache__ EXCLUDE)

  # The generators and the reference, for find_package(gpufuzz).
  set_target_properties(gpufuzz_generators PROPERTIES EXPORT_NAME property)
  install(TARGETS gpufuzz_generators gpufuzz_reference gpufuzz_program gpufuzz_options
    gpufuzz_arithmetic EXPORT gpufuzz-targets ARCHIVE DESTINATION lib)
  install(EXPORT gpufuzz-targets NAMESPACE gpufuzz:: DESTINATION lib/cmake/gpufuzz)
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(gpufuzz-config-version.cmake COMPATIBILITY SameMinorVersion)
  install(FILES cmake/gpufuzz-config.cmake ${PROJECT_BINARY_DIR}/gpufuzz-config-version.cmake
    DESTINATION lib/cmake/gpufuzz)
  install(DIRECTORY program reference generators DESTINATION include/gpufuzz
    FILES_MATCHING PATTERN *.h)
endif()

install(DIRECTORY corpus DESTINATION share/gpufuzz)
install(FILES README.md DESTINATION share/doc/gpufuzz)
# The manual links to the corpus, and a wheel cannot hold a symbolic link.
install(DIRECTORY docs examples corpus DESTINATION share/doc/gpufuzz)
install(FILES backends/example/worker.py DESTINATION share/doc/gpufuzz/backends/example)

if(SKBUILD)
  target_link_options(gpufuzz PRIVATE -static-libstdc++ -static-libgcc)
  target_link_options(gpufuzz-builtin PRIVATE -static-libstdc++ -static-libgcc)
endif()

# Libraries from outside the system's folders, as in a conda environment, are found there later.
set_target_properties(gpufuzz gpufuzz-builtin PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME gpufuzz-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
