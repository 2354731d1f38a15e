#include "harness/cli/examples.h"

#include <fmt/format.h>

#include <array>
#include <string_view>

namespace gpufuzz {
namespace {

struct Example {
  std::string_view command;
  std::string_view arguments;
  std::string_view purpose;
  bool on_front_page = false;
};

constexpr auto kExamples = std::to_array<Example>({
    {"run", "--time 60s", "test the built-in runtime", true},
    {"run", "--fault early-release", "see a planted bug found and reduced", true},
    {"run", "--backend torch:cuda --time 8h", "test PyTorch", true},
    {"run", "--races --backend cupy", "check every case for races too"},
    {"run", "--seed 7 --shard 0/4 --out night/0", "run one of four shards"},
    {"run", "--canary --backend torch:cuda", "prove that a bug would be seen"},
    {"run", "--backend jax --baseline PYTHONPATH=old", "fail only on regressions"},
    {"reduce", "--reduce failing.case", "shrink a case", true},
    {"replay", "replay corpus", "replay the regression corpus", true},
    {"replay", "replay found.case --fault none", "run a case without its fault"},
    {"races", "races -- python3 train.py", "find a program's races in one run", true},
    {"races", "races --confirm -- ./solver", "and show what they do to its output"},
    {"exec", "exec -- python3 train.py", "stress a program of your own", true},
    {"exec", "exec --memory 4GiB -- ./solver", "see whether it fits a small card"},
    {"merge", "merge night --out morning", "make one report of all shards", true},
    {"merge", "merge tonight --previous yesterday", "see what has changed"},
    {"gen", "gen --seed 7 --index 120", "print case 120 of that campaign"},
    {"import", "import gmm gmm_d2_K5.txt -o gmm.case", "make a case of a GMM's gradient"},
    {"eval", "eval found.case --json", "print the expected values"},
    {"check", "check found.case --outputs got.json", "judge values from elsewhere"},
    {"export", "export a.case --to accelerate -o Main.hs", "write a program for a bug report"},
    {"export", "export a.case --worker 'python3 mine.py'",
     "the same for a worker built on the kit"},
    {"corpus", "corpus add mismatch-3fa9c1d2 --link URL", "make a finding known"},
    {"corpus", "corpus list", "print the known bugs"},
    {"selftest", "selftest --backend builtin:sim", "find every planted fault"},
    {"doctor", "doctor", "list the backends that work"},
    {"doctor", "doctor --worker 'python3 worker.py'", "examine a worker of your own"},
    {"doctor", "doctor --backend tinygrad --op rem,pad", "examine only these ops"},
    {"help", "help", "list the pages of the manual", true},
    {"help", "help pytest", "read how to check a test suite"},
    {"completion", "completion bash", "to be read by: source <(gpufuzz completion bash)"},
});

/// Those of a command, or of the front page if `command` is empty.
std::string examples_of(const std::string& command) {
  std::string text = "Examples:\n";
  for (const Example& example : kExamples) {
    if (command.empty() ? example.on_front_page : example.command == command) {
      text += fmt::format("  gpufuzz {:<42}{}\n", example.arguments, example.purpose);
    }
  }
  return text +
         "\nExit status: 0 nothing new, 1 a new finding, 2 bad usage or input, 3 the environment "
         "failed or the run could not have seen a bug.";
}

}  // namespace

void add_examples(CLI::App& app) {
  app.footer(examples_of(""));
  for (CLI::App* command : app.get_subcommands(nullptr)) {
    command->footer(examples_of(command->get_name()));
    for (CLI::App* inner : command->get_subcommands(nullptr)) {
      inner->footer(command->get_footer());
    }
  }
}

}  // namespace gpufuzz
