#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/run/target.h"

namespace gpufuzz {

constexpr std::string_view kManifestName = "manifest.csv";

/// One row of a corpus's manifest.
struct ManifestRow {
  std::filesystem::path path;  ///< With the corpus's folder in front.
  TargetChoice choice;         ///< Empty cells leave the choice to the case's header.
  std::optional<Kind> expect;  ///< Nothing for a pass.
  std::string link;
  std::string note;
};

/// `path`, unless it is `corpus` or lies in it and there is no such folder here. Then it is taken
/// from the corpus that was installed with gpufuzz, and a line in `remarks` says so.
std::filesystem::path or_shipped_corpus(const std::filesystem::path& path,
                                        std::vector<std::string>& remarks);

/// Throws InputError, also if a row's case is missing.
std::vector<ManifestRow> read_manifest(const std::filesystem::path& corpus);

/// Adds a row and leaves the others as they are. Creates the manifest if there is none.
void append_to_manifest(const std::filesystem::path& corpus, const ManifestRow& row);

}  // namespace gpufuzz
