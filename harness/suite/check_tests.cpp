#include "harness/suite/check_tests.h"

#include <fmt/format.h>

#include <bit>

#include "harness/triage/explain_schedule.h"

namespace gpufuzz::exec {
namespace {

/// One missing wait often makes several races, and a stall for each would show the same.
constexpr size_t kMostRacesInFull = 3;

/// The findings of one test.
class TestCheck {
 public:
  TestCheck(TestProcess& process, const Test& test, const Setup& setup, const SuiteOptions& options,
            SuiteResults& results)
      : process_(process),
        test_(test),
        subject_(process, setup),
        options_(options),
        results_(results) {}

  TestVerdict run() {
    const bool was_checked = process_.is_checked();
    Run first = subject_.run({});
    if (was_checked && !process_.is_checked()) {
      results_.add_remark("tests were stressed and not checked, because " +
                          process_.checker_failure());
      first.counts.pinned_copies = 1;  // They were not counted, so there may have been some.
    }
    results_.add_test(treat(first), subject_, first);
    if (first.counts.capped > 0) {
      verdict_.remark =
          fmt::format("The cap of {} refused {}.", format_size(subject_.setup().memory),
                      counted(first.counts.capped, "allocation"));
    }
    if (!verdict_.failure.empty()) {
      verdict_.failure += "Replay it with: " + replay_line();
    }
    return verdict_;
  }

 private:
  Treatment treat(const Run& first) {
    if (test_.skipped) {
      return Treatment::Skipped;
    }
    if (first.counts.launches == 0) {
      return Treatment::NoGpuWork;
    }
    if (process_.is_checked()) {
      report_races(first);
      return Treatment::Checked;
    }
    if (!first.succeeded()) {
      return Treatment::FailedAnyway;
    }
    if (std::popcount(first.counts.streams_used) < 2 && first.counts.pinned_copies == 0) {
      return Treatment::OneStream;
    }
    if (std::optional<ExecFinding> finding = subject_.search(first)) {
      report_failure(*finding);
    }
    return subject_.fails_when_repeated() ? Treatment::NotRepeatable : Treatment::Stressed;
  }

  std::vector<KnownSchedule> known() const {
    return options_.corpus.empty() ? std::vector<KnownSchedule>()
                                   : known_schedules(options_.corpus, subject_.setup());
  }

  bool is_marked(const std::string& id) const {
    return std::ranges::count(test_.known_ids, id) > 0;
  }

  std::string replay_line() const {
    std::vector<std::string> command = options_.pytest;
    command.emplace_back("--gpufuzz");
    if (!process_.is_checked()) {
      command.emplace_back("--gpufuzz-no-checker");
    }
    command.push_back(test_.id);
    return format_command(command);
  }

  void report_races(const Run& first) {
    if (preload::races_in(first.trace).empty()) {
      return;
    }
    const Setup& setup = subject_.setup();
    CheckedRun checked = sort_races(first, setup, known());
    if (!checked.suspects.empty()) {
      results_.add_remark(
          "in some tests, order depends on one host thread telling another that it has waited; "
          "`gpufuzz races` lists those accesses");
    }
    size_t fresh = 0;
    for (RaceFinding& race : checked.findings) {
      const bool is_known = race.row || is_marked(race.id());
      if (!is_known) {
        const bool in_full = ++fresh <= kMostRacesInFull;
        if (in_full && first.succeeded() && !subject_.fails_when_repeated()) {
          subject_.confirm(race);
        }
        verdict_.failure += fmt::format("{}: {}\n\n", race.id(), race.detail());
        verdict_.failure += in_full ? std::string(trim(race.describe(setup))) + "\n\n" : "";
      }
      results_.add_finding(race.id(), is_known, [&](const std::filesystem::path& file) {
        return draft_of(race, setup, results_.folder(), file);
      });
    }
  }

  void report_failure(ExecFinding& finding) {
    const Signature signature = signature_of(finding);
    const std::string id = schedule_id(signature);
    const std::vector<KnownSchedule> rows = known();
    const auto row = std::ranges::find(rows, signature, &KnownSchedule::signature);
    const bool is_known = row != rows.end() || is_marked(id);
    const std::string account = fmt::format(
        "{}: the test passes by itself, and under stress it {} with {}\n\n{}\n", id,
        describe_rate(finding.measured.fails, finding.measured.runs), finding.failure.detail,
        explain(finding.reduced, *finding.failure.command).text);
    verdict_.failure += is_known ? "" : account;
    results_.add_finding(id, is_known, [&](const std::filesystem::path& file) {
      Setup unchecked = subject_.setup();
      unchecked.races.reset();
      Draft draft = draft_of(finding, unchecked, results_.folder(), file);
      draft.finding.original = file;
      draft.finding.replay = replay_line();
      draft.attachments.push_back(
          {{"what the stress hit", std::filesystem::path(file).replace_extension("txt")}, account});
      if (row != rows.end()) {
        draft.cite(row->row);
      }
      return draft;
    });
  }

  TestProcess& process_;
  const Test& test_;
  TestSubject subject_;
  const SuiteOptions& options_;
  SuiteResults& results_;
  TestVerdict verdict_;
};

/// Throws InputError.
Setup setup_of(const Test& test, const SuiteOptions& options) {
  Setup setup{options.pytest, std::filesystem::current_path(), Compare::Status};
  setup.command.push_back(test.id);
  if (!test.skipped) {
    setup.races = options.scope;
    setup.memory = test.memory.empty() ? 0 : parse_size(test.memory);
    if (!test.memory.empty() && setup.memory == 0) {
      throw InputError("it must be above 0");
    }
  }
  return setup;
}

TestVerdict check_test(TestProcess& process, const Test& test, const SuiteOptions& options,
                       SuiteResults& results) {
  Setup setup;
  try {
    setup = setup_of(test, options);
  } catch (const InputError& error) {
    process.run({}, {});
    return {std::string("gpufuzz_memory: ") + error.what()};
  }
  try {
    return TestCheck(process, test, setup, options, results).run();
  } catch (const EnvironmentError& error) {
    results.add_error("in " + test.id + ": " + error.what());
  } catch (const InputError& error) {
    results.add_error(error.what());
  }
  return {};
}

}  // namespace

void check_tests(int socket, const SuiteOptions& options, SuiteResults& results) {
  std::optional<Test> test;
  try {
    TestProcess process(socket, options.checker);
    while ((test = process.next_test())) {
      process.finish_test(check_test(process, *test, options, results));
    }
  } catch (const ChannelClosed&) {
    if (test) {
      results.add_error("pytest's process ended in the middle of " + test->id);
    }
  } catch (const std::exception& error) {
    results.add_error(error.what());
  }
}

}  // namespace gpufuzz::exec
