#include "harness/races/race_finding.h"

#include "harness/races/places.h"
#include "harness/races/race_text.h"
#include "harness/triage/stacks.h"

namespace gpufuzz::exec {
namespace {

RaceFinding identify(preload::TracedRace traced, const Setup& setup) {
  Signature signature{{Kind::Race}};
  std::vector<std::string> labels;
  for (const races::Access* access : {&traced.race.first, &traced.race.second}) {
    const Place place = place_of(access->step.origin, setup.directory);
    signature.statements.push_back({{{"from", {as_word(place.identity)}}}});
    labels.push_back(place.label);
  }
  // A stored signature is read back in the order of its text, and has to equal this one.
  return {std::move(traced), parse_signature(print_signature(signature)), join(labels, " and ")};
}

void merge_into(std::vector<RaceFinding>& findings, RaceFinding more) {
  const auto same = std::ranges::find(findings, more.signature, &RaceFinding::signature);
  if (same == findings.end()) {
    findings.push_back(std::move(more));
    return;
  }
  same->traced.occurrences += more.traced.occurrences;
  std::ranges::copy(more.traced.first_accesses, std::back_inserter(same->traced.first_accesses));
}

}  // namespace

std::string RaceFinding::detail() const { return outline_race(traced.race) + " (" + places + ")"; }

std::string RaceFinding::describe(const Setup& setup) const {
  return describe_race(traced.race, setup.directory) +
         (confirmation.empty() ? "" : "\n" + confirmation + "\n");
}

CheckedRun run_checked(const Setup& setup, const Actions& actions,
                       std::span<const KnownSchedule> known) {
  Run run = run_once(setup, actions, {setup.timeout.value_or(Duration::max())});
  require_cuda_use(setup, run);
  if (run.counts.checked_kernels + run.counts.checked_copies == 0) {
    throw EnvironmentError(in_quotes(setup.command.front()) +
                           " queued no work on the GPU, so nothing was checked" +
                           (run.succeeded() ? "" : " (" + run.describe_end() + ")"));
  }
  if (patched_no_kernel(run.counts, preload::unseen_in(run.trace))) {
    throw EnvironmentError(in_quotes(setup.command.front()) + " was not checked, since " +
                           kPatchedNoKernel);
  }
  return sort_races(std::move(run), setup, known);
}

bool patched_no_kernel(const preload::RunCounts& counts, const preload::UnseenWork& unseen) {
  uint64_t unpatched = 0;
  for (const auto& [work, launches] : unseen) {
    unpatched += work.second == preload::Unseen::kUnpatched ? launches : 0;
  }
  return unpatched > 0 && unpatched == counts.checked_kernels;
}

CheckedRun sort_races(Run run, const Setup& setup, std::span<const KnownSchedule> known) {
  CheckedRun checked{std::move(run)};
  std::vector<preload::TracedRace> all = preload::races_in(checked.run.trace);
  std::stable_partition(all.begin(), all.end(),
                        [](const auto& it) { return !it.race.across_threads; });
  for (preload::TracedRace& traced : all) {
    RaceFinding finding = identify(std::move(traced), setup);
    if (const auto row = std::ranges::find(known, finding.signature, &KnownSchedule::signature);
        row != known.end()) {
      finding.row = row->row;
    }
    if (!finding.traced.race.across_threads) {
      merge_into(checked.findings, std::move(finding));
    } else if (std::ranges::count(checked.findings, finding.signature, &RaceFinding::signature) ==
               0) {
      merge_into(checked.suspects, std::move(finding));
    }
  }
  return checked;
}

void require_whole_run(const Setup& setup, const Run& run) {
  if (run.ending && !run.succeeded()) {
    throw InputError(in_quotes(setup.command.front()) +
                     " showed no new race, but it failed, and so may not have been checked to its "
                     "end (" +
                     run.describe_end() + ")");
  }
}

std::vector<StallRule> stalls_for(const RaceFinding& finding) {
  std::vector<preload::LaunchPlace> places = finding.traced.first_accesses;
  std::ranges::sort(places, {},
                    [](const auto& it) { return std::tuple(it.process, it.stream, it.launch); });
  std::vector<StallRule> stalls;
  // At the first occurrence kernels are often still being loaded, which waits for the device.
  for (const size_t index : {places.size() / 2, places.size() - 1, size_t{0}}) {
    if (index < places.size()) {
      const StallRule stall{.microseconds = preload::kLongestStallMicroseconds,
                            .process = places[index].process,
                            .stream = places[index].stream,
                            .launch = places[index].launch};
      if (std::ranges::count(stalls, stall) == 0) {
        stalls.push_back(stall);
      }
    }
  }
  return stalls;
}

Draft draft_of(const RaceFinding& finding, const Setup& setup, const std::filesystem::path& folder,
               const std::filesystem::path& file) {
  const Verdict failure{.kind = Kind::Race, .detail = finding.detail()};
  Draft draft{{.id = finding.id(),
               .known = finding.row.has_value(),
               .original = file,
               .reduced = file,
               .replay = replay_command_for(folder / file, ""),
               .sightings = finding.traced.occurrences,
               .target = std::string(kExecBackend),
               .signature = print_signature(finding.signature)},
              failure,
              {1, 1, failure}};
  draft.reduced = format_schedule({setup}) + "# " + signature_note(finding.signature) + "\n";
  const auto beside = [&](const char* extension) {
    return std::filesystem::path(file).replace_extension(extension);
  };
  draft.attachments.push_back({{std::string(kRaceLabel), beside("txt")}, finding.describe(setup)});
  if (finding.confirming_stall) {
    Schedule stalled{setup, {*finding.confirming_stall}};
    stalled.setup.races.reset();
    stalled.setup.timeout.reset();
    draft.attachments.push_back(
        {{"the stall that shows it", beside("confirmed.schedule")}, format_schedule(stalled)});
  }
  if (finding.row) {
    draft.cite(*finding.row);
  }
  return draft;
}

}  // namespace gpufuzz::exec
