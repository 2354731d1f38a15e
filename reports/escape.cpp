#include "reports/escape.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>

#include "program/text.h"

namespace gpufuzz {
namespace {

bool is_printable(boost::locale::utf::code_point code) {
  const bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
  // XML does not allow the last two.
  return (!is_control || code == '\n' || code == '\t') && code <= 0x10ffff && code != 0xfffe &&
         code != 0xffff;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string clean;
  while (!text.empty()) {
    const auto* end = text.begin();
    if (is_printable(boost::locale::utf::utf_traits<char>::decode(end, text.end()))) {
      clean.append(text.begin(), end);
      text.remove_prefix(end - text.begin());
    } else {
      clean += text.starts_with("\r\n") ? "" : "\xef\xbf\xbd";
      text.remove_prefix(1);
    }
  }
  return clean;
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
  constexpr std::string_view kMarkupLetters = "&<>\"";
  constexpr std::array kEntities{"&amp;", "&lt;", "&gt;", "&quot;"};
  std::string escaped;
  for (const char letter : printable(one_line(text, kLongestLine))) {
    const bool active = std::string_view("\\`*_[]|~$#!@").find(letter) != std::string_view::npos;
    if (const size_t at = kMarkupLetters.find(letter); at != std::string_view::npos) {
      escaped += kEntities[at];
    } else {
      escaped.append(active ? "\\" : "").append(1, letter);
    }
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
