#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gpufuzz {

struct CsvRow {
  int line = 0;
  std::vector<std::string> cells;  ///< Without quotes, and without blanks at their ends.
};

/// A CSV file from its header row on, without blank rows.
struct CsvTable {
  char separator = ',';
  std::vector<std::string> columns;  ///< In lower case.
  std::vector<CsvRow> rows;
};

/// Reads a file as a spreadsheet saved it, with commas, semicolons or tabs. The header is the first
/// row that has the column `key`; titles above it are skipped. The apostrophe with which
/// format_csv_row() guards a formula is taken off. Throws InputError.
CsvTable read_csv_table(const std::filesystem::path& path, const std::string& key);

}  // namespace gpufuzz
