# These come before any target's own options, so a target can opt out with -fno-sanitize=all.
if(GPUFUZZ_SANITIZE)
  add_compile_options(-fsanitize=${GPUFUZZ_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer -O1 -g1)
  add_link_options(-fsanitize=${GPUFUZZ_SANITIZE})
  set(GPUFUZZ_CUDA OFF)
endif()
if(GPUFUZZ_FUZZERS)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()
