#include <fmt/format.h>

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "backends/preload/race_checker.h"
#include "generators/case_source.h"
#include "generators/families.h"
#include "harness/cli/command_line.h"
#include "harness/reduce/reduction.h"
#include "harness/run/interrupt.h"
#include "harness/run/parallel.h"
#include "harness/triage/known/corpus.h"
#include "harness/triage/known/matching.h"
#include "program/parse.h"
#include "program/print.h"

namespace gpufuzz {
namespace {

constexpr int kDrawsPerCheck = 600;
constexpr int kMostCasesPerMode = 2000;
constexpr Duration kMatchTime = std::chrono::minutes(2);

std::string describe_versions(const Capabilities& backend) {
  std::vector<std::string> versions;
  for (const auto& [what, version] : backend.versions) {
    versions.push_back(one_line(what) + " " + one_line(version));
  }
  return join(versions);
}

struct DoctorFlags {
  TargetFlags target;
  Flag op;
  Flag skip_op;
  Flag corpus;
};

/// Which ops an examination covers.
struct Scope {
  Ops only;  ///< If it is not empty, whole programs are left out too.
  Ops skipped;

  bool covers(Op op) const { return (only.empty() || only.has(op)) && !skipped.has(op); }
};

class Examination {
 public:
  Examination(Target& target, Scope scope, size_t jobs, Console& console)
      : target_(target),
        backend_(target.capabilities()),
        scope_(scope),
        runners_(target.make_runners(jobs)),
        console_(console) {}

  int run(const std::vector<KnownCase>& corpus) {
    learn_bugs(corpus);
    check_transfers();
    // If data do not arrive whole, every op would be blamed for it.
    if (faults_ == 0) {
      const std::vector<Op> ops = all_of<Op>();
      share_out(ops.size(), [&](Runner& runner, size_t i) {
        if (scope_.covers(ops[i])) {
          check_op(runner, ops[i]);
        }
      });
    }
    if (faults_ == 0 && scope_.only.empty()) {
      check_programs();
    }
    console_.say(faults_ > 0        ? counted(faults_, "check") + " failed"
                 : excused_.empty() ? "the worker got nothing wrong"
                                    : "the worker got nothing wrong apart from known bugs");
    return faults_ == 0 ? kNothingNew : kNewFinding;
  }

 private:
  void share_out(size_t count, const std::function<void(Runner&, size_t)>& work) {
    std::atomic<size_t> next{0};
    in_parallel(runners_.size(), [&](size_t lane) {
      for (size_t i = 0; (i = next++) < count;) {
        work(*runners_[lane], i);
      }
    });
  }

  /// As in a campaign, only a row that still fails excuses anything.
  void learn_bugs(const std::vector<KnownCase>& corpus) {
    std::vector<CheckedCase> checked(corpus.size());
    share_out(corpus.size(), [&](Runner& runner, size_t i) {
      CaseSubject subject({&runner}, backend_);
      checked[i] = check_known_case(corpus[i], subject, kUsualReduceTime);
    });
    for (size_t i = 0; i < corpus.size() && !interrupted(); ++i) {
      const std::string name = corpus[i].row.path.string();
      if (const auto& signature = checked[i].signature) {
        bugs_.push_back({name, *signature});
      } else {
        console_.say("unused " + name + " excuses nothing: it " + checked[i].instead);
      }
    }
  }

  void excuse(const std::string& what, const Match& match) {
    const std::lock_guard lock(mutex_);
    if (excused_[what].insert(match.bug).second) {
      const bool is_proven = match.result == Match::Result::Known;
      console_.say(fmt::format("known  {}: {}{}", what,
                               is_proven ? "" : "a failure too rare to examine resembles ",
                               match.bug));
    }
  }

  bool met_known_bug(const std::string& what) {
    const std::lock_guard lock(mutex_);
    return excused_.contains(what);
  }

  /// Reports a failure along with a small case that shows it, and that has what is `required`.
  bool passes(Runner& runner, const std::string& what, const Case& tried,
              const std::function<bool(const Program&)>& required = {},
              StressCounts* counts = nullptr) {
    if (interrupted()) {
      throw EnvironmentError("the examination was interrupted");
    }
    const Verdict verdict = runner.run(Trial(tried, backend_), {});
    for (const Stress mode : counts != nullptr ? all_of<Stress>() : std::vector<Stress>()) {
      (*counts)[mode] += verdict.stress[mode];
    }
    if (!verdict.kind) {
      return true;
    }
    CaseSubject subject({&runner}, backend_);
    const Matcher matcher(bugs_, subject);
    Failing left{tried, verdict};
    if (const Match match = matcher.match(left, Deadline::after(kMatchTime));
        match.result != Match::Result::New) {
      excuse(what, match);
      return true;
    }
    const Kind kind = *left.failure.kind;
    const Tester tester(subject, {kind}, Deadline::after(std::chrono::seconds(3)));
    CaseCandidates candidates(subject, kind, &matcher);
    candidates.required = required;
    Reducer<Case> reducer(candidates.start_from(left.program), {1, 1, left.failure}, candidates,
                          tester);
    reducer.shrink();
    const Verdict shown = runner.run(Trial(reducer.best(), backend_), {});
    std::string text = fmt::format("WRONG  {}: {}: {}", what, name_of(kind),
                                   (shown.kind ? shown : left.failure).detail);
    // It is printed whole, so that it can be saved and given to replay or export as it stands.
    const std::string whole =
        print_case({target_.header(), {}, (shown.kind ? reducer.best() : left.program).program});
    for (const std::string_view line : split(trim(whole), '\n')) {
      text += line.empty() ? "" : fmt::format("\n         {}", line);
    }
    console_.say(text);
    ++faults_;
    return false;
  }

  void check_transfers() {
    for (const DType dtype : backend_.dtypes.values()) {
      const std::string text = fmt::format(
          "gpufuzz 1\nx = input {0}[3,5] seed=1\ny = input {0}[] seed=2\nz = input {0}[0] "
          "seed=3\noutput y z x",
          name_of(dtype));
      passes(*runners_[0], "input and output " + name_of(dtype), parse_case(text, "doctor"));
    }
    if (faults_ == 0) {
      console_.say("ok     input and output: " + join(backend_.dtypes.names(), " "));
    }
  }

  /// Whether the op is right on that type, without even a known bug.
  bool passes_op(Runner& runner, Op op, DType dtype, int& tried) {
    const std::string what = name_of(op) + " " + name_of(dtype);
    const auto has_op = [&](const Program& program) {
      bool found = false;
      for_each<Compute>(program.statements,
                        [&](const Compute& it) { found |= it.op == op && it.subject == dtype; });
      return found;
    };
    Random random(static_cast<uint64_t>(op));
    for (int draws = 0; tried < cases_per_check_ && draws < kDrawsPerCheck; ++draws) {
      if (auto program = single_op_program(random, backend_, op, dtype)) {
        ++tried;
        if (!passes(runner, what, {.program = std::move(*program)}, has_op)) {
          return false;
        }
      }
    }
    return !met_known_bug(what);
  }

  void check_op(Runner& runner, Op op) {
    DTypes right;
    for (const DType dtype : backend_.ops[static_cast<size_t>(op)].values()) {
      int tried = 0;
      if (passes_op(runner, op, dtype, tried) && tried > 0) {
        right.insert(dtype);
      } else if (tried == 0) {
        console_.say("unused " + name_of(op) + " " + name_of(dtype) +
                     ": it needs a type that is not declared");
      }
    }
    if (!right.empty()) {
      console_.say("ok     " + name_of(op) + ": " + join(right.names(), " "));
    }
  }

  /// Whole programs, with whatever loops, streams and hints there are: unstressed, then mode by
  /// mode.
  void check_programs() {
    std::vector<StressModes> plans(1);
    for (const Stress mode : backend_.stress.values()) {
      plans.push_back({mode});
    }
    for (const StressModes plan : plans) {
      const std::string what = plan.empty() ? "whole programs" : "stress " + plan.names()[0];
      const GenerationChoice choice{.stress = plan, .skipped_ops = scope_.skipped};
      const CaseSource source(choice.for_backend(backend_), 1);
      StressCounts counts;
      const auto took_effect = [&] { return plan.empty() || counts[plan.values()[0]] > 0; };
      bool right = true;
      for (int i = 0; right && i < (took_effect() ? cases_per_mode_ : kMostCasesPerMode); ++i) {
        right = passes(*runners_[0], what, source(i).generated, {}, &counts);
      }
      if (right && !took_effect()) {
        ++faults_;
        console_.say("WRONG  " + what + ": it is declared, but no reply says that it took effect");
      } else if (right) {
        console_.say("ok     " + what);
      }
    }
  }

  const Target& target_;
  const Capabilities& backend_;
  Scope scope_;
  // Fewer where each case is a compilation.
  int cases_per_check_ = backend_.pack > 0 ? 1 : backend_.rounds > 1 ? 2 : 12;
  int cases_per_mode_ = backend_.pack > 0 ? 3 : 100;
  std::vector<std::unique_ptr<WorkerRunner>> runners_;
  Console& console_;
  std::atomic<uint64_t> faults_{0};
  std::vector<Bug> bugs_;
  std::mutex mutex_;                                      ///< Guards what follows.
  std::map<std::string, std::set<std::string>> excused_;  ///< The bugs that each check met.
};

/// Only a real run shows whether NVIDIA's library can attach.
std::string describe_race_checker() {
  try {
    const std::string library = preload::race_checker_environment().at(preload::kSanitizerVariable);
    Target target({.backend = "builtin:cuda", .races = true});
    const Case probe =
        parse_case("gpufuzz 1\nx = input i32[8] seed=1\ny = add x x\noutput y", "doctor");
    const Verdict verdict =
        target.make_runners(1).front()->run(Trial(probe, target.capabilities()), {});
    return verdict.kind ? "missing  the race checker does not work here: " + verdict.detail
                        : "ok       the race checker, with " + library;
  } catch (const EnvironmentError& error) {
    return std::string("missing  the race checker does not work here: ") + error.what();
  }
}

int list_backends(Console& console) {
  int working = 0;
  for (const std::string& backend : backend_names()) {
    try {
      const Target target({backend});
      console.say(
          fmt::format("ok       {}: {}", backend, describe_versions(target.capabilities())));
      ++working;
    } catch (const EnvironmentError& error) {
      if (interrupted()) {
        throw EnvironmentError("the examination was interrupted");
      }
      const bool is_named = std::string_view(error.what()).starts_with(backend);
      console.say(fmt::format("missing  {}{}", is_named ? "" : backend + ": ", error.what()));
    }
  }
  console.say(describe_race_checker());
  return working > 0 ? kNothingNew : throw EnvironmentError("no backend works on this machine");
}

int run_doctor(const DoctorFlags& all_flags, Console& console) {
  const TargetFlags& flags = all_flags.target;
  const Scope scope{ops_flag("--op", all_flags.op), ops_flag("--skip-op", all_flags.skip_op)};
  const TargetChoice choice = flags.choice();
  stop_waiting_after_interrupts();
  if (!flags.backend && !flags.worker) {
    if (all_flags.op || all_flags.skip_op || all_flags.corpus) {
      throw InputError("--op, --skip-op and --corpus need --backend or --worker");
    }
    return list_backends(console);
  }
  Target target(choice);
  for (const Op op : scope.only.values()) {
    if (target.capabilities().ops[static_cast<size_t>(op)].empty()) {
      throw InputError("--op: " + target.name() + " does not declare " + name_of(op));
    }
    if (scope.skipped.has(op)) {
      throw InputError("--op and --skip-op both name " + name_of(op));
    }
  }
  Names remarks;
  const std::vector<KnownCase> corpus =
      all_flags.corpus
          ? expected_failures(or_shipped_corpus(*all_flags.corpus, remarks), target, false)
          : std::vector<KnownCase>();
  for (const std::string& remark : remarks) {
    console.say(remark);
  }
  console.say("examining " + target.label() + " (" + describe_versions(target.capabilities()) +
              ")");
  // Ops come out of order with several workers, which pays only where each check is a compilation.
  constexpr size_t kMostJobs = 4;
  const size_t jobs = flags.job_count().value_or(
      target.capabilities().rounds > 1 ? std::min(target.default_jobs(), kMostJobs) : 1);
  return Examination(target, scope, jobs, console).run(corpus);
}

}  // namespace

void add_doctor_command(CommandLine& line) {
  const auto [doctor, flags] =
      line.add("doctor", "List the backends that work, or examine one op by op", run_doctor);
  add_target_flags(doctor, flags->target);
  add_option(doctor, "--op", flags->op, "a,b", "Examine only these ops");
  add_option(doctor, "--skip-op", flags->skip_op, "a,b", "Ops to leave out");
  add_option(doctor, "--corpus", flags->corpus, "DIR",
             "Folder of known bugs, which do not fail a check");
}

}  // namespace gpufuzz
