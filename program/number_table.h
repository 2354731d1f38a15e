#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "program/types.h"

namespace gpufuzz {

/// One cell of a table of numbers, spelled as parse_element() reads it.
struct Cell {
  std::string text;
  int line = 0;
};

/// The cells of a file of numbers, row by row, as a text editor or a spreadsheet saved it.
/// Blanks, commas, semicolons or tabs separate them. Titles above the numbers, blank rows, comments
/// and empty cells at the end of a row are skipped. Where semicolons, tabs or quotes delimit the
/// cells, a comma inside one is a decimal comma. Throws InputError.
std::vector<Cell> read_number_table(const std::filesystem::path& path);

/// Throws an InputError that names the file and the cell's line.
Number parse_cell(const Cell& cell, DType dtype, const std::filesystem::path& path);

}  // namespace gpufuzz
