#include "program/number_table.h"

#include <algorithm>
#include <map>
#include <utility>

#include "program/case_limits.h"
#include "program/files.h"

namespace gpufuzz {
namespace {

constexpr std::string_view kMinusSign = "\xe2\x88\x92";
constexpr std::string_view kDigits = "0123456789";

/// Calls `visit` with each line, without its comment, and its number, until that returns false.
template <class Visit>
void for_each_row(std::string_view text, Visit visit) {
  // What a spreadsheet writes for a formula that failed is a cell, and starts no comment.
  constexpr auto kFailedFormulas =
      spelled("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!");
  for (int number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (const size_t mark = line.find('#'); mark != std::string_view::npos) {
      const auto is_there = [&](std::string_view word) {
        return line.substr(mark).starts_with(word);
      };
      line = std::ranges::any_of(kFailedFormulas, is_there) ? line : line.substr(0, mark);
    }
    if (line = trim(line); !line.empty() && !visit(line, number)) {
      return;
    }
  }
}

/// Whether the whole part is digits in threes, as in 12,345 if `mark` is a comma.
bool is_grouped_by(std::string_view number, char mark) {
  number.remove_prefix(number.starts_with('-') || number.starts_with('+') ? 1 : 0);
  size_t digits = number.find_first_not_of(kDigits);
  if (digits == 0 || digits > 3 || number[0] == '0' || number[digits] != mark) {
    return false;
  }
  do {
    number.remove_prefix(digits + 1);
    digits = std::min(number.find_first_not_of(kDigits), number.size());
  } while (digits == 3 && number.size() > 3 && number[3] == mark);
  return digits == 3 && (number.size() == 3 || number[3] == '.' || number[3] == ',');
}

bool looks_numeric(std::string cell) {
  if (is_grouped_by(cell, ',') || is_grouped_by(cell, '.')) {
    return true;
  }
  std::ranges::replace(cell, ',', '.');
  const std::string word = lower_case(cell);
  return parse_number<double>(cell) || word == "true" || word == "false";
}

/// The first `most` cells at least. Empty ones at the end are left out. The CSV library cannot read
/// these tables: it knows no blanks as separators, and refuses a line of more than 1 MiB.
std::vector<std::string> cells_of(std::string_view line, char separator, size_t most) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  bool ended = false;  // Blanks followed the cell, so that more text starts another.
  for (size_t at = 0; at < line.size() && cells.size() <= most; ++at) {
    const char letter = line[at];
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
      if (cells.back() == kMinusSign) {
        cells.back() = "-";
      }
    }
  }
  while (!cells.empty() && cells.back().empty()) {
    cells.pop_back();
  }
  return cells;
}

/// A title may hold any punctuation, so only rows of numbers decide.
char separator_of(std::string_view text) {
  char separator = ',';
  if (text.find(';') == std::string_view::npos && text.find('\t') == std::string_view::npos) {
    return separator;
  }
  for_each_row(text, [&](std::string_view line, int /*number*/) {
    if (line.find_first_not_of("0123456789+-.eE,;\t\" \xe2\x88\x92") != std::string_view::npos) {
      return true;
    }
    if (line.find(';') != std::string_view::npos) {
      separator = ';';
    } else if (line.find('\t') != std::string_view::npos && line.find(",\t") == std::string::npos) {
      separator = '\t';
    }
    return separator != ';';
  });
  return separator;
}

/// Cells take 20 times the memory of their text, so a large file is counted before it is read.
void refuse_past_limit(std::string_view text, char separator, const std::filesystem::path& path) {
  int64_t cells = 0;
  char before = '\n';
  for (const char letter : text) {
    const bool blank = letter == ' ' || letter == '\t' || letter == '\n';
    cells += letter == separator || (blank && before > ' ' && before != separator) ? 1 : 0;
    before = letter;
  }
  if (cells > limits::kTableCells) {
    throw InputError(path, 0, "is past the limit of 16,842,752 cells");
  }
}

/// Whether a row above the first numbers is a title, and not numbers of which the first is spoilt.
bool is_title(const std::vector<std::string>& cells) {
  const auto first = std::ranges::find_if_not(cells, &std::string::empty);
  if (looks_numeric(*first)) {
    return false;
  }
  const bool spoilt = first->find_first_of("0123456789#-+($") == 0;
  return !spoilt || first + 1 == cells.end() || !std::all_of(first + 1, cells.end(), looks_numeric);
}

/// 2,000 is two or two thousand, and so is 2.000. The table's other cells have to say which.
void read_decimal_marks(std::vector<Cell>& table, char separator,
                        const std::filesystem::path& path) {
  bool commas = false;   // Some cell's comma can only be a decimal one.
  bool points = false;   // The same for a point.
  bool grouped = false;  // Some cell has both marks.
  for (const Cell& cell : table) {
    const size_t last = cell.text.find_last_of(",.");
    if (last != std::string::npos) {
      const char mark = cell.text[last];
      grouped |= is_grouped_by(cell.text, mark == ',' ? '.' : ',');
      (mark == ',' ? commas : points) |= !is_grouped_by(cell.text, mark);
    }
  }
  commas |= separator == ';' && !points && std::ranges::any_of(table, [](const Cell& cell) {
              return cell.text.find(',') != std::string::npos;
            });
  for (Cell& cell : table) {
    const char thousands = commas ? '.' : ',';
    const bool both = cell.text.find(commas ? ',' : '.') != std::string::npos;
    const bool unsure = commas == points && is_grouped_by(cell.text, ',') && !both;
    if (unsure || (is_grouped_by(cell.text, thousands) && !grouped)) {
      throw InputError(
          path, cell.line,
          std::string(cell.text.find(',') == std::string::npos ? "the point" : "the comma") +
              " in " + in_quotes(cell.text) +
              " may mark decimals or thousands; write decimals with a point "
              "throughout, and thousands without a mark");
    }
    if (is_grouped_by(cell.text, thousands)) {
      std::erase(cell.text, thousands);
    }
    if (std::ranges::count(cell.text, ',') == 1 && cell.text.find('.') == std::string::npos) {
      std::ranges::replace(cell.text, ',', '.');
    }
  }
}

bool is_label(const std::string& cell) {
  const bool has_letter =
      !cell.empty() && (std::isalpha(static_cast<uint8_t>(cell[0])) != 0 || (cell[0] & 0x80) != 0);
  return has_letter && !looks_numeric(cell);
}

/// Notices a column that has a word in every row of numbers.
class LabelColumn {
 public:
  void add_row(const std::vector<std::string>& cells, int line) {
    if (rows_++ == 0) {
      column_ = std::ranges::find_if(cells, is_label) - cells.begin();
      example_ = {column_ < cells.size() ? cells[column_] : "", line};
    }
    labelled_ += column_ < cells.size() && is_label(cells[column_]) ? 1 : 0;
  }

  void refuse(const std::filesystem::path& path) const {
    if (rows_ > 1 && labelled_ == rows_) {
      throw InputError(path, example_.line,
                       "column " + std::to_string(column_ + 1) + " holds labels such as " +
                           in_quotes(example_.text) +
                           ", and only numbers can be read; remove that column");
    }
  }

 private:
  size_t column_ = 0;
  Cell example_;
  int64_t rows_ = 0;
  int64_t labelled_ = 0;
};

/// Rows with labels look like titles, and give no sign of their separator.
void refuse_labelled_titles(std::string_view text, const std::filesystem::path& path) {
  for (const char separator : {';', ','}) {
    LabelColumn labels;
    for_each_row(text, [&](std::string_view line, int number) {
      if (const auto cells = cells_of(line, separator, 1000);
          std::ranges::any_of(cells, looks_numeric)) {
        labels.add_row(cells, number);
      }
      return true;
    });
    labels.refuse(path);
  }
}

void refuse_blank_in_number(std::string_view line, int number, const std::filesystem::path& path) {
  for (const std::string_view cell : split(line, ';')) {
    if (is_grouped_by(trim(cell), ' ')) {
      throw InputError(path, number,
                       "the blank in " + in_quotes(cell) +
                           " may mark thousands or part two numbers; leave it out, or write ;");
    }
  }
}

}  // namespace

std::vector<Cell> parse_number_table(std::string_view text, const std::filesystem::path& path,
                                     size_t most) {
  const char separator = separator_of(text);
  refuse_past_limit(text, separator, path);
  std::vector<Cell> table;
  std::map<size_t, int> gaps;  // For each column that has an empty cell, the first such line.
  std::vector<bool> filled;
  LabelColumn labels;
  for_each_row(text, [&](std::string_view line, int number) {
    std::vector<std::string> cells = cells_of(line, separator, std::max<size_t>(most, 1000));
    if (cells.empty() || (table.empty() && is_title(cells))) {
      return true;
    }
    labels.add_row(cells, number);
    if (separator == ';') {
      refuse_blank_in_number(line, number, path);
    }
    filled.resize(std::max(filled.size(), cells.size()));
    for (size_t column = 0; column < cells.size(); ++column) {
      if (cells[column].empty()) {
        gaps.emplace(column, number);
      } else {
        filled[column] = true;
        table.push_back({std::move(cells[column]), number});
      }
    }
    return table.size() < most;
  });
  labels.refuse(path);
  if (table.empty()) {
    refuse_labelled_titles(text, path);
  }
  for (const auto& [column, line] : gaps) {
    if (filled[column]) {
      throw InputError(path, line,
                       "a cell between numbers is empty, in column " + std::to_string(column + 1) +
                           "; fill it in");
    }
  }
  table.resize(std::min(table.size(), most));
  read_decimal_marks(table, separator, path);
  return table;
}

std::vector<Cell> read_number_table(const std::filesystem::path& path) {
  return parse_number_table(read_text_file(path), path);
}

Number parse_cell(const Cell& cell, DType dtype, const std::filesystem::path& path) {
  try {
    return parse_element(cell.text, dtype);
  } catch (const InputError& error) {
    throw InputError(path, cell.line, error.what());
  }
}

}  // namespace gpufuzz
