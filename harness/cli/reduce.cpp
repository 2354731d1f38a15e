#include "harness/cli/command_line.h"
#include "harness/reduce/reduction.h"
#include "harness/triage/known/generalise.h"
#include "harness/triage/record.h"
#include "program/files.h"
#include "program/parse.h"
#include "program/print.h"

namespace gpufuzz {
namespace {

struct ReduceFlags {
  TargetFlags target;
  Flag path;
  Flag output;
  Flag time;
};

/// `base` with `tag` before its extension, and a number too if that file exists.
std::filesystem::path unused_sibling(const std::filesystem::path& base, const std::string& tag) {
  for (int number = 1;; ++number) {
    std::filesystem::path path = base;
    path.replace_extension(tag + number_suffix(number) + ".case");
    if (!std::filesystem::exists(path)) {
      return path;
    }
  }
}

/// Runs it until it fails: in the way that its header names, if it ever does.
Tally first_failure(const Experiment& experiment, const Header& header, Deadline deadline) {
  const int64_t most = header.rate ? std::clamp<int64_t>(5 * header.rate->runs, 300, 100'000) : 300;
  const auto enough = [&](const Tally& tally) {
    return tally.fails > 0 || tally.runs >= most || deadline.passed();
  };
  Tally tally;
  if (header.rate) {
    tally = repeat(experiment, Symptom{header.rate->kind}, enough);
  }
  return tally.fails > 0 ? tally : repeat(experiment, std::nullopt, enough);
}

/// Where the reduced case goes. If that is the input itself, the input is copied first.
std::filesystem::path output_file(const ReduceFlags& flags, Console& console) {
  const std::filesystem::path input = *flags.path;
  if (flags.output.value_or("").empty()) {
    return unused_sibling(input, "reduced");
  }
  if (std::error_code ignored; std::filesystem::equivalent(*flags.output, input, ignored)) {
    const auto copy = unused_sibling(input, "original");
    std::filesystem::copy_file(input, copy);
    console.say("the original is kept as " + copy.string());
  }
  return *flags.output;
}

struct ReductionPlace {
  CaseSubject& subject;
  const Target& target;
  Deadline deadline;
  Duration overtime;
  std::filesystem::path file;
};

/// Returns what the file holds in the end.
Repro reduce_and_generalise(Case failing, const Tally& first, const ReductionPlace& place,
                            Console& console) {
  Repro repro;
  try {
    const Experiment experiment = *place.subject.prepare(failing);
    const Tester of_kind(place.subject, {*first.failure.kind}, place.deadline, place.overtime);
    const Tester tester = of_kind.with_symptom(of_kind.steady_symptom(experiment, first));
    Tally tally = tester.estimate(experiment);
    if (tally.fails == 0) {
      tally.add(first);
    }
    repro = CaseReduction{place.subject, tester, place.target.header(), place.file}.reduce(
        failing, tally, console);
    if (const Tester later = tester.in_overtime(); repro.is_complete && repro.tally.fails > 0) {
      if (const Signature signature = generalise(repro, place.subject, later); !later.expired()) {
        repro.candidate.header.notes.push_back(signature_note(signature));
        write_file(place.file, print_case(repro.candidate));
      }
    }
  } catch (const Abandoned&) {
    repro.candidate = read_case(place.file);
  }
  return repro;
}

int reduce_case(const ReduceFlags& flags, Console& console) {
  const TargetChoice choice = flags.target.choice();
  const Duration time = duration_flag("--time", flags.time).value_or(kUsualReduceTime);
  const Case original = read_case(*flags.path);
  Target target(choice.over(TargetChoice::of(original.header)));
  const Trial trial = trial_of_file(original, *flags.path, target.capabilities());
  const bool is_huge_case = huge_bytes_of(original.program.statements) > 0;
  const auto runners = target.make_runners(flags.target.job_count().value_or(
      is_huge_case ? 1 : std::min<size_t>(target.default_jobs(), 4)));
  std::vector<Runner*> lanes;
  std::ranges::transform(runners, std::back_inserter(lanes), [](auto& each) { return each.get(); });
  CaseSubject subject(lanes, target.capabilities());
  const Experiment experiment = subject.prepare(trial);

  const Deadline deadline = Deadline::after(time);
  const Tally first = first_failure(experiment, original.header, Deadline::after(time / 2));
  if (first.fails == 0) {
    throw InputError(*flags.path, 0,
                     "does not fail on " + target.label() + " (it " + describe_rate(0, first.runs) +
                         "), so it is left as it is");
  }
  console.say("reducing " + counted(statement_count(original), "statement") + " on " +
              target.label() + ": " + first.failure.detail);
  const auto file = output_file(flags, console);
  write_file(file, text_of_failure(original, first.failure, target));
  const Duration overtime = overtime_for(time, target);
  for (const auto& runner : runners) {
    runner->give_up_at(std::max(deadline.at, Clock::now()) + overtime);
  }
  Draft draft{{.reduced = file}, first.failure};
  const Repro repro =
      reduce_and_generalise(original, first, {subject, target, deadline, overtime, file}, console);
  draft.measured = repro.tally;
  draft.identify(target.name(), signature_of_stored(repro.candidate, *first.failure.kind,
                                                    target.capabilities().lazy));
  draft.show(repro.candidate, target, "");
  console.say(describe_finding(write_finding(draft, ""), print_program(repro.candidate.program)));
  console.say((repro.is_complete ? "written to " : "stopped early; the best case so far is in ") +
              file.string());
  return kNothingNew;
}

}  // namespace

void add_reduce_command(CommandLine& line) {
  const auto [reduce, flags] =
      line.add("reduce", "Shrink a failing case; also spelled --reduce", reduce_case);
  add_target_flags(reduce, flags->target);
  add_option(reduce, "CASE", flags->path, "", "The case")->required();
  add_option(reduce, "-o,--output", flags->output, "FILE", "Where to write (CASE.reduced.case)");
  add_option(reduce, "--time", flags->time, "T", "Stop after this long (2m)");
}

}  // namespace gpufuzz
