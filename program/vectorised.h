#pragma once

namespace gpufuzz {

#ifdef __x86_64__

template <class Work>
[[gnu::target("avx512f,avx512dq,avx512vl,avx512bw"), gnu::flatten]] auto with_avx512(Work work) {
  return work();
}

template <class Work>
[[gnu::target("avx2"), gnu::flatten]] auto with_avx2(Work work) {
  return work();
}

#endif

/// Runs `work` as compiled for the widest vectors that this processor has. Its results must not
/// depend on that, so whatever uses this is compiled with -ffp-contract=off.
template <class Work>
auto vectorised(Work work) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw")) {
    return with_avx512(work);
  }
  if (__builtin_cpu_supports("avx2")) {
    return with_avx2(work);
  }
#endif
  return work();
}

}  // namespace gpufuzz
