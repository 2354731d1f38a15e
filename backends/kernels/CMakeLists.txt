# The precompiled kernels that builtin and sycl run, and the launches that each op takes.
target_sources(gpufuzz_backends PRIVATE lowering.cpp)
