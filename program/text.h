#pragma once

#include <charconv>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpufuzz {

using Duration = std::chrono::microseconds;

std::string lower_case(std::string_view text);
std::string_view trim(std::string_view text);

/// The pieces between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);

/// `text` with control characters replaced by spaces, cut to `limit` bytes: safe in a one-line
/// message or a comment.
std::string one_line(std::string_view text, size_t limit = 300);

/// `text` in single quotes and shortened, for error messages.
std::string in_quotes(std::string_view text);

/// What tells the file of that number from others of its name: "" for 1, and then "-2", "-3", ...
std::string number_suffix(int number);

/// One word of a POSIX shell command that stands for exactly `text`.
std::string shell_quote(std::string_view text);

/// The words of a command, honouring quotes and backslashes but expanding nothing.
/// Throws InputError on an open quote.
std::vector<std::string> split_command(std::string_view command);

/// The number that all of `text` spells, if it does.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') {
    text.remove_prefix(1);
  }
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) {
    return std::nullopt;
  }
  return number;
}

/// "4KiB", "1.5GB" or "4096". Throws InputError.
uint64_t parse_size(std::string_view text);
/// Exact: parse_size gives `bytes` back.
std::string format_size(uint64_t bytes);

/// "300us", "20ms", "60s", "5m" or "8h"; a bare number is seconds. Throws InputError.
Duration parse_duration(std::string_view text);
/// Exact: parse_duration gives `duration` back.
std::string format_duration(Duration duration);

}  // namespace gpufuzz
