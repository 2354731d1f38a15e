#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "program/error.h"

namespace gpufuzz {

/// The disk is full, or the place is not ours to write.
struct WriteError : EnvironmentError {
  using EnvironmentError::EnvironmentError;
};

constexpr uint64_t kMaxFileBytes = 64 << 20;

/// Text as an editor or a spreadsheet saved it, made plain: UTF-8 without a byte order mark, with
/// line feeds for line ends and spaces for no-break spaces.
std::string normalise_text(std::string bytes);

/// The normalised text of a file. Throws InputError if it is unreadable, binary or too large.
std::string read_text_file(const std::filesystem::path& path);

/// Replaces the file in one step, so that neither a reader nor a crash leaves half of it to be
/// seen. A link is followed, and the permissions stay. Throws WriteError.
void write_file(const std::filesystem::path& path, std::string_view content);

/// Creates a folder for results: `wanted` if it is new or empty, otherwise its first numbered
/// sibling that is, so that no earlier or simultaneous run is overwritten. Throws WriteError.
std::filesystem::path create_output_folder(const std::filesystem::path& wanted);

}  // namespace gpufuzz
