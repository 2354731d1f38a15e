#pragma once

#include "harness/run/command_run.h"
#include "harness/triage/known/manifest.h"
#include "harness/triage/known/signature.h"

// Known bugs of commands. Their signatures name the work that each action has to hit.
namespace gpufuzz::exec {

struct KnownSchedule {
  ManifestRow row;
  Signature signature;
};

/// The corpus's races, and its failing schedules for this very command. None of them is run. Throws
/// InputError.
std::vector<KnownSchedule> known_schedules(const std::filesystem::path& corpus, const Setup& setup);

/// The signature among the comments of a schedule's text.
std::optional<Signature> signature_in(std::string_view text);

/// "exec-error-3fa9c1d2".
std::string schedule_id(const Signature& signature);

/// `actions` without those that could have the effect of `reduced`: the stalls on its streams, and
/// its other kinds of action.
Actions without_effect_of(Actions actions, const Actions& reduced);

}  // namespace gpufuzz::exec
