target_sources(gpufuzz_backends PRIVATE export_script.cpp)

# The folder `python` beside the program holds the package and nothing else that could be imported,
# so any interpreter can have it on its path.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} gpufuzz/*.py)
foreach(file IN LISTS files ITEMS gpufuzz/py.typed gpufuzz_worker.py)
  configure_file(${file} ${PROJECT_BINARY_DIR}/python/${file} COPYONLY)
endforeach()
