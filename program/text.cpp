#include "program/text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <span>

#include "program/error.h"

namespace gpufuzz {
namespace {

struct Unit {
  std::string_view name;
  uint64_t factor;
};

// Printing takes the first unit that divides the amount.
constexpr std::array<Unit, 12> kSizeUnits{{{"GiB", 1ULL << 30},
                                           {"MiB", 1ULL << 20},
                                           {"KiB", 1ULL << 10},
                                           {"B", 1},
                                           {"", 1},
                                           {"K", 1ULL << 10},
                                           {"M", 1ULL << 20},
                                           {"G", 1ULL << 30},
                                           {"TiB", 1ULL << 40},
                                           {"KB", 1000},
                                           {"MB", 1000'000},
                                           {"GB", 1000'000'000}}};
constexpr std::array<Unit, 7> kTimeUnits{{{"s", 1000'000},
                                          {"ms", 1000},
                                          {"us", 1},
                                          {"", 1000'000},
                                          {"m", 60'000'000},
                                          {"min", 60'000'000},
                                          {"h", 3600'000'000}}};

// Far past any real size or time, and small enough for a double to hold exactly and for a clock
// to hold in nanoseconds.
constexpr double kLargestAmount = 1e15;

std::optional<uint64_t> parse_amount(std::string_view text, std::span<const Unit> units) {
  text = trim(text);
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = parse_number<double>(text.substr(0, digits));
  const std::string suffix = lower_case(trim(text.substr(digits)));
  for (const Unit& unit : units) {
    if (number && lower_case(unit.name) == suffix) {
      const double amount = std::round(*number * static_cast<double>(unit.factor));
      if (amount <= kLargestAmount) {
        return static_cast<uint64_t>(amount);
      }
    }
  }
  return std::nullopt;
}

std::string format_amount(uint64_t amount, std::span<const Unit> units) {
  const auto unit = std::ranges::find_if(units, [&](const Unit& candidate) {
    return amount == 0 ? candidate.factor == 1 : amount % candidate.factor == 0;
  });
  return std::to_string(amount / unit->factor) + std::string(unit->name);
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) {
    return {};
  }
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  pieces.push_back(text);
  return pieces;
}

std::string one_line(std::string_view text, size_t limit) {
  text = trim(text);
  size_t end = std::min(limit, text.size());
  while (end > 0 && end < text.size() && (text[end] & 0xc0) == 0x80) {
    --end;  // Keeps a UTF-8 character whole.
  }
  std::string line(text.substr(0, end));
  std::ranges::replace_if(
      line, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, ' ');
  return end < text.size() ? line + "..." : line;
}

std::string in_quotes(std::string_view text) { return "'" + one_line(text, 60) + "'"; }

std::string number_suffix(int number) { return number == 1 ? "" : "-" + std::to_string(number); }

std::string shell_quote(std::string_view text) {
  // zsh expands a word that starts with =.
  const bool plain =
      !text.empty() && text[0] != '=' && std::ranges::all_of(text, [](unsigned char letter) {
        return std::isalnum(letter) != 0 ||
               std::string_view("_-+.,/:=@").find(static_cast<char>(letter)) !=
                   std::string_view::npos;
      });
  if (plain) {
    return std::string(text);
  }
  std::string word = "'";
  for (const char letter : text) {
    word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return word + "'";
}

// No library splits as a shell does and leaves the rest alone. wordexp() expands `$x`, `~` and `*`,
// and Boost's split_unix() lets either quote close the other and refuses most backslashes.
std::vector<std::string> split_command(std::string_view command) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < command.size(); ++i) {
    const char letter = command[i];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      in_word = false;
      continue;
    }
    if (!in_word) {
      words.emplace_back();
      in_word = true;
    }
    if (letter == '\\' && quote != '\'' && i + 1 < command.size()) {
      words.back() += command[++i];
    } else if (quote != 0 && letter == quote) {
      quote = 0;
    } else if (quote == 0 && (letter == '\'' || letter == '"')) {
      quote = letter;
    } else {
      words.back() += letter;
    }
  }
  if (quote != 0) {
    throw InputError("the command " + in_quotes(command) + " has a quote that is never closed");
  }
  return words;
}

uint64_t parse_size(std::string_view text) {
  if (const auto bytes = parse_amount(text, kSizeUnits)) {
    return *bytes;
  }
  throw InputError(in_quotes(text) + " is not a size; write it like 4KiB, 64MiB or 4GiB");
}

std::string format_size(uint64_t bytes) { return format_amount(bytes, kSizeUnits); }

Duration parse_duration(std::string_view text) {
  if (const auto microseconds = parse_amount(text, kTimeUnits)) {
    return Duration(*microseconds);
  }
  throw InputError(in_quotes(text) + " is not a duration; write it like 300us, 20ms, 60s or 8h");
}

std::string format_duration(Duration duration) {
  return format_amount(static_cast<uint64_t>(duration.count()), kTimeUnits);
}

}  // namespace gpufuzz
