#pragma once

#include "harness/triage/baseline.h"
#include "harness/triage/failure_queue.h"
#include "harness/triage/record.h"

namespace gpufuzz {

/// What the stages need for one failure that no known bug accounts for.
struct StageSetting {
  const Target& target;
  std::filesystem::path folder;
  bool reduce = true;
  Duration reduce_time{};
  Deadline last_shrinking;  ///< No reduction of the campaign goes on after this.
  CaseSubject& subject;
  const Matcher& matcher;
  Baseline* baseline = nullptr;
  /// Calls its argument while no other worker exists.
  std::function<void(const std::function<void()>&)> alone;
  /// Called once other workers may be borrowed.
  std::function<void()> on_confirmed;
  std::function<bool(const std::string& id)> is_reported;
  Console& console;
};

/// What the stages made of such a failure.
struct Staged {
  enum class Result : uint8_t {
    Finding,     ///< `draft` is ready to be written.
    Occurrence,  ///< Of the bug whose id the draft has, as reducing it has shown.
    Lost,        ///< It is not the runtime's doing, as when its worker was killed.
    Unsorted,    ///< Time ran out, or an interrupt came, before that was clear.
  };
  Result result = Result::Finding;
  Draft draft;
  std::optional<Signature> signature;  ///< By which later failures can be matched with it.
  std::optional<Case> to_export;
};

/// Confirms, reduces and measures the failure, tries it on the baseline, and generalises it.
Staged run_stages(const Suspect& suspect, const StageSetting& setting);

}  // namespace gpufuzz
