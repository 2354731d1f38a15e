#include "harness/triage/known/csv_table.h"

#define CSV_IO_NO_THREAD
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wstringop-truncation"  // It shortens file names on purpose.
#endif
#include <csv.h>
#pragma GCC diagnostic pop

#include <algorithm>

#include "program/error.h"
#include "program/files.h"
#include "program/text.h"
#include "reports/escape.h"

namespace gpufuzz {
namespace {

// These stand for what the CSV library does not take: a line end inside quotes, and a lone quote.
constexpr char kHiddenLineEnd = '\x1e';
constexpr char kHiddenQuote = '\x1f';

/// Hides the quotes that stand in the middle of a cell, as in `5" card`, which are only text.
/// Returns whether a quoted cell is still open at the end of the line.
bool ends_inside_quotes(std::string& line, std::string_view separators) {
  bool quoted = false;
  char before = separators[0];
  for (char& letter : line) {
    const bool delimits = quoted || before == '"' || separators.find(before) != std::string::npos;
    if (letter == '"') {
      quoted ^= delimits;
      letter = delimits ? letter : kHiddenQuote;
    }
    before = letter == ' ' ? before : letter;
  }
  return quoted;
}

/// io::CSVReader fixes its columns at compile time and refuses short rows, whereas a manifest may
/// have any columns of its user's. So this applies that reader's public policies to one line.
template <char Separator>
std::vector<std::string> split_cells(char* line) {
  using Quotes = io::double_quote_escape<Separator, '"'>;
  std::vector<std::string> cells;
  while (line != nullptr) {
    char* begin = line;
    char* end = begin + (Quotes::find_next_column_end(begin) - begin);
    line = *end == '\0' ? nullptr : end + 1;
    io::trim_chars<' ', '\t'>::trim(begin, end);
    Quotes::unescape(begin, end);
    std::string cell(trim({begin, end}));
    std::ranges::replace(cell, kHiddenLineEnd, '\n');
    std::ranges::replace(cell, kHiddenQuote, '"');
    cells.push_back(cell.starts_with('\'') && starts_formula(cell) ? cell.substr(1) : cell);
  }
  return cells;
}

std::vector<std::string> cells_of(std::string line, char separator) {
  return separator == ';'    ? split_cells<';'>(line.data())
         : separator == '\t' ? split_cells<'\t'>(line.data())
                             : split_cells<','>(line.data());
}

/// The separator and the columns, if this line is the header.
bool read_header(const std::string& line, const std::string& key, CsvTable& table) {
  for (const char separator : {',', ';', '\t'}) {
    const std::vector<std::string> cells = cells_of(lower_case(line), separator);
    if (cells.size() > 1 && std::ranges::count(cells, key) > 0) {
      table = {separator, cells};
      return true;
    }
  }
  return false;
}

}  // namespace

CsvTable read_csv_table(const std::filesystem::path& path, const std::string& key) {
  const std::string text = read_text_file(path);
  CsvTable table;
  int first_line = 0;
  try {
    io::LineReader reader(path.string(), text.data(), text.data() + text.size());
    while (const char* next = reader.next_line()) {
      first_line = static_cast<int>(reader.get_file_line());
      std::string line = next;
      while (ends_inside_quotes(line,
                                table.columns.empty() ? ",;\t" : std::string(1, table.separator))) {
        if ((next = reader.next_line()) == nullptr) {
          throw io::error::escaped_string_not_closed();
        }
        line.append(1, kHiddenLineEnd).append(next);
      }
      if (table.columns.empty()) {
        read_header(line, key, table);
        continue;
      }
      std::vector<std::string> cells = cells_of(line, table.separator);
      if (!std::ranges::all_of(cells, &std::string::empty)) {
        table.rows.push_back({first_line, std::move(cells)});
      }
    }
  } catch (const io::error::escaped_string_not_closed&) {
    throw InputError(path, first_line,
                     "a quote is never closed; write a quote inside a cell as \"\"");
  } catch (const io::error::line_length_limit_exceeded&) {
    throw InputError(path, first_line + 1, "the line is past the limit of 1MiB");
  }
  if (table.columns.empty()) {
    throw InputError(path, 1, "no row names the columns; one of them must be " + in_quotes(key));
  }
  return table;
}

}  // namespace gpufuzz
