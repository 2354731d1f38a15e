# The workers that share this folder build themselves, with worker.cmake.
target_sources(gpufuzz_backends PRIVATE export_script.cpp)
