#include "program/number_table.h"

#include <algorithm>
#include <utility>

#include "program/files.h"

namespace gpufuzz {
namespace {

constexpr std::string_view kMinusSign = "\xe2\x88\x92";

bool looks_numeric(std::string cell) {
  if (cell.starts_with(kMinusSign)) {
    cell.erase(0, kMinusSign.size());
  }
  std::ranges::replace(cell, ',', '.');
  const std::string word = lower_case(cell);
  return parse_number<double>(cell) || word == "true" || word == "false";
}

std::vector<std::string> cells_of(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  bool ended = false;  // Blanks followed the cell, so that more text starts another.
  for (const char letter : line) {
    if (letter == '"') {
      quoted = !quoted;
    } else if (!quoted && letter == separator) {
      cells.emplace_back();
      ended = false;
    } else if (letter == ' ' || letter == '\t') {
      ended = !cells.back().empty();
    } else {
      if (std::exchange(ended, false)) {
        cells.emplace_back();
      }
      cells.back() += letter;
    }
  }
  while (!cells.empty() && cells.back().empty()) {
    cells.pop_back();
  }
  return cells;
}

/// A title may hold any punctuation, so only rows that start with a number decide.
char separator_of(const std::vector<std::string_view>& lines) {
  char separator = ',';
  for (const std::string_view line : lines) {
    if (line.find_first_not_of("0123456789+-.eE,;\t\" ") != std::string_view::npos) {
      continue;
    }
    if (line.find(';') != std::string_view::npos) {
      return ';';
    }
    if (trim(line).find('\t') != std::string_view::npos && line.find(",\t") == std::string::npos) {
      separator = '\t';
    }
  }
  return separator;
}

bool has_decimal_comma(const Cell& cell) {
  return std::ranges::count(cell.text, ',') == 1 && cell.text.find('.') == std::string::npos;
}

/// 2,000 is two or two thousand. It is two beside semicolons, or beside a cell such as 1,5.
void read_decimal_commas(std::vector<Cell>& table, char separator,
                         const std::filesystem::path& path) {
  const auto is_plainly_decimal = [](const Cell& cell) {
    return has_decimal_comma(cell) && cell.text.size() - cell.text.find(',') != 4;
  };
  const bool decimal = separator == ';' || std::ranges::any_of(table, is_plainly_decimal);
  for (Cell& cell : table) {
    if (!has_decimal_comma(cell)) {
      continue;
    }
    if (!decimal) {
      throw InputError(path, cell.line,
                       "the comma in " + in_quotes(cell.text) +
                           " may mark decimals or thousands; write a point, or leave it out");
    }
    std::ranges::replace(cell.text, ',', '.');
  }
}

}  // namespace

std::vector<Cell> read_number_table(const std::filesystem::path& path) {
  const std::string text = read_text_file(path);
  std::vector<std::string_view> lines = split(text, '\n');
  for (std::string_view& line : lines) {
    line = trim(line.substr(0, line.find('#')));
  }
  const char separator = separator_of(lines);
  std::vector<Cell> table;
  for (int line = 1; line <= std::ssize(lines); ++line) {
    std::vector<std::string> cells = cells_of(lines[line - 1], separator);
    if (cells.empty() || (table.empty() && !looks_numeric(cells.front()))) {
      continue;
    }
    for (std::string& cell : cells) {
      if (cell.empty()) {
        throw InputError(path, line, "a cell between two numbers is empty; fill it in");
      }
      if (cell.starts_with(kMinusSign)) {
        cell.replace(0, kMinusSign.size(), "-");
      }
      table.push_back({std::move(cell), line});
    }
  }
  read_decimal_commas(table, separator, path);
  return table;
}

Number parse_cell(const Cell& cell, DType dtype, const std::filesystem::path& path) {
  try {
    return parse_element(cell.text, dtype);
  } catch (const InputError& error) {
    throw InputError(path, cell.line, error.what());
  }
}

}  // namespace gpufuzz
