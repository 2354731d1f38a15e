# Cabal builds the worker; see docs/accelerate.md.
target_sources(gpufuzz_backends PRIVATE
  export.cpp export_helpers.cpp export_stages.cpp export_terms.cpp)

# The exporter quotes these.
foreach(source declaration.json src/Elementwise.hs src/Idioms.hs native/Collector.hs
    ptx/DefaultTarget.hs)
  get_filename_component(file ${source} NAME)
  configure_file(${source} ${PROJECT_BINARY_DIR}/workers/accelerate/${file} COPYONLY)
endforeach()
