#pragma once

#include <filesystem>

#include "harness/reduce/reducer.h"
#include "harness/target.h"
#include "reports/console.h"

namespace gpufuzz {

constexpr Duration kUsualReduceTime = std::chrono::minutes(2);

/// A predicate that holds after `limit`, or after Ctrl-C.
std::function<bool()> expires_after(Duration limit);

/// A case as it was written to disk, with what its measurement saw.
struct Repro {
  Case written;
  Tally tally;
};

/// Measures the case, notes in its header where and how it fails, and writes it to `file`.
Repro write_repro(Case failing, const Tester& tester, const Header& header,
                  const std::filesystem::path& file);

/// Shrinks the reducer's case and writes it as write_repro() does. From the first moment on,
/// `file` holds the best case so far.
Repro reduce_to_file(Reducer& reducer, const Tester& tester, const Header& header,
                     const std::filesystem::path& file, Console& console);

struct ReduceOptions {
  std::filesystem::path input;
  std::filesystem::path output;  ///< Empty for a new file beside the input.
  TargetChoice target;
  std::optional<size_t> jobs;
  Duration time = kUsualReduceTime;
};

/// `gpufuzz --reduce`. Throws InputError if the case does not fail.
int run_reduce(const ReduceOptions& options, Console& console);

}  // namespace gpufuzz
