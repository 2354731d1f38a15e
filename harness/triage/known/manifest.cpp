#include "harness/triage/known/manifest.h"

#include <algorithm>
#include <map>

#include "harness/triage/known/csv_table.h"
#include "program/files.h"
#include "program/parse.h"
#include "reports/escape.h"

namespace gpufuzz {
namespace {

using Cells = std::map<std::string, std::string>;

Cells cells_by_column(const CsvTable& table, const CsvRow& row) {
  Cells cells;
  for (size_t i = 0; i < row.cells.size(); ++i) {
    if (i < table.columns.size()) {
      cells.emplace(table.columns[i], row.cells[i]);
    } else if (!row.cells[i].empty()) {
      throw InputError(
          "the row has more cells than the header; put quotes around a cell that holds " +
          in_quotes(std::string(1, table.separator)));
    }
  }
  return cells;
}

ManifestRow manifest_row(Cells cells, const std::filesystem::path& corpus) {
  // Windows writes a path with backslashes.
  if (!std::filesystem::exists(corpus / cells["case"])) {
    std::ranges::replace(cells["case"], '\\', '/');
  }
  ManifestRow row{
      corpus / cells["case"], {lower_case(cells["backend"])}, {}, cells["link"], cells["note"]};
  if (!std::filesystem::is_regular_file(row.path)) {
    throw InputError("there is no case " + in_quotes(cells["case"]) + " in " + corpus.string());
  }
  if (!cells["fault"].empty()) {
    row.choice.faults = parse_faults(cells["fault"]);
  }
  const std::string expect = lower_case(cells["expect"]);
  row.expect = find_named<Kind>(expect);
  if (!row.expect && expect != "pass") {
    throw InputError("expect is " + in_quotes(expect) + "; write pass, " +
                     join(Spelling<Kind>::kNames));
  }
  if (runtime_of(row.choice.backend) == kOwnWorker) {
    const size_t colon = cells["backend"].find(':');
    row.worker_name = colon == std::string::npos ? "" : trim(cells["backend"].substr(colon + 1));
    row.choice.backend = kOwnWorker;
  } else if (!row.choice.backend.empty() && row.choice.backend != kExecBackend) {
    canonical_backend(row.choice.backend);
  }
  return row;
}

}  // namespace

Stored read_stored(const std::filesystem::path& path, bool in_folder) {
  const std::string text = read_text_file(path);
  if (!exec::is_schedule_text(text)) {
    return parse_case(text, path);
  }
  const std::string extension = lower_case(path.extension().string());
  if (lower_case(path.filename().string()).ends_with(".case") ||
      (in_folder && extension != ".schedule")) {
    throw InputError(path, 1,
                     "this is a schedule, which runs a command; if you trust it, give it a name "
                     "that ends in .schedule");
  }
  return exec::parse_schedule(text, path);
}

std::filesystem::path or_shipped_corpus(const std::filesystem::path& path,
                                        std::vector<std::string>& remarks) {
  const auto shipped = find_companion("corpus");
  if (!shipped || path.empty() || *path.begin() != "corpus" || std::filesystem::exists("corpus")) {
    return path;
  }
  remarks.push_back("using the installed corpus, " + shipped->string());
  return shipped->parent_path() / path;
}

std::vector<ManifestRow> read_manifest(const std::filesystem::path& corpus) {
  const auto path = corpus / kManifestName;
  const CsvTable table = read_csv_table(path, "case");
  for (const std::string& column : table.columns) {
    if (!column.empty() && std::ranges::count(table.columns, column) > 1) {
      throw InputError(path, 0, "the column " + in_quotes(column) + " is there twice");
    }
  }
  std::vector<ManifestRow> rows;
  for (const CsvRow& row : table.rows) {
    try {
      rows.push_back(manifest_row(cells_by_column(table, row), corpus));
    } catch (const InputError& error) {
      throw InputError(path, row.line, error.what());
    }
  }
  return rows;
}

void append_to_manifest(const std::filesystem::path& corpus, const ManifestRow& row) {
  const auto path = corpus / kManifestName;
  if (!std::filesystem::exists(path)) {
    write_file(path, "case,backend,fault,expect,link,note\n");
  }
  const CsvTable table = read_csv_table(path, "case");
  const auto faults = row.choice.faults.value_or(Names());
  Cells cells{
      {"case", row.path.lexically_relative(corpus).string()},
      {"backend", row.choice.backend + (row.worker_name.empty() ? "" : ":" + row.worker_name)},
      {"fault", faults.empty() ? "none" : join(faults, ",")},
      {"expect", row.expect ? name_of(*row.expect) : "pass"},
      {"link", row.link},
      {"note", row.note}};
  for (const auto& [column, cell] : cells) {
    if (!cell.empty() && std::ranges::count(table.columns, column) == 0) {
      throw InputError(path, 0,
                       "there is no column " + in_quotes(column) + "; add it to the header");
    }
  }
  std::vector<std::string> ordered;
  ordered.reserve(table.columns.size());
  for (const std::string& column : table.columns) {
    ordered.push_back(cells[column]);
  }
  const std::string text = read_text_file(path);
  write_file(path,
             text + (text.ends_with('\n') ? "" : "\n") + format_csv_row(ordered, table.separator));
}

}  // namespace gpufuzz
