#include "harness/triage/symptom.h"

#include <algorithm>
#include <cmath>
#include <regex>
#include <set>

namespace gpufuzz {
namespace {

constexpr size_t kLongestMessage = 200;
constexpr double kSlightShare = 0.01;

/// Replaces each number by N, unless the words before it make it a code.
std::string without_sizes(const std::string& text) {
  static const std::regex number(R"(0x[0-9a-f]+|\d+([.,]\d+)*( ?([kmgt]i?b|b|bytes?)\b)?)",
                                 std::regex::icase);
  static const std::regex before_code(
      R"(((^|[^a-z])(error|code|status|signal|errno)[ _:=(#]*-?|(error|result)(_t)?[ (]|code = [a-z]+:)$)",
      std::regex::icase);
  std::string plain;
  auto rest = text.cbegin();
  for (std::smatch found; std::regex_search(rest, text.cend(), found, number);
       rest = found[0].second) {
    plain += found.prefix();
    plain += std::regex_search(plain, before_code) ? found.str() : "N";
  }
  return plain.append(rest, text.cend());
}

std::string general_form(std::string_view message) {
  static const std::regex path(R"([^ '(]*/[^ ']*/[^ ']*)");
  static const std::regex shape(R"([\[(](-?N|[x, ])*[\])])");
  static const std::regex blanks(" +");
  // Python prints a set in another order in each process, so the message ends at a brace.
  std::string text = one_line(message.substr(0, message.find('{')));
  std::ranges::replace(text, '"', '\'');
  text = without_sizes(std::regex_replace(text, path, "PATH"));
  text = std::regex_replace(std::regex_replace(text, shape, "[]"), blanks, " ");
  // The detail was cut to a length before its numbers were replaced, so its end varies.
  const size_t end = text.size() > kLongestMessage ? text.rfind(' ', kLongestMessage) : text.size();
  return std::string(trim(std::string_view(text).substr(0, end)));
}

/// A compiler numbers a name only from its second use on, as in `copy`, `copy_1` and `copy.2`. So
/// whether a name has a number depends on the rest of the program.
bool is_same_word(std::string_view one, std::string_view other) {
  static const std::regex counter(R"(([_.]N)+\b)");
  const auto plain = [](std::string_view word) {
    return std::regex_replace(std::string(word), counter, "");
  };
  return one == other || plain(one) == plain(other);
}

bool has_digit(std::string_view word) { return word.find_first_of("0123456789") != word.npos; }

std::set<std::string> words_in(std::string_view text) {
  static const std::regex word("[A-Za-z]{2,}");
  const std::string owned(text);
  return {std::sregex_token_iterator(owned.begin(), owned.end(), word), {}};
}

}  // namespace

bool Symptom::describes(const Verdict& verdict) const {
  if (verdict.kind != kind || message.empty()) {
    return verdict.kind == kind;
  }
  const std::string seen = symptom_of(verdict).message;
  return std::ranges::equal(split(message, ' '), split(seen, ' '), [](auto wanted, auto word) {
    return wanted == "*" || is_same_word(wanted, word);
  });
}

Symptom symptom_of(Kind kind, std::string_view detail) {
  if (kind == Kind::Race) {
    return {kind, general_form(detail.substr(0, detail.find(':')))};
  }
  if (kind == Kind::Oom && detail.starts_with(kStalledPreamble)) {
    return {kind, std::string(kStalledPreamble)};
  }
  if (kind != Kind::Error && kind != Kind::Crash) {
    return {kind};
  }
  for (const std::string_view preamble : {kRejectedPreamble, kDiedPreamble}) {
    detail.remove_prefix(detail.starts_with(preamble) ? preamble.size() : 0);
  }
  // A process says why it exits or aborts. At any other signal, its last line may be an old one.
  if (kind == Kind::Crash && detail.starts_with("signal ") && !detail.starts_with("signal 6 ")) {
    detail = detail.substr(0, detail.find(':'));
  }
  return {kind, general_form(detail)};
}

Symptom symptom_of(const Verdict& failure) { return symptom_of(*failure.kind, failure.detail); }

Magnitude magnitude_of(const Mismatch& mismatch) {
  const Array& expected = *mismatch.expected.array;
  if (!is_float(expected.type.dtype)) {
    return Magnitude::Gross;
  }
  for (int64_t i = mismatch.first; i < expected.size(); ++i) {
    const double error = std::abs(expected.reals[i] - mismatch.actual->reals[i]);
    const bool is_near =
        std::isfinite(error) && error <= kSlightShare * std::max(std::abs(expected.reals[i]), 1.0);
    if (!is_near && !accepts(expected, i, mismatch.actual->number(i))) {
      return Magnitude::Gross;
    }
  }
  return Magnitude::Slight;
}

std::optional<std::string> merge_messages(std::string_view one, std::string_view other) {
  std::vector<std::string_view> merged = split(one, ' ');
  const std::vector<std::string_view> words = split(other, ' ');
  if (merged.size() != words.size()) {
    return std::nullopt;
  }
  for (size_t i = 0; i < merged.size(); ++i) {
    if (is_same_word(merged[i], words[i])) {
      continue;
    }
    if (has_digit(merged[i]) || has_digit(words[i])) {
      return std::nullopt;
    }
    merged[i] = "*";
  }
  const auto open = static_cast<size_t>(std::ranges::count(merged, "*"));
  return open <= std::min<size_t>(2, merged.size() / 3) ? std::optional(join(merged, " "))
                                                        : std::nullopt;
}

bool mentions(std::string_view output, std::string_view message) {
  const std::set<std::string> present = words_in(output);
  const std::set<std::string> wanted = words_in(message);
  const auto found = static_cast<size_t>(
      std::ranges::count_if(wanted, [&](const auto& word) { return present.contains(word); }));
  return found > 0 && 3 * found >= 2 * wanted.size();
}

}  // namespace gpufuzz
