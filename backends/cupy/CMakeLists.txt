include(../python/worker.cmake)
gpufuzz_python_worker(cupy)
