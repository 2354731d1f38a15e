# Python workers are copied beside the program, each with this folder's modules next to it.
function(gpufuzz_python_worker name)
  file(GLOB scripts CONFIGURE_DEPENDS
    ${CMAKE_CURRENT_SOURCE_DIR}/*.py ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/*.py)
  foreach(script IN LISTS scripts)
    get_filename_component(file ${script} NAME)
    configure_file(${script} ${PROJECT_BINARY_DIR}/workers/${name}/${file} COPYONLY)
  endforeach()
endfunction()
