#pragma once

#include <filesystem>
#include <ostream>

#include "generators/choice.h"
#include "harness/target.h"

// The commands that run no case on a backend.
namespace gpufuzz {

/// `gpufuzz gen`.
int print_generated(const TargetChoice& choice, const GenerationChoice& generation, uint64_t seed,
                    uint64_t index, std::ostream& out);

/// `gpufuzz import gmm`.
int import_gmm(const std::filesystem::path& input, DType dtype,
               const std::filesystem::path& output);

/// `gpufuzz eval`. Its accuracy, and that of `check`, is builtin's unless `choice` names a backend.
int print_evaluated(const std::filesystem::path& path, const TargetChoice& choice, bool as_json,
                    std::ostream& out);

/// `gpufuzz check`.
int check_outputs(const std::filesystem::path& path, const std::filesystem::path& outputs,
                  const TargetChoice& choice, std::ostream& out);

}  // namespace gpufuzz
