#pragma once

#include <optional>
#include <string>

#include "harness/run/verdict.h"

namespace gpufuzz {

/// How wrong a value is. A float is slightly wrong if it is within 1% of the right value, or
/// within 0.01 of it. A wrong integer is always grossly wrong.
enum class Magnitude : uint8_t { Slight, Gross };
template <>
struct Spelling<Magnitude> {
  static constexpr std::string_view kWhat = "magnitude";
  static constexpr auto kNames = spelled("slight", "gross");
};

/// How a failure shows, without what differs from one program to the next.
struct Symptom {
  Kind kind = Kind::Mismatch;
  /// Of an error or a crash, with its codes but without addresses and sizes. The word `*` stands
  /// for any word. Of a race, which access comes too early. If it is empty, any message will do.
  std::string message;
  std::optional<Magnitude> magnitude;  ///< Nothing if it does not matter.

  /// Whether a run failed with this kind and this message.
  bool describes(const Verdict& verdict) const;

  bool operator==(const Symptom&) const = default;
};

/// The kind and the message, from a verdict's one line of detail.
Symptom symptom_of(Kind kind, std::string_view detail);
Symptom symptom_of(const Verdict& failure);

/// That of the worst element.
Magnitude magnitude_of(const Mismatch& mismatch);

/// One message that stands for both, if they differ only in a word or two that hold no code.
std::optional<std::string> merge_messages(std::string_view one, std::string_view other);

/// Whether a program's output holds most of the words of the message.
bool mentions(std::string_view output, std::string_view message);

}  // namespace gpufuzz
