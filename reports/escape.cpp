#include "reports/escape.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "program/text.h"

namespace gpufuzz {
namespace {

/// The length of the printable character that `text` starts with, or 0.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) {
    return (lead >= ' ' && lead != 0x7f) || lead == '\n' || lead == '\t' ? 1 : 0;
  }
  if (length == 1 || length > 4 || length > text.size()) {
    return 0;
  }
  uint32_t code = lead & (0x7f >> length);
  for (const char following : text.substr(1, length - 1)) {
    if ((following & 0xc0) != 0x80) {
      return 0;
    }
    code = code << 6 | (following & 0x3f);
  }
  const uint32_t lowest = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool barred = (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff;
  return code >= lowest && code <= 0x10ffff && !barred ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string clean;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    clean += length > 0 ? text.substr(0, length) : text.starts_with("\r\n") ? "" : "\xef\xbf\xbd";
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return clean;
}

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    switch (letter) {
      case '&':
        escaped += "&amp;";
        break;
      case '<':
        escaped += "&lt;";
        break;
      case '>':
        escaped += "&gt;";
        break;
      case '"':
        escaped += "&quot;";
        break;
      default:
        escaped += letter;
    }
  }
  return escaped;
}

std::string escape_path(std::string_view path) {
  std::string url;
  for (const unsigned char letter : path) {
    const bool plain = std::isalnum(letter) != 0 || letter == '/' || letter == '.' || letter == '-';
    url += plain ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
  }
  return url;
}

std::string escape_markdown(std::string_view text) {
  constexpr size_t kLongestLine = 1000;
  std::string escaped;
  for (const char letter : escape_markup(one_line(text, kLongestLine))) {
    const bool active = std::string_view("\\`*_[]|~$#!@").find(letter) != std::string_view::npos;
    escaped.append(active ? "\\" : "").append(1, letter);
  }
  return escaped;
}

std::string fenced(std::string_view text, std::string_view language) {
  size_t longest = 2;
  size_t run = 0;
  for (const char letter : text) {
    run = letter == '`' ? run + 1 : 0;
    longest = std::max(longest, run);
  }
  const std::string fence(longest + 1, '`');
  return fence + std::string(language) + "\n" + printable(text) +
         (text.ends_with('\n') ? "" : "\n") + fence + "\n";
}

bool starts_formula(std::string_view cell) {
  cell.remove_prefix(std::min(cell.find_first_not_of("' "), cell.size()));
  return cell.find_first_of("=+-@\t\r\n") == 0;
}

std::string format_csv_row(const std::vector<std::string>& cells, char separator) {
  std::string row;
  for (const std::string& cell : cells) {
    const bool quoted = cell.find_first_of(",;\t\"\n\r") != std::string::npos;
    row.append(quoted ? "\"" : "").append(starts_formula(cell) ? "'" : "");
    for (const char letter : cell) {
      row.append(letter == '"' ? 2 : 1, letter);
    }
    row.append(quoted ? "\"" : "").append(1, separator);
  }
  row.back() = '\n';
  return row;
}

}  // namespace gpufuzz
