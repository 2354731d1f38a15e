#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "program/case.h"

namespace gpufuzz {

/// The case numbers `first`, `first + step`, ... up to and including `last`.
struct IndexRun {
  uint64_t first = 0;
  uint64_t last = 0;
  uint64_t step = 1;
  bool operator==(const IndexRun&) const = default;
};

/// What is counted of one case. It is worked out apart from the counting, which takes a lock.
struct CaseTraits {
  Ops ops;
  DTypes dtypes;
  uint32_t size_classes = 0;  ///< A bit for each of kSizeClasses that one of its arrays is in.
  uint64_t hash = 0;
};

/// The fewest elements of each class of array, split where warps, blocks and grids end.
constexpr auto kSizeClasses = std::to_array<int64_t>({0, 1, 2, 33, 257, 1025, 65'537, 1'048'577});

/// `sent` and `inputs` are the program and the data as the worker got them.
CaseTraits traits_of(const Program& program, uint64_t index, std::string_view sent,
                     std::span<const uint8_t> inputs);

/// What a campaign's cases were made of. The maps count the cases that hold such a thing.
struct Coverage {
  std::map<std::string, uint64_t> ops;
  std::map<std::string, uint64_t> dtypes;
  std::map<int64_t, uint64_t> sizes;  ///< By kSizeClasses.
  std::vector<IndexRun> indices;      ///< The cases that were judged.
  uint64_t digest = 0;                ///< The sum of their hashes, which no order or split changes.

  /// `step` is the number of shards.
  void add_case(const CaseTraits& traits, uint64_t index, uint64_t step);
  void add(const Coverage& other);
};

/// The same numbers, with the part that all the shards of a campaign have reached as one run.
std::vector<IndexRun> interleave(std::vector<IndexRun> runs);

/// "0 to 399, 401 to 409 in steps of 4".
std::string describe_indices(const std::vector<IndexRun>& runs);

/// "33 to 256".
std::string describe_size_class(int64_t fewest);

}  // namespace gpufuzz
