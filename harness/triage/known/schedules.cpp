#include "harness/triage/known/schedules.h"

#include <algorithm>

#include "program/files.h"

namespace gpufuzz::exec {
namespace {

bool may_stand_for(const Action& action, const Action& needed) {
  const auto* stall = std::get_if<StallRule>(&action);
  const auto* other = std::get_if<StallRule>(&needed);
  if (stall == nullptr || other == nullptr) {
    return mode_of(action) == mode_of(needed);
  }
  const auto meet = [](uint64_t x, uint64_t y) {
    return x == y || x == preload::kAny || y == preload::kAny;
  };
  return meet(stall->stream, other->stream) && meet(stall->process, other->process);
}

}  // namespace

std::vector<KnownSchedule> known_schedules(const std::filesystem::path& corpus,
                                           const Setup& setup) {
  std::vector<KnownSchedule> known;
  for (const ManifestRow& row : read_manifest(corpus)) {
    const std::string text = read_text_file(row.path);
    // A race is known by its two places, whichever command gets there.
    if (!row.expect || !is_schedule_text(text) ||
        (row.expect != Kind::Race && command_in(text, row.path) != setup.command)) {
      continue;
    }
    const auto signature = signature_in(text);
    if (!signature) {
      throw InputError(row.path, 0, "has no signature yet; add it again with gpufuzz corpus add");
    }
    known.push_back({row, *signature});
  }
  return known;
}

std::optional<Signature> signature_in(std::string_view text) {
  std::vector<std::string> notes;
  for (const std::string_view line : split(text, '\n')) {
    if (trim(line).starts_with('#')) {
      notes.emplace_back(trim(trim(line).substr(1)));
    }
  }
  return stored_signature(notes);
}

std::string schedule_id(const Signature& signature) {
  return "exec-" + finding_id(std::string(kExecBackend), signature);
}

Actions without_effect_of(Actions actions, const Actions& reduced) {
  std::erase_if(actions, [&](const Action& action) {
    return std::ranges::any_of(reduced,
                               [&](const Action& needed) { return may_stand_for(action, needed); });
  });
  return actions;
}

}  // namespace gpufuzz::exec
