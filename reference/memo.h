#pragma once

#include <span>
#include <unordered_map>

#include "program/capabilities.h"
#include "reference/array.h"

namespace gpufuzz {

/// A generator evaluates each statement as it goes, and the finished program is then evaluated
/// again. While a Memo lives, the interpreters of its thread do that work only once. Results go by
/// an op's arguments, and not by names, so no edit of the program in between can make one wrong.
class Memo {
 public:
  explicit Memo(Accuracy accuracy);
  Memo(const Memo&) = delete;
  Memo& operator=(const Memo&) = delete;
  ~Memo();

  /// This thread's, if it has one for that accuracy.
  static Memo* current(const Accuracy& accuracy);

  struct KnownInput {
    Data data;
    Bytes bytes;
    SharedArray array;
  };

  /// Null unless it was kept.
  const KnownInput* find(const Type& type, const Data& data) const;
  SharedArray find(const Compute& compute, std::span<const SharedArray> operands) const;

  void keep(KnownInput input);
  void keep(const Compute& compute, std::vector<SharedArray> operands, const SharedArray& result);

 private:
  struct KnownResult {
    Op op;
    Attributes attributes;
    std::vector<SharedArray> operands;  ///< Held, so that no other array gets their addresses.
    SharedArray result;
  };

  bool make_room(const Array& array);

  Accuracy accuracy_;
  Memo* outer_;
  int64_t elements_ = 0;
  std::unordered_multimap<uint64_t, KnownInput> inputs_;
  std::unordered_multimap<const Array*, KnownResult> results_;  ///< By their first operand.
};

}  // namespace gpufuzz
