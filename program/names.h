#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "program/error.h"
#include "program/text.h"

namespace gpufuzz {

/// Specialised for each enumeration that appears in text, with `kNames` in the order of its
/// enumerators and `kWhat` for error messages.
template <class Enum>
struct Spelling;

template <class Enum>
std::string name_of(Enum value) {
  return std::string(Spelling<Enum>::kNames[static_cast<size_t>(value)]);
}

/// Every enumerator, in order.
template <class Enum>
std::vector<Enum> all_of() {
  std::vector<Enum> values;
  for (size_t i = 0; i < Spelling<Enum>::kNames.size(); ++i) {
    values.push_back(static_cast<Enum>(i));
  }
  return values;
}

template <class Range>
std::string join(const Range& words, std::string_view separator = ", ") {
  std::string joined;
  for (bool first = true; const auto& word : words) {
    joined.append(first ? "" : separator).append(word);
    first = false;
  }
  return joined;
}

/// Letter case does not matter.
template <class Enum>
std::optional<Enum> find_named(std::string_view name) {
  const std::string lower = lower_case(name);
  for (size_t i = 0; i < Spelling<Enum>::kNames.size(); ++i) {
    if (Spelling<Enum>::kNames[i] == lower) {
      return static_cast<Enum>(i);
    }
  }
  return std::nullopt;
}

/// Throws an InputError that lists the choices.
template <class Enum>
Enum parse_named(std::string_view name) {
  if (const auto value = find_named<Enum>(name)) {
    return *value;
  }
  throw InputError("unknown " + std::string(Spelling<Enum>::kWhat) + " " + in_quotes(name) +
                   "; choose from " + join(Spelling<Enum>::kNames));
}

/// How many enumerators an EnumSet has room for.
template <class Enum>
constexpr size_t kEnumCapacity = 64;

/// A set of enumerators. One past the capacity is an error, and never another's bit.
template <class Enum>
class EnumSet {
 public:
  constexpr EnumSet() = default;
  constexpr EnumSet(std::initializer_list<Enum> values) {
    for (const Enum value : values) {
      insert(value);
    }
  }

  static EnumSet all() {
    EnumSet set;
    for (const Enum value : all_of<Enum>()) {
      set.insert(value);
    }
    return set;
  }

  constexpr void insert(Enum value) { words_.at(word(value)) |= bit(value); }
  constexpr void erase(Enum value) { words_.at(word(value)) &= ~bit(value); }
  constexpr bool has(Enum value) const { return (words_.at(word(value)) & bit(value)) != 0; }
  constexpr bool empty() const { return *this == EnumSet(); }
  constexpr EnumSet operator&(EnumSet other) const { return combined(other, std::bit_and()); }
  constexpr EnumSet operator|(EnumSet other) const { return combined(other, std::bit_or()); }
  constexpr EnumSet operator-(EnumSet other) const {
    return combined(*this & other, std::bit_xor());
  }
  bool operator==(const EnumSet&) const = default;

  std::vector<Enum> values() const {
    std::vector<Enum> members = all_of<Enum>();
    std::erase_if(members, [&](Enum value) { return !has(value); });
    return members;
  }

  std::vector<std::string> names() const {
    std::vector<std::string> words;
    for (const Enum value : values()) {
      words.push_back(name_of(value));
    }
    return words;
  }

 private:
  static constexpr size_t word(Enum value) { return static_cast<size_t>(value) / 64; }
  static constexpr uint64_t bit(Enum value) {
    return uint64_t{1} << static_cast<size_t>(value) % 64;
  }

  template <class Combine>
  constexpr EnumSet combined(EnumSet other, Combine combine) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      other.words_[i] = combine(words_[i], other.words_[i]);
    }
    return other;
  }

  std::array<uint64_t, kEnumCapacity<Enum> / 64> words_{};
};

/// The `kNames` of a Spelling.
template <class... Words>
constexpr std::array<std::string_view, sizeof...(Words)> spelled(Words... words) {
  return {words...};
}

}  // namespace gpufuzz
