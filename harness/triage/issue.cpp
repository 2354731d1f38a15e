#include "harness/triage/issue.h"

#include <fmt/format.h>

#include "generators/passes/features.h"
#include "generators/passes/passes.h"
#include "harness/run/parallel.h"
#include "harness/triage/export.h"
#include "harness/triage/issue_text.h"
#include "harness/triage/symptom.h"
#include "program/files.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

constexpr auto kScriptDeadline = std::chrono::minutes(5);
constexpr size_t kMostErrorBytes = 3000;

/// Its last line is "3 of 20 runs are wrong".
std::optional<Rate> rate_printed(std::string_view output) {
  const std::vector<std::string_view> words = split(split(trim(output), '\n').back(), ' ');
  const auto fails = parse_number<int64_t>(words[0]);
  const auto runs =
      words.size() == 6 && words[1] == "of" ? parse_number<int64_t>(words[2]) : std::nullopt;
  return fails && runs ? std::optional(Rate{Kind::Mismatch, *fails, *runs}) : std::nullopt;
}

/// A brief script runs its case once, and ends with an AssertionError that says "y is wrong".
bool asserts_wrong_value(const Captured& seen) {
  const size_t raised = seen.errors.rfind("\nAssertionError");
  return raised != std::string::npos && seen.errors.find(" is wrong", raised) != std::string::npos;
}

/// Python ends with its error's message. Haskell and Julia follow theirs with a call stack.
std::string error_line(std::string_view errors, const Verdict& failure) {
  std::vector<std::string_view> lines = split(trim(errors), '\n');
  std::ranges::reverse(lines);
  const std::string message = symptom_of(failure).message;
  const auto found =
      std::ranges::find_if(lines, [&](std::string_view line) { return mentions(line, message); });
  return one_line(found == lines.end() ? lines.front() : *found);
}

struct RemovedAtExit {
  std::filesystem::path folder;

  ~RemovedAtExit() {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }
};

/// Writes and runs the forms of one finding's script.
class ScriptRunner {
 public:
  ScriptRunner(const Verdict& failure, const Target& target, std::filesystem::path folder,
               Deadline deadline)
      : failure_(failure), target_(target), folder_(std::move(folder)), deadline_(deadline) {}

  /// Nothing if the case is invalid or too large, the backend lacks what it needs, or exporting
  /// fails.
  std::optional<Script> write(Case source, bool full) const {
    try {
      validate(source.program);
      return export_case(
          source, "", {source.header.backend, target_.own_worker(), &target_.capabilities(), full});
    } catch (const std::runtime_error&) {
      return std::nullopt;
    }
  }

  /// Builds and runs the script in a folder of its own. Throws EnvironmentError if it cannot start.
  Captured start(const Script& script, size_t number) const {
    const auto own = std::filesystem::absolute(folder_ / fmt::format("run{}", number));
    std::error_code reported_by_the_write;
    std::filesystem::create_directories(own, reported_by_the_write);
    const RemovedAtExit scratch{own};
    write_file(own / script.file, script.text);
    const std::vector<Launch> commands = script.commands(own / script.file);
    for (size_t i = 0;; ++i) {
      Captured seen =
          run_captured(commands[i], "", kScriptDeadline, [&] { return deadline_.passed(); });
      if (i + 1 == commands.size()) {
        return seen;
      }
      if (seen.ending != Ending{}) {
        throw EnvironmentError(
            commands[i].command[0] +
            (seen.ending ? " failed: " + one_line(trim(seen.errors), 300) : " did not finish"));
      }
    }
  }

  void run(ScriptRun& form, size_t number) const {
    try {
      judge(form, start(form.script, number));
    } catch (const WriteError&) {
      throw;
    } catch (const std::runtime_error& error) {
      form.rate = {};
      form.outcome = std::string("could not be run: ") + error.what();
    }
  }

 private:
  void judge(ScriptRun& form, const Captured& seen) const {
    const Kind kind = *failure_.kind;
    form.printed = seen.output;
    if (!seen.ending) {
      form.rate = kind == Kind::Hang && !deadline_.passed() ? Rate{kind, 1, 1} : Rate{};
      form.outcome = "did not finish";
    } else if (const auto rate = rate_printed(seen.output)) {
      form.rate = *rate;
      form.outcome = fmt::format("fails {} of {} runs", rate->fails, rate->runs);
    } else if (seen.ending == Ending{}) {
      form.rate = {kind, 0, 1};
      form.outcome = "passes";
    } else if (asserts_wrong_value(seen)) {
      form.rate = {Kind::Mismatch, 1, 1};
      form.outcome = "gives the wrong result";
      form.printed += seen.errors.substr(seen.errors.rfind("\nAssertionError") + 1);
    } else {
      const std::string error = error_line(seen.errors, failure_);
      form.rate = {kind, dies_as(seen, failure_) ? 1 : 0, 1};
      form.outcome =
          (form.rate.fails > 0 ? "ends with " : "does not reproduce it, and ends with ") +
          seen.ending->describe() + (error.empty() ? "" : ": " + error);
      form.printed +=
          seen.errors.substr(seen.errors.size() - std::min(seen.errors.size(), kMostErrorBytes));
    }
  }

  const Verdict& failure_;
  const Target& target_;
  std::filesystem::path folder_;
  Deadline deadline_;
};

/// The case with one thing changed at a time, which tells a maintainer where to look.
std::vector<std::pair<std::string, Case>> other_forms(const Case& reduced,
                                                      const std::string& compiler) {
  const std::string& backend = reduced.header.backend;
  Case plain = reduced;
  plain.program = without(reduced.program, Features::all() - kSpellings);
  Case eager = reduced;
  if (!compiler.empty()) {
    eager.program = without(reduced.program, Features{Feature::Fused});
    eager.header.backend = eager_backend(backend);
  }
  Case on_cpu = reduced;
  if (huge_bytes_of(reduced.program.statements) == 0) {
    on_cpu.header.backend = cpu_backend(backend);
  }
  Case wide = reduced;
  for (const DType dtype : {DType::F16, DType::BF16, DType::F32}) {
    change_type(wide.program.statements, dtype, DType::F64, {});
  }
  std::vector<std::pair<std::string, Case>> forms{
      {"On one stream, without delays or early frees", plain},
      {"Without `" + compiler + "`", eager},
      {"On the CPU", on_cpu},
      {"In float64", wide}};
  std::erase_if(forms, [&](const auto& form) { return form.second == reduced; });
  return forms;
}

}  // namespace

bool dies_as(const Captured& script, const Verdict& failure) {
  const std::string said = lower_case(script.errors);
  const Symptom symptom = symptom_of(failure);
  if (script.ending->signalled) {
    return symptom.kind == Kind::Crash &&
           failure.detail.find(script.ending->describe()) != std::string::npos;
  }
  if (symptom.kind == Kind::Oom) {
    return std::ranges::any_of(
        std::array{"out of memory", "out of gpu memory", "memoryerror", "memory exhausted"},
        [&](const char* words) { return said.find(words) != std::string::npos; });
  }
  return script.ending->code != 0 && mentions(script.errors, symptom.message);
}

std::optional<WrittenIssue> write_issue(const Case& reduced, const Verdict& failure,
                                        const Target& target, const std::filesystem::path& folder,
                                        const std::string& name, Deadline deadline) {
  const bool exports = target.own_worker().empty()
                           ? has_exporter(runtime_of(reduced.header.backend))
                           : target.capabilities().exports;
  if (!exports || !reduced.header.rate) {
    return std::nullopt;
  }
  const ScriptRunner runner(failure, target, folder / name, deadline);
  std::optional<Script> written = runner.write(reduced, false);
  if (!written) {
    return std::nullopt;
  }
  std::vector<ScriptRun> runs{{"As it stands", std::move(*written)}};
  runner.run(runs[0], 0);
  // The brief script makes its inputs in another way than the worker did, and runs only once.
  const bool full = runs[0].rate.fails == 0;
  if (auto longer = full ? runner.write(reduced, true) : std::nullopt;
      longer && longer->text != runs[0].script.text) {
    runs[0].script = std::move(*longer);
    runner.run(runs[0], 0);
  }
  const Script script = runs[0].script;
  const std::filesystem::path place = name;
  write_file(folder / place / script.file, script.text);

  const auto with_text = [&](const std::string& text) {
    Script other = script;
    other.text = text;
    return other;
  };
  for (const auto& [label, text] : script.modes) {
    runs.push_back({label, with_text(text)});
  }
  for (const auto& [label, source] : other_forms(reduced, script.compiler)) {
    if (const auto form = runner.write(source, full); form && form->text != script.text) {
      runs.push_back({label, *form});
    }
  }
  std::string environment;
  const auto run_other = [&](size_t i) {
    if (i > 0) {
      runner.run(runs[i], i);
    } else if (!script.environment.empty()) {
      environment = runner.start(with_text(script.environment), 0).output;
    }
  };
  // There is room for only one script with huge arrays at a time.
  const size_t together = huge_bytes_of(reduced.program.statements) > 0 ? 1 : runs.size();
  for (size_t first = 0; first < runs.size(); first += together) {
    in_parallel(together, [&](size_t i) { run_other(first + i); });
  }
  write_file(folder / place / "issue.md",
             issue_text({reduced, failure, target.name(), runs, environment}));
  return WrittenIssue{
      {{std::string(kScriptLabel), place / script.file}, {"issue to file", place / "issue.md"}},
      runs[0].rate,
      runs[0].outcome};
}

}  // namespace gpufuzz
