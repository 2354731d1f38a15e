#pragma once

#include <rapidcheck/Gen.h>
#include <rapidcheck/Random.h>

#include <span>

#include "generators/options.h"
#include "program/random.h"

// RapidCheck's generators for the choices that a case is built from. None of them uses
// rc::gen::exec or `*generator`, which keep global state and so are not safe on threads.
namespace gpufuzz {

/// Mostly small, and often next to a size at which kernels change: 32, 256, 1024 or 65,536. Below
/// the nominal size of 100, the largest extent halves with every 6 points.
rc::Gen<int64_t> extents(int64_t at_most);

/// Of rank 0 to 4, with at most that many elements, and sometimes with none.
rc::Gen<Shape> shapes(int64_t at_most);

/// With exactly that many elements, at any size.
rc::Gen<Shape> shapes_with(int64_t elements);

/// Add, and some of `ops`. A case that leaves most ops out has room to combine the others in many
/// ways (swarm testing).
rc::Gen<Ops> op_subsets(Ops ops);

/// One of `needed`, and each of `dtypes` with the chance `share`.
rc::Gen<DTypes> type_subsets(DTypes dtypes, DTypes needed, double share);

/// The modes of one stress plan: each of `allowed` with its chance, and mostly at least one.
rc::Gen<StressModes> stress_subsets(StressModes allowed,
                                    std::vector<std::pair<Stress, double>> chances);

/// One value, for a builder that looks at each result before it makes its next choice.
template <class Value>
Value sample(const rc::Gen<Value>& generator, Random& random, const GeneratorOptions& options) {
  return generator(rc::Random(random.next()), options.size).value();
}

}  // namespace gpufuzz
