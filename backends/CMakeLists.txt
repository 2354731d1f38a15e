file(GLOB sources CONFIGURE_DEPENDS *.cpp export/*.cpp protocol/*.cpp)
add_library(gpufuzz_backends STATIC ${sources})
target_link_libraries(gpufuzz_backends
  PUBLIC gpufuzz_reference Threads::Threads
  PRIVATE Boost::filesystem nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

# A folder with a CMakeLists.txt builds itself.
file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(file IN LISTS folders)
  get_filename_component(folder ${file} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
