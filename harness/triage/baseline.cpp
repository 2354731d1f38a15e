#include "harness/triage/baseline.h"

namespace gpufuzz {
namespace {

std::unique_ptr<Target> start_baseline(TargetChoice choice, const Environment& environment) {
  choice.environment = environment;
  try {
    return std::make_unique<Target>(choice);
  } catch (const EnvironmentError& error) {
    throw EnvironmentError(std::string("the baseline does not start: ") + error.what());
  }
}

}  // namespace

Baseline::Baseline(TargetChoice choice, const Environment& environment)
    : target_(start_baseline(std::move(choice), environment)),
      runner_(std::move(target_->make_runners(1).front())),
      subject_({runner_.get()}, target_->capabilities()) {
  runner_->stop();  // It would hold memory on the GPU all night.
}

Tally Baseline::replay(const Repro& repro, const Symptom& symptom, Deadline deadline) {
  Case same = repro.candidate;
  const auto experiment = subject_.prepare(same);
  if (!experiment) {
    return {};
  }
  Tally tally = Tester(subject_, symptom, deadline).check(*experiment, same.header.rate);
  const auto& now = repro.tally.failure.mismatch;
  const auto& then = tally.failure.mismatch;
  // An error that was slight and is now gross is a regression. In a race, its size is chance.
  if (now && then && !has_stall(same.program) && magnitude_of(*now) == Magnitude::Gross &&
      magnitude_of(*then) == Magnitude::Slight) {
    return {0, tally.runs};
  }
  return tally;
}

}  // namespace gpufuzz
