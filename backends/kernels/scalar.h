#pragma once

#include <cmath>
#include <type_traits>

#include "backends/kernels/kernel.h"

#ifdef GPUFUZZ_SYCL
#include <sycl/sycl.hpp>
#endif

#if defined(__CUDACC__) && !defined(GPUFUZZ_SYCL)
#define GPUFUZZ_ANYWHERE __host__ __device__ inline
#else
#define GPUFUZZ_ANYWHERE inline
#endif

// Arithmetic on single elements. A fault can feed it garbage, so none of it may trap.
namespace gpufuzz::kernels {

#ifdef GPUFUZZ_SYCL
namespace maths = ::sycl;

template <class T>
using Atomic = ::sycl::atomic_ref<T, ::sycl::memory_order::relaxed, ::sycl::memory_scope::device>;
#else
namespace maths = std;
#endif

template <class T>
GPUFUZZ_ANYWHERE T apply_real(Function function, T x, T y) {
  switch (function) {
    case Function::Neg:
      return -x;
    case Function::Abs:
      return maths::fabs(x);
    case Function::Floor:
      return maths::floor(x);
    case Function::Sqrt:
      return maths::sqrt(x);
    case Function::Exp:
      return maths::exp(x);
    case Function::Log:
      return maths::log(x);
    case Function::Sin:
      return maths::sin(x);
    case Function::Cos:
      return maths::cos(x);
    case Function::Tanh:
      return maths::tanh(x);
    case Function::Sub:
      return x - y;
    case Function::Mul:
      return x * y;
    case Function::Div:
      return x / y;
    default:
      return x + y;
  }
}

template <class T>
GPUFUZZ_ANYWHERE T apply_integer(Function function, T x, T y) {
  const auto left = static_cast<uint64_t>(x);
  const auto right = static_cast<uint64_t>(y);
  const bool minus_one = std::is_signed_v<T> && y == static_cast<T>(-1);
  switch (function) {
    case Function::Neg:
      return static_cast<T>(0 - left);
    case Function::Abs:
      return x > 0 ? x : static_cast<T>(0 - left);
    case Function::Not:
      return static_cast<T>(~left);
    case Function::Sub:
      return static_cast<T>(left - right);
    case Function::Mul:
      return static_cast<T>(left * right);
    case Function::Div:
      return y == 0 || minus_one ? static_cast<T>(0 - left) : static_cast<T>(x / y);
    case Function::Rem:
      return y == 0 || minus_one ? T{0} : static_cast<T>(x % y);
    case Function::And:
      return x & y;
    case Function::Or:
      return x | y;
    case Function::Xor:
      return x ^ y;
    default:
      return static_cast<T>(left + right);
  }
}

template <class T>
GPUFUZZ_ANYWHERE T apply(Function function, T x, T y) {
  if (function == Function::Min || function == Function::Max) {
    // A NaN on either side wins: in y it fails the comparison, and in x it is unequal to itself.
    const T copy = x;
    return x != copy || (function == Function::Min ? x <= y : x >= y) ? x : y;
  }
  if constexpr (std::is_floating_point_v<T>) {
    return apply_real(function, x, y);
  } else {
    return apply_integer(function, x, y);
  }
}

template <class T>
GPUFUZZ_ANYWHERE bool relate(Function function, T x, T y) {
  switch (function) {
    case Function::Eq:
      return x == y;
    case Function::Ne:
      return x != y;
    case Function::Lt:
      return x < y;
    case Function::Le:
      return x <= y;
    case Function::Gt:
      return x > y;
    default:
      return x >= y;
  }
}

template <class T, class Source>
GPUFUZZ_ANYWHERE T convert_from(const void* array, int64_t i) {
  const Source value = static_cast<const Source*>(array)[i];
  if constexpr (std::is_floating_point_v<Source> && !std::is_floating_point_v<T> &&
                !std::is_same_v<T, bool>) {
    return static_cast<T>(maths::fabs(value) < Source(0x1p63) ? static_cast<int64_t>(value) : 0);
  } else {
    return static_cast<T>(value);
  }
}

/// Element i of an array of `source`, as a T.
template <class T>
GPUFUZZ_ANYWHERE T convert(Element source, const void* array, int64_t i) {
  switch (source) {
    case Element::I32:
      return convert_from<T, int32_t>(array, i);
    case Element::U32:
      return convert_from<T, uint32_t>(array, i);
    case Element::I64:
      return convert_from<T, int64_t>(array, i);
    case Element::F32:
      return convert_from<T, float>(array, i);
    case Element::F64:
      return convert_from<T, double>(array, i);
    default:
      return convert_from<T, uint8_t>(array, i);
  }
}

template <class T>
GPUFUZZ_ANYWHERE void add_atomically(T* target, T value) {
#ifdef GPUFUZZ_SYCL
  if constexpr (sizeof(T) > 1) {
    Atomic<T>(*target).fetch_add(value);
  }
#elif defined(__CUDA_ARCH__)
  if constexpr (std::is_same_v<T, float> || std::is_same_v<T, int32_t> ||
                std::is_same_v<T, uint32_t>) {
    atomicAdd(target, value);
  } else if constexpr (std::is_same_v<T, int64_t>) {
    atomicAdd(reinterpret_cast<unsigned long long*>(target),
              static_cast<unsigned long long>(value));
  } else if constexpr (std::is_same_v<T, double>) {
#if __CUDA_ARCH__ >= 600
    atomicAdd(target, value);
#else
    auto* word = reinterpret_cast<unsigned long long*>(target);
    for (unsigned long long seen = *word, expected = ~seen; seen != expected;) {
      expected = seen;
      seen = atomicCAS(word, expected, __double_as_longlong(__longlong_as_double(seen) + value));
    }
#endif
  }
#else
  *target = apply(Function::Add, *target, value);
#endif
}

/// Stores `value`, and returns what was there.
GPUFUZZ_ANYWHERE uint32_t swap_atomically(uint32_t* target, uint32_t value) {
#ifdef GPUFUZZ_SYCL
  return Atomic<uint32_t>(*target).exchange(value);
#elif defined(__CUDA_ARCH__)
  return atomicExch(target, value);
#else
  const uint32_t before = *target;
  *target = value;
  return before;
#endif
}

}  // namespace gpufuzz::kernels
