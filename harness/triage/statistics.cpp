#include "harness/triage/statistics.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpufuzz {
namespace {

double log_choose(int64_t n, int64_t k) {
  return std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1);
}

uint64_t total_stress(const Verdict& verdict) {
  uint64_t total = 0;
  for (const Stress mode : all_of<Stress>()) {
    total += verdict.stress[mode];
  }
  return total;
}

}  // namespace

void Tally::add_failures(Verdict example, int64_t count) {
  // On a busy GPU a command may lose its race unaided, and exit before the stall that was to make
  // it fail. Such a run does not tell what that stall delays, on which the finding's signature
  // rests.
  if (fails == 0 || (example.command && total_stress(example) > total_stress(failure))) {
    failure = std::move(example);
  }
  fails += count;
}

void Tally::add(const Tally& more) {
  add_failures(more.failure, more.fails);
  runs += more.runs;
  excused += more.excused;
  other = others > 0 ? other : more.other;
  others += more.others;
}

Decision compare_with_rate(const Tally& tally, double rate, int64_t streak) {
  if (rate >= 1) {
    if (tally.fails < tally.runs) {
      return Decision::Rejected;
    }
    return tally.fails >= streak ? Decision::Accepted : Decision::Open;
  }
  const double log_odds =
      static_cast<double>(tally.fails) * std::log(4) +
      static_cast<double>(tally.runs - tally.fails) * std::log((1 - rate) / (1 - rate / 4));
  if (std::abs(log_odds) < std::log(19.0)) {
    return Decision::Open;
  }
  return log_odds > 0 ? Decision::Accepted : Decision::Rejected;
}

bool is_worn_out(const Tally& tally) {
  // At any one rate, such an order of 20 runs comes about once in a million tries.
  constexpr int64_t kMany = 10;
  const auto passes_before = static_cast<int64_t>(tally.failure.run);
  return passes_before >= kMany && tally.fails >= kMany &&
         passes_before + tally.fails == tally.runs;
}

bool is_clearly_above(const Tally& stressed, const Tally& unstressed) {
  const int64_t fails = stressed.fails + unstressed.fails;
  double luck = 0;
  for (int64_t k = stressed.fails; k <= std::min(fails, stressed.runs); ++k) {
    luck += std::exp(log_choose(stressed.runs, k) + log_choose(unstressed.runs, fails - k) -
                     log_choose(stressed.runs + unstressed.runs, fails));
  }
  return luck < 0.01;
}

int64_t runs_to_see(const Rate& rate) {
  constexpr double kFewest = 20;
  constexpr double kMost = 100'000;
  // The measured rate may be too high by chance, so this takes one standard error off it.
  const auto fails = static_cast<double>(rate.fails);
  const double low = std::max(fails - std::sqrt(fails), 0.2) / static_cast<double>(rate.runs);
  const double runs = std::ceil(std::log(0.01) / std::log1p(-low));
  return static_cast<int64_t>(std::clamp(runs, kFewest, kMost));
}

}  // namespace gpufuzz
