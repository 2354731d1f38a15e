#pragma once

#include <string>
#include <string_view>
#include <vector>

// Each function keeps any text, such as a case's name or a worker's log, mere text in one format.
namespace gpufuzz {

/// Valid UTF-8, with no control characters but line feeds and tabs. U+FFFD stands for the rest.
std::string printable(std::string_view text);

/// A relative URL for a file's path.
std::string escape_path(std::string_view path);

/// For a line or a table's cell in Markdown.
std::string escape_markdown(std::string_view text);

/// A block of Markdown that nothing in `text` can close.
std::string fenced(std::string_view text, std::string_view language = "");

/// Whether a spreadsheet would run the cell as a formula, once any apostrophes are taken off it.
bool starts_formula(std::string_view cell);

/// One row, with its line end. A cell that starts a formula gets a leading apostrophe.
std::string format_csv_row(const std::vector<std::string>& cells, char separator);

}  // namespace gpufuzz
