#include "harness/cli/commands.h"

#include <CLI/CLI.hpp>
#include <iostream>

#include "generators/families.h"
#include "harness/campaign/canary.h"
#include "harness/cli/examples.h"
#include "harness/cli/exec_command.h"
#include "harness/cli/export_command.h"
#include "harness/cli/flags.h"
#include "harness/doctor.h"
#include "harness/interrupt.h"
#include "harness/merge/merge.h"
#include "harness/offline.h"
#include "harness/replay/corpus_add.h"
#include "harness/replay/replay.h"
#include "harness/selftest.h"

namespace gpufuzz {
namespace {

/// Declares the commands, and holds their flags until one of them runs.
class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(1);
    app_.set_version_flag("--version", "gpufuzz " GPUFUZZ_VERSION);
    add_run();
    add_reduce();
    add_replay();
    add_exec_command(app_, action_);
    add_gen();
    add_import();
    add_eval_and_check();
    add_export_command(app_, action_);
    add_corpus();
    add_merge();
    add_selftest_and_doctor();
    add_examples(app_);
  }

  int run(std::vector<std::string> arguments) {
    name_the_command(arguments);
    std::ranges::reverse(arguments);
    try {
      app_.parse(arguments);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      throw InputError(one_line(error.what()) + "; see gpufuzz --help");
    }
    return action_();
  }

 private:
  /// `run` may be left out, and `reduce` may be spelled as a flag anywhere.
  void name_the_command(std::vector<std::string>& arguments) const {
    const std::string first = arguments.empty() ? "-" : arguments[0];
    if (!first.starts_with('-')) {
      if (app_.get_subcommands([&](const CLI::App* each) { return each->get_name() == first; })
              .empty()) {
        throw InputError("unknown command " + in_quotes(first) + "; see gpufuzz --help");
      }
      return;
    }
    const auto flag = std::ranges::find_if(arguments, [](const std::string& argument) {
      return argument == "--reduce" || argument.starts_with("--reduce=");
    });
    if (flag != arguments.end()) {
      const size_t equals = flag->find('=');
      if (equals == std::string::npos) {
        arguments.erase(flag);
      } else {
        flag->erase(0, equals + 1);
      }
      arguments.insert(arguments.begin(), "reduce");
    } else if (first != "--help" && first != "-h" && first != "--version") {
      arguments.insert(arguments.begin(), "run");
    }
  }

  static CLI::Option* option(CLI::App* command, const char* name, Flag& flag, const char* value,
                             const std::string& help) {
    return command
        ->add_option_function<std::string>(
            name, [&flag](const std::string& text) { flag = text; }, help)
        ->type_name(value);
  }

  /// A command that tests, or asks about, a backend.
  CLI::App* command(CLI::App& parent, const char* name, const char* help,
                    std::function<int()> action) {
    CLI::App* added = parent.add_subcommand(name, help);
    added->callback([this, action = std::move(action)] {
      target_.job_count();  // It is checked also where one worker does all.
      action_ = action;
    });
    option(added, "--backend", target_.backend, "B", join(backend_names()));
    option(added, "--worker", target_.worker, "COMMAND", "A worker of your own")
        ->excludes("--backend");
    option(added, "--fault", target_.fault, "a,b|none", "Planted faults to switch on");
    option(added, "--jobs", target_.jobs, "J", "Workers to run at once");
    added->add_flag("--careless", target_.careless,
                    "A positive control: the worker skips one duty");
    added->add_flag("--require-eviction", target_.require_eviction,
                    "Judge the backend as one that promises eviction");
    return added;
  }

  void add_generation_flags(CLI::App* command) {
    option(command, "--seed", generation_.seed, "S", "With the flags, it fixes every case");
    option(command, "--family", generation_.family, "a,b", join(family_names()));
    option(command, "--stress", generation_.stress, "all|none|a,b", join(Spelling<Stress>::kNames));
    option(command, "--statements", generation_.statements, "N", "Value statements in a program");
    option(command, "--elements", generation_.elements, "N", "Elements in each case's arrays");
    option(command, "--pack", generation_.pack, "N", "Independent programs in each case");
    option(command, "--skip-op", generation_.skip_op, "a,b", "Ops to leave out");
    option(command, "--from", generation_.from, "CASE", "Fuzz around this case")
        ->excludes("--family");
  }

  TargetChoice choice_near(const GenerationChoice& generation) const {
    return generation.from ? target_.choice().over(TargetChoice::of(generation.from->header))
                           : target_.choice();
  }

  void add_run() {
    CLI::App* run =
        command(app_, "run", "Search for failures and reduce them (the default)", [this] {
          const CampaignOptions options = campaign_.options(target_, generation_);
          const TargetChoice choice = choice_near(options.generation);
          stop_waiting_after_interrupts();
          return canary_ ? run_canary(choice, options, console_)
                         : exit_status_of(run_campaign(choice, options, console_).summary);
        });
    option(run, "--time", campaign_.time, "T",
           "Search for this long (60s, unless --cases is given)");
    option(run, "--cases", campaign_.cases, "N", "Search this many cases, across all shards");
    option(run, "--out", campaign_.out, "DIR", "Folder for the results (gpufuzz-out)");
    option(run, "--shard", campaign_.shard, "I/N", "Run every Nth case, from case I");
    option(run, "--corpus", campaign_.corpus, "DIR", "Its expected failures count as known");
    option(run, "--max-findings", campaign_.max_findings, "N",
           "Stop after this many new ones (20)");
    run->add_flag("--no-reduce", campaign_.no_reduce, "Confirm findings, but do not shrink them");
    option(run, "--reduce-time", campaign_.reduce_time, "T", "For each finding (2m)");
    run->add_flag("--canary", canary_, "Plant a bug; exit with 0 if it is caught, and 3 if not")
        ->excludes("--corpus", "--shard");
    add_generation_flags(run);
  }

  void add_reduce() {
    CLI::App* reduce =
        command(app_, "reduce", "Shrink a failing case; also spelled --reduce", [this] {
          return run_reduce({*path_, output_.value_or(""), target_.choice(), target_.job_count(),
                             duration_flag("--time", campaign_.time).value_or(kUsualReduceTime)},
                            console_);
        });
    option(reduce, "CASE", path_, "", "The case")->required();
    option(reduce, "-o,--output", output_, "FILE", "Where to write (CASE.reduced.case)");
    option(reduce, "--time", campaign_.time, "T", "Stop after this long (2m)");
  }

  void add_replay() {
    using Mode = ReplayOptions::Mode;
    CLI::App* replay = command(app_, "replay", "Run cases, a corpus or a schedule again", [this] {
      const Mode mode = bisect_ ? Mode::Bisect : interesting_ ? Mode::Interesting : Mode::Plain;
      stop_waiting_after_interrupts();
      const int status = run_replay({{paths_.begin(), paths_.end()},
                                     target_.choice(),
                                     whole_flag("--runs", runs_, 1, 1'000'000'000),
                                     campaign_.out.value_or(""),
                                     mode,
                                     strict_},
                                    console_);
      return mode == Mode::Interesting ? (status == kNewFinding ? 0 : 1) : status;
    });
    replay->add_option("PATH", paths_, "Files, or folders with a manifest.csv")->required();
    option(replay, "--runs", runs_, "N", "Runs of each case (enough to see it 99 times in 100)");
    option(replay, "--out", campaign_.out, "DIR", "Folder for the reports");
    replay->add_flag("--strict", strict_, "Rows for other backends than the one named must pass");
    replay->add_flag("--bisect", bisect_, "Exit as git bisect run expects");
    replay
        ->add_flag("--interesting", interesting_, "Exit with 0 if it still fails, as cvise expects")
        ->excludes("--bisect");
  }

  void add_gen() {
    CLI::App* gen = command(app_, "gen", "Print one case of a campaign", [this] {
      const GenerationChoice generation = generation_.choice();
      return print_generated(choice_near(generation), generation, generation_.seed_value(),
                             whole_flag("--index", index_, 0, INT64_MAX).value_or(0), std::cout);
    });
    add_generation_flags(gen);
    gen->get_option("--seed")->required();
    option(gen, "--index", index_, "I", "The case's number (0)");
  }

  void add_import() {
    CLI::App* import = app_.add_subcommand("import", "Make a case from another format: import gmm");
    CLI::App* gmm =
        import->require_subcommand(1)->add_subcommand("gmm", "The gradient of an ADBench GMM");
    option(gmm, "FILE", path_, "", "In ADBench's format")->required();
    option(gmm, "--dtype", dtype_, "f32|f64", "The type to compute in (f32)");
    option(gmm, "-o,--output", output_, "CASE", "Where to write")->required();
    gmm->callback([this] {
      const auto dtype = find_named<DType>(dtype_.value_or("f32"));
      if (!dtype || !is_float(*dtype)) {
        throw InputError("--dtype: " + in_quotes(*dtype_) + " is neither f32 nor f64");
      }
      action_ = [this, dtype] { return import_gmm(*path_, *dtype, *output_); };
    });
  }

  void add_eval_and_check() {
    CLI::App* eval = command(app_, "eval", "Print a case's outputs and their radii", [this] {
      return print_evaluated(*path_, target_.choice(), json_, std::cout);
    });
    option(eval, "CASE", path_, "", "The case")->required();
    eval->add_flag("--json", json_, "Print every element, as JSON");
    CLI::App* check = command(app_, "check", "Judge outputs that were computed elsewhere", [this] {
      return check_outputs(*path_, *output_, target_.choice(), std::cout);
    });
    option(check, "CASE", path_, "", "The case")->required();
    option(check, "--outputs", output_, "FILE", R"(JSON: {"name": [flat values]})")->required();
  }

  void add_corpus() {
    CLI::App* corpus = app_.add_subcommand("corpus", "Keep a regression corpus: corpus add");
    CLI::App* add =
        command(*corpus->require_subcommand(1), "add", "Copy cases into a corpus", [this] {
          stop_waiting_after_interrupts();
          return run_corpus_add({{paths_.begin(), paths_.end()},
                                 campaign_.corpus.value_or("corpus"),
                                 target_.choice(),
                                 link_.value_or(""),
                                 note_.value_or("")},
                                console_);
        });
    add->add_option("CASE", paths_, "The cases")->required();
    option(add, "--corpus", campaign_.corpus, "DIR", "The corpus (corpus)");
    option(add, "--link", link_, "URL", "The upstream report");
    option(add, "--note", note_, "TEXT", "A note for the manifest");
  }

  void add_merge() {
    CLI::App* merge = app_.add_subcommand("merge", "Make one report of shards and other runs");
    merge->add_option("DIR", paths_, "Result folders, or folders that hold them")->required();
    option(merge, "--out", campaign_.out, "DIR", "Folder for the results (gpufuzz-out)");
    merge->callback([this] {
      action_ = [this] {
        return run_merge({paths_.begin(), paths_.end()},
                         campaign_.out.value_or(CampaignOptions().out), console_);
      };
    });
  }

  void add_selftest_and_doctor() {
    CLI::App* selftest =
        command(app_, "selftest", "Find each planted fault, and none without", [this] {
          stop_waiting_after_interrupts();
          return run_selftest(target_.choice(), campaign_.options(target_, generation_), console_);
        });
    option(selftest, "--seed", generation_.seed, "S", "It fixes every case");
    option(selftest, "--time", campaign_.time, "T", "Search this long for each fault (60s)");
    option(selftest, "--out", campaign_.out, "DIR", "Folder for the results (gpufuzz-out)");
    command(app_, "doctor", "List the backends that work, or examine one op by op", [this] {
      stop_waiting_after_interrupts();
      return target_.backend || target_.worker ? examine_worker(target_.choice(), console_)
                                               : list_backends(console_);
    });
  }

  CLI::App app_{"A differential soundness tester for GPU array runtimes.", "gpufuzz"};
  std::function<int()> action_;
  Console console_;
  TargetFlags target_;
  GenerationFlags generation_;
  CampaignFlags campaign_;
  std::vector<std::string> paths_;
  Flag path_, output_, runs_, index_, dtype_, link_, note_;
  bool json_ = false;
  bool canary_ = false;
  bool strict_ = false;
  bool bisect_ = false;
  bool interesting_ = false;
};

}  // namespace

int run_command_line(std::vector<std::string> arguments) {
  return CommandLine().run(std::move(arguments));
}

}  // namespace gpufuzz
