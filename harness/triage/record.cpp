#include "harness/triage/record.h"

#include "harness/races/race_text.h"
#include "program/files.h"
#include "program/print.h"

namespace gpufuzz {

void Draft::identify(const std::string& backend, const Signature& signature) {
  finding.id = finding_id(backend, signature);
  finding.signature = print_signature(signature);
}

void Draft::cite(const ManifestRow& row) {
  finding.source = row.path;
  finding.note = row.note;
  finding.link = row.link;
}

void Draft::show_stored(Case stored, const Target& target, const std::filesystem::path& folder) {
  const Header old = std::exchange(stored.header, target.header());
  const Kind kind = *failure().kind;
  const std::string prefix = name_of(kind) + ": ";
  stored.header.notes = old.notes;
  std::erase_if(stored.header.notes,
                [&](const std::string& note) { return note.starts_with(prefix); });
  stored.header.notes.insert(stored.header.notes.begin(), prefix + failure().detail);
  stored.header.warm_runs = old.warm_runs;
  stored.header.rate = Rate{kind, measured.fails, measured.runs};
  show(stored, target, folder);
}

void Draft::show(const Case& shown, const Target& target, const std::filesystem::path& folder) {
  reduced = print_case(shown);
  finding.statements = statement_count(shown);
  finding.replay = target.replay_command(folder / finding.reduced);
  finding.target = label_of(target.name(), target.header().faults, target.header().careless);
  finding.memory.granule = target.capabilities().memory.granule;
  finding.lazy = target.capabilities().lazy;
}

std::string reduced_name(uint64_t index) {
  return "case-" + std::to_string(index) + ".reduced.case";
}

Draft draft_of_case(uint64_t index, const Case& failing, const Verdict& failure,
                    const Target& target) {
  return {.finding = {.original = "case-" + std::to_string(index) + ".case",
                      .reduced = reduced_name(index),
                      .index = index},
          .first = failure,
          .original = text_of_failure(failing, failure, target)};
}

Finding write_finding(const Draft& draft, const std::filesystem::path& folder) {
  Finding finding = draft.finding;
  const Verdict& failure = draft.failure();
  finding.kind = *failure.kind;
  finding.detail = failure.detail;
  finding.fails = draft.measured.fails;
  finding.runs = draft.measured.runs;
  finding.memory.measured = sample_memory(failure.memory);
  if (failure.mismatch) {
    finding.values = sample_values(*failure.mismatch);
  }
  if (folder.empty()) {
    return finding;
  }
  if (finding.original != finding.reduced) {
    write_file(folder / finding.original, draft.original);
  }
  write_file(folder / finding.reduced, draft.reduced);
  auto attachments = draft.attachments;
  if (const std::string& log = draft.first.log.empty() ? failure.log : draft.first.log;
      !log.empty()) {
    const auto name = std::filesystem::path(finding.original).replace_extension("log");
    attachments.insert(attachments.begin(), {{std::string(kLogLabel), name}, log});
  }
  if (failure.race) {
    const auto name = std::filesystem::path(finding.original).replace_extension("race.txt");
    attachments.push_back(
        {{std::string(kRaceLabel), name}, exec::describe_race(*failure.race, "")});
  }
  for (const auto& [file, text] : attachments) {
    write_file(folder / file.path, text);
    finding.files.push_back(file);
  }
  return finding;
}

std::string text_of_failure(Case failing, const Verdict& failure, const Target& target) {
  failing.header = target.header();
  failing.header.notes = {(failure.kind ? name_of(*failure.kind) + ": " : "") + failure.detail};
  return print_case(failing);
}

}  // namespace gpufuzz
