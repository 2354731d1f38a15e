#pragma once

#include <filesystem>

#include "program/case.h"
#include "program/words.h"

namespace gpufuzz {

/// The statement on one line; a loop comes back without its body. CSV files are looked for
/// relative to `folder`. Throws InputError.
Statement::Body parse_statement(Words& words, const std::filesystem::path& folder);

}  // namespace gpufuzz
