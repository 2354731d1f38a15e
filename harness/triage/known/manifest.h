#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "harness/run/schedule.h"
#include "harness/run/target.h"

namespace gpufuzz {

constexpr std::string_view kManifestName = "manifest.csv";

/// What the column `backend` holds for a schedule.
constexpr std::string_view kExecBackend = "exec";

/// One row of a corpus's manifest.
struct ManifestRow {
  std::filesystem::path path;  ///< With the corpus's folder in front.
  TargetChoice choice;         ///< Empty cells leave the choice to the case's header.
  std::optional<Kind> expect;  ///< Nothing for a pass.
  std::string link;
  std::string note;
  /// From a backend of `worker:NAME`: what the user's own worker has to call itself.
  std::string worker_name;

  bool is_for_worker(const std::string& declared) const {
    return worker_name.empty() || lower_case(worker_name) == lower_case(one_line(declared));
  }
};

using Stored = std::variant<Case, exec::Schedule>;

/// Reads a case or a schedule. A schedule runs a command, so it is refused under a name that ends
/// in .case, and `in_folder` under any name that does not end in .schedule. Throws InputError.
Stored read_stored(const std::filesystem::path& path, bool in_folder);

/// `path`, unless it is `corpus` or lies in it and there is no such folder here. Then it is taken
/// from the corpus that was installed with gpufuzz, and a line in `remarks` says so.
std::filesystem::path or_shipped_corpus(const std::filesystem::path& path,
                                        std::vector<std::string>& remarks);

/// Throws InputError, also if a row's case is missing.
std::vector<ManifestRow> read_manifest(const std::filesystem::path& corpus);

/// Adds a row and leaves the others as they are. Creates the manifest if there is none.
void append_to_manifest(const std::filesystem::path& corpus, const ManifestRow& row);

}  // namespace gpufuzz
