#include "reference/memo.h"

#include <algorithm>
#include <utility>

namespace gpufuzz {
namespace {

/// 32 MiB of values for each thread, which holds 1,000 arrays of 4096 elements.
constexpr int64_t kMostKept = 4 << 20;

thread_local Memo* innermost = nullptr;

uint64_t key_of(const Data& data) {
  const auto* seeded = std::get_if<Seeded>(&data);
  return seeded != nullptr ? seeded->seed : std::get<Literal>(data).values.size();
}

const Array* key_of(std::span<const SharedArray> operands) {
  return operands.empty() ? nullptr : operands.front().get();
}

}  // namespace

Memo::Memo(Accuracy accuracy)
    : accuracy_(std::move(accuracy)), outer_(std::exchange(innermost, this)) {}

Memo::~Memo() { innermost = outer_; }

Memo* Memo::current(const Accuracy& accuracy) {
  return innermost != nullptr && innermost->accuracy_ == accuracy ? innermost : nullptr;
}

const Memo::KnownInput* Memo::find(const Type& type, const Data& data) const {
  for (auto [each, end] = inputs_.equal_range(key_of(data)); each != end; ++each) {
    if (each->second.array->type == type && each->second.data == data) {
      return &each->second;
    }
  }
  return nullptr;
}

SharedArray Memo::find(const Compute& compute, std::span<const SharedArray> operands) const {
  for (auto [each, end] = results_.equal_range(key_of(operands)); each != end; ++each) {
    const KnownResult& known = each->second;
    if (known.op == compute.op && std::ranges::equal(known.operands, operands) &&
        known.attributes == compute.attributes) {
      return known.result;
    }
  }
  return nullptr;
}

bool Memo::make_room(const Array& array) {
  constexpr int64_t kEntry = 64;  // What the rest of an entry takes, counted in elements.
  elements_ += array.size() + std::ssize(array.radii) + kEntry;
  return elements_ <= kMostKept;
}

void Memo::keep(KnownInput input) {
  if (make_room(*input.array)) {
    const uint64_t key = key_of(input.data);
    inputs_.emplace(key, std::move(input));
  }
}

void Memo::keep(const Compute& compute, std::vector<SharedArray> operands,
                const SharedArray& result) {
  if (make_room(*result)) {
    const Array* key = key_of(operands);
    results_.emplace(key, KnownResult{compute.op, compute.attributes, std::move(operands), result});
  }
}

}  // namespace gpufuzz
