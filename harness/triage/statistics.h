#pragma once

#include <cstdint>

#include "harness/run/verdict.h"

// All the statistics of flaky failures.
namespace gpufuzz {

/// The outcome of repeating an experiment.
struct Tally {
  int64_t fails = 0;
  int64_t runs = 0;
  Verdict failure;      ///< The first; of a command, the first that got the most stress.
  int64_t excused = 0;  ///< The runs that ran out of memory as the contract allows.
  int64_t others = 0;   ///< The runs that failed in another way, and the first of those.
  Verdict other;

  double rate() const {
    return runs == 0 ? 0 : static_cast<double>(fails) / static_cast<double>(runs);
  }
  void add(const Tally& more);
  void add_failures(Verdict example, int64_t count = 1);
};

enum class Decision : uint8_t { Open, Accepted, Rejected };

/// Whether the runs so far show a failure about as frequent as `rate`. Below a rate of 1 this is
/// Wald's sequential test of `rate` against a quarter of it, which errs 1 time in 20 either way.
/// At a rate of 1 it takes `streak` failures and no pass.
Decision compare_with_rate(const Tally& tally, double rate, int64_t streak);

/// Whether many passes came first, and then nothing but failures. That is no matter of chance: the
/// runs themselves have changed the process.
bool is_worn_out(const Tally& tally);

/// Whether `stressed` is above `unstressed` by more than luck allows: Fisher's exact test, at 1%.
bool is_clearly_above(const Tally& stressed, const Tally& unstressed);

/// The runs that show a failure 99 times in 100, going by a rate that was measured earlier.
int64_t runs_to_see(const Rate& rate);

}  // namespace gpufuzz
