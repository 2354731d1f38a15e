#include "reports/coverage.h"

#include <fmt/format.h>

#include <algorithm>

#include "program/random.h"

namespace gpufuzz {
namespace {

template <class Counts>
void add_counts(Counts& total, const Counts& more) {
  for (const auto& [key, count] : more) {
    total[key] += count;
  }
}

/// Workers finish nearly in order, so there are only ever about as many runs as workers.
void insert_index(std::vector<IndexRun>& runs, uint64_t index, uint64_t step) {
  auto run = runs.insert(std::ranges::upper_bound(runs, index, {}, &IndexRun::first),
                         {index, index, step});
  if (run + 1 != runs.end() && run[1].first == index + step) {
    run->last = run[1].last;
    runs.erase(run + 1);
  }
  if (run != runs.begin() && run[-1].last + step == index) {
    run[-1].last = run->last;
    runs.erase(run);
  }
}

}  // namespace

CaseTraits traits_of(const Program& program, uint64_t index, std::string_view sent,
                     std::span<const uint8_t> inputs) {
  CaseTraits traits{.hash = mix_seeds(index, inputs.size())};
  const auto note = [&](const Type& type) {
    traits.dtypes.insert(type.dtype);
    const auto* above = std::ranges::upper_bound(kSizeClasses, type.elements());
    traits.size_classes |= 1U << (above - kSizeClasses.begin() - 1);
  };
  for_each<Input>(program.statements, [&](const Input& input) { note(input.type); });
  for_each<Compute>(program.statements, [&](const Compute& compute) {
    traits.ops.insert(compute.op);
    note(compute.type);
  });
  // FNV-1a. The start of the data is enough to tell one seed from another.
  const auto hash_in = [&](uint8_t byte) { traits.hash = (traits.hash ^ byte) * 0x100000001b3; };
  std::ranges::for_each(sent, hash_in);
  std::ranges::for_each(inputs.first(std::min<size_t>(inputs.size(), 256)), hash_in);
  return traits;
}

void Coverage::add_case(const CaseTraits& traits, uint64_t index, uint64_t step) {
  for (const std::string& op : traits.ops.names()) {
    ++ops[op];
  }
  for (const std::string& dtype : traits.dtypes.names()) {
    ++dtypes[dtype];
  }
  for (size_t i = 0; i < kSizeClasses.size(); ++i) {
    sizes[kSizeClasses[i]] += (traits.size_classes >> i) & 1;
  }
  insert_index(indices, index, step);
  digest += traits.hash;
}

void Coverage::add(const Coverage& other) {
  add_counts(ops, other.ops);
  add_counts(dtypes, other.dtypes);
  add_counts(sizes, other.sizes);
  indices.insert(indices.end(), other.indices.begin(), other.indices.end());
  digest += other.digest;
}

std::vector<IndexRun> interleave(std::vector<IndexRun> runs) {
  std::ranges::sort(runs, {}, &IndexRun::first);
  const uint64_t shards = runs.empty() ? 0 : runs[0].step;
  if (shards <= 1) {
    return runs;
  }
  // The first number that no shard has. One without a run from its start lacks its own number.
  uint64_t end = UINT64_MAX;
  for (uint64_t shard = 0; shard < std::min(shards, end); ++shard) {
    const bool begun = shard < runs.size() && runs[shard].first == shard;
    end = std::min(end, begun ? runs[shard].last + shards : shard);
  }
  std::vector<IndexRun> joined;
  if (end > 0) {
    joined.push_back({0, end - 1, 1});
  }
  for (IndexRun run : runs) {
    if (run.last >= end) {
      run.first += run.first < end ? (end - run.first + run.step - 1) / run.step * run.step : 0;
      joined.push_back(run);
    }
  }
  std::ranges::sort(joined, {}, &IndexRun::first);
  return joined;
}

std::string describe_indices(const std::vector<IndexRun>& runs) {
  std::vector<std::string> words;
  words.reserve(runs.size());
  for (const IndexRun& run : runs) {
    words.push_back(run.first == run.last ? std::to_string(run.first)
                    : run.step == 1
                        ? fmt::format("{} to {}", run.first, run.last)
                        : fmt::format("{} to {} in steps of {}", run.first, run.last, run.step));
  }
  return one_line(join(words));
}

std::string describe_size_class(int64_t fewest) {
  const auto* next = std::ranges::upper_bound(kSizeClasses, fewest);
  return next == kSizeClasses.end() ? fmt::format("{} or more", fewest)
         : *next == fewest + 1      ? std::to_string(fewest)
                                    : fmt::format("{} to {}", fewest, *next - 1);
}

}  // namespace gpufuzz
