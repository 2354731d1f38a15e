target_sources(gpufuzz_backends PRIVATE export.cpp)

file(GLOB sources CONFIGURE_DEPENDS *.jl declaration.json Project.toml)
foreach(source IN LISTS sources)
  get_filename_component(file ${source} NAME)
  configure_file(${source} ${PROJECT_BINARY_DIR}/workers/julia/${file} COPYONLY)
endforeach()
