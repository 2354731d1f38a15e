# Cabal builds the worker; see docs/accelerate.md.
target_sources(gpufuzz_backends PRIVATE export.cpp export_terms.cpp)
