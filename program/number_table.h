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
/// Blanks, commas, semicolons or tabs separate them. Titles above the numbers, blank rows,
/// comments, empty columns and empty cells at the end of a row are skipped. Where semicolons, tabs
/// or quotes delimit the cells, a comma inside one marks decimals or thousands, if the table shows
/// which. Throws InputError.
std::vector<Cell> read_number_table(const std::filesystem::path& path);

/// The same from normalised text, up to `most` cells. `path` is for messages.
std::vector<Cell> parse_number_table(std::string_view text, const std::filesystem::path& path,
                                     size_t most = SIZE_MAX);

/// Throws an InputError that names the file and the cell's line.
Number parse_cell(const Cell& cell, DType dtype, const std::filesystem::path& path);

}  // namespace gpufuzz
