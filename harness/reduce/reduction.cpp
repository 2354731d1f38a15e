#include "harness/reduce/reduction.h"

#include <algorithm>

#include "harness/interrupt.h"
#include "harness/reduce/boosts.h"
#include "harness/reduce/explain.h"
#include "program/files.h"
#include "program/parse.h"
#include "program/print.h"

namespace gpufuzz {
namespace {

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

/// Runs it on a fresh worker until it fails: in the way that its header names, if it ever does.
Tally first_failure(Runner& runner, const Trial& trial, const Header& header, Duration limit) {
  const int64_t most = header.rate ? std::max<int64_t>(5 * header.rate->runs, 300) : 300;
  const auto expired = expires_after(limit);
  const auto enough = [&](const Tally& tally) {
    return tally.fails > 0 || tally.runs >= std::min<int64_t>(most, 100'000) || expired();
  };
  Tally tally;
  if (header.rate) {
    tally = repeat(runner, trial, header.rate->kind, enough);
  }
  return tally.fails > 0 ? tally : repeat(runner, trial, std::nullopt, enough);
}

/// The case with stress that makes it fail more often than `repro` did, if there is such stress.
/// In a small case every place for a stall can be tried.
std::optional<Reducer> strengthen(const Repro& repro, const Tester& tester) {
  if (repro.tally.fails > 0 && repro.tally.rate() < 0.5) {
    Reducer raised(repro.written, repro.tally, tester);
    raised.raise_rate();
    return raised.rate() >= 2 * repro.tally.rate() ? std::optional(raised) : std::nullopt;
  }
  const auto too_long = expires_after(std::chrono::seconds(10));
  for (Program& program : aimed_stalls(repro.written.program, tester.backend())) {
    Case aimed{{}, repro.written.warmups, std::move(program)};
    const auto trial = too_long() || tester.expired() ? std::nullopt : tester.prepare(aimed);
    if (trial && tester.fails_like(*trial, 1) && tester.fails_when_fresh(*trial)) {
      if (const Tally tally = tester.measure(*trial); tally.fails == tally.runs) {
        return Reducer(std::move(aimed), tally, tester);
      }
    }
  }
  return std::nullopt;
}

/// Tries to make a written case fail every time, and leaves the best version of it in `file`.
Repro make_reliable(Repro repro, const Tester& tester, Header header,
                    const std::filesystem::path& file) {
  const auto is_wanting = [&] { return repro.tally.fails < repro.tally.runs && !tester.expired(); };
  const auto keep_if_better = [&](const Case& changed) {
    if (Repro other = write_repro(changed, tester, header, file);
        other.tally.rate() > repro.tally.rate()) {
      repro = std::move(other);
    }
  };
  if (auto stronger = is_wanting() ? strengthen(repro, tester) : std::nullopt) {
    const Case unshrunk = stronger->best();
    stronger->shrink();
    keep_if_better(stronger->best());
    if (is_wanting()) {
      keep_if_better(unshrunk);
    }
  }
  // A runtime that loads each kernel at its first launch waits there for any stall to end.
  if (is_wanting() && repro.tally.runs - repro.tally.fails <= 2) {
    header.warm_runs = 1;
    keep_if_better(repro.written);
  }
  write_file(file, print_case(repro.written));
  return repro;
}

Repro shrink_and_measure(Reducer& reducer, const Tester& tester, const Header& header,
                         const std::filesystem::path& file, Console& console) {
  const size_t start = statement_count(reducer.best());
  reducer.on_progress = [&](Case best, std::string_view pass) {
    best.header = header;
    write_file(file, print_case(best));
    console.progress("reducing: " + std::to_string(statement_count(best)) + " of " +
                     counted(start, "statement") + " left (" + std::string(pass) + ")");
  };
  reducer.on_progress(reducer.best(), "start");
  reducer.shrink();
  reducer.on_progress = nullptr;
  return make_reliable(write_repro(reducer.best(), tester, header, file), tester, header, file);
}

}  // namespace

std::function<bool()> expires_after(Duration limit) {
  return [deadline = Clock::now() + limit] { return interrupted() || Clock::now() > deadline; };
}

Repro write_repro(Case failing, const Tester& tester, const Header& header,
                  const std::filesystem::path& file) {
  // What is measured is the text, so that nothing which it fails to hold can go unnoticed.
  failing.header = header;
  Case written = parse_case(print_case(failing), file);
  const Tally tally = tester.measure(*tester.prepare(written));
  written.header.rate = Rate{tester.kind(), tally.fails, tally.runs};
  write_file(file, print_case(written));
  for (std::string& note : explain(written, tally, tester)) {
    written.header.notes.push_back(std::move(note));
  }
  write_file(file, print_case(written));
  return {std::move(written), tally};
}

Repro reduce_to_file(Reducer& reducer, const Tester& tester, const Header& header,
                     const std::filesystem::path& file, Console& console) {
  Repro repro = shrink_and_measure(reducer, tester, header, file, console);
  // What a worker has run can decide a narrow race, so a step may have held only on that worker.
  if (repro.tally.rate() < reducer.rate() / 2 && reducer.back_out()) {
    if (Repro again = shrink_and_measure(reducer, tester, header, file, console);
        again.tally.rate() > repro.tally.rate()) {
      return again;
    }
    write_file(file, print_case(repro.written));
  }
  return repro;
}

int run_reduce(const ReduceOptions& options, Console& console) {
  const Case original = read_case(options.input);
  Target target(options.target.over(TargetChoice::of(original.header)));
  const Trial trial = trial_of_file(original, options.input, target.capabilities());
  const auto runners = target.make_runners(options.jobs.value_or(
      huge_bytes_of(original.program.statements) > 0 ? 1
                                                     : std::min<size_t>(target.default_jobs(), 4)));
  const auto expired = expires_after(options.time);
  const Tally first = first_failure(*runners[0], trial, original.header, options.time / 2);
  if (first.fails == 0) {
    throw InputError(options.input, 0,
                     "does not fail on " + target.label() + " (it " + describe_rate(0, first.runs) +
                         "), so it is left as it is");
  }
  console.say("reducing " + counted(statement_count(original), "statement") + " on " +
              target.label() + ": " + first.failure.detail);

  const auto file =
      options.output.empty() ? unused_sibling(options.input, "reduced") : options.output;
  if (std::error_code ignored; std::filesystem::equivalent(file, options.input, ignored)) {
    const auto copy = unused_sibling(options.input, "original");
    std::filesystem::copy_file(options.input, copy);
    console.say("the original is kept as " + copy.string());
  }
  std::vector<Runner*> lanes;
  std::ranges::transform(runners, std::back_inserter(lanes),
                         [](auto& runner) { return runner.get(); });
  const Tester tester(lanes, target.capabilities(), *first.failure.kind, expired);
  Tally tally = tester.estimate(trial);
  if (tally.fails == 0) {
    tally.add(first);
  }
  Reducer reducer(original, tally, tester);
  write_file(file, print_case({target.header(), original.warmups, original.program}));
  reducer.isolate();
  reducer.raise_rate();
  const Repro repro = reduce_to_file(reducer, tester, target.header(), file, console);

  const Program& reduced = repro.written.program;
  const Finding finding{.id = finding_id(target.name(), tester.kind(),
                                         trigger_of(reduced, target.capabilities().lazy)),
                        .statements = statement_count(repro.written),
                        .fails = repro.tally.fails,
                        .runs = repro.tally.runs,
                        .detail = (repro.tally.fails > 0 ? repro.tally : first).failure.detail,
                        .replay = target.replay_command(file)};
  console.say(describe_finding(finding, print_program(reduced)));
  console.say(expired() ? "stopped early; the best case so far is in " + file.string()
                        : "written to " + file.string());
  return kNothingNew;
}

}  // namespace gpufuzz
