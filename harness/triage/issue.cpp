#include "harness/triage/issue.h"

#include <fmt/format.h>

#include "backends/export/exporters.h"
#include "harness/run/interrupt.h"
#include "harness/run/parallel.h"
#include "harness/run/target.h"
#include "harness/triage/export.h"
#include "harness/triage/known/signature.h"
#include "program/files.h"
#include "program/print.h"
#include "reports/escape.h"

namespace gpufuzz {
namespace {

/// One form of the script, and what came of running it.
struct ScriptRun {
  std::string label;
  Case source;
  std::string outcome;  ///< Set from the start where there is nothing to run.
  std::string script;
  std::string printed;
  Rate rate;
};

/// Its last line is "3 of 20 runs are wrong".
std::optional<Rate> rate_printed(std::string_view output) {
  const std::vector<std::string_view> words = split(split(trim(output), '\n').back(), ' ');
  const auto fails = parse_number<int64_t>(words[0]);
  const auto runs =
      words.size() == 6 && words[1] == "of" ? parse_number<int64_t>(words[2]) : std::nullopt;
  return fails && runs ? std::optional(Rate{Kind::Mismatch, *fails, *runs}) : std::nullopt;
}

void run_script(ScriptRun& run, const std::filesystem::path& file, const Verdict& failure,
                Deadline deadline) {
  const Kind kind = *failure.kind;
  try {
    run.script = export_case(run.source, file, run.source.header.backend);
  } catch (const std::runtime_error& error) {
    run.outcome = std::string("could not be written: ") + error.what();
    return;
  }
  write_file(file, run.script);
  Launch launch{{python_program(), std::filesystem::absolute(file)}};
  if (run.script.find("\nPRELOAD = ") != std::string::npos) {
    launch.environment["LD_PRELOAD"] = companion_file("libgpufuzz-preload.so");
  }
  const Captured seen =
      run_captured(launch, "", std::chrono::minutes(5), [&] { return deadline.passed(); });
  run.printed = seen.output;
  const std::string error = one_line(split(trim(seen.errors), '\n').back());
  if (const auto rate = rate_printed(seen.output); rate && seen.ending) {
    run.rate = *rate;
    run.outcome = fmt::format("fails {} of {} runs", rate->fails, rate->runs);
  } else if (!seen.ending) {
    run.rate = kind == Kind::Hang && !deadline.passed() ? Rate{kind, 1, 1} : Rate{};
    run.outcome = "did not finish";
  } else {
    run.rate = {kind, dies_as(seen, failure) ? 1 : 0, 1};
    run.outcome = (run.rate.fails > 0 ? "ends with " : "does not reproduce it, and ends with ") +
                  seen.ending->describe() + (error.empty() ? "" : ": " + error);
    run.printed +=
        seen.errors.substr(seen.errors.size() - std::min<size_t>(seen.errors.size(), 3000));
  }
}

std::vector<ScriptRun> forms_of(const Case& reduced) {
  std::vector<ScriptRun> forms{{"As it stands", reduced},
                               {"Calm, without stress", reduced},
                               {"Eager, without the compiler", reduced},
                               {"On the CPU", reduced}};
  const std::string& backend = reduced.header.backend;
  forms[1].source.program = without(reduced.program, Features::all() - kSpellings);
  forms[2].source.program = without(reduced.program, Features{Feature::Fused});
  forms[2].source.header.backend = eager_backend(backend);
  forms[3].source.header.backend = runtime_of(backend) + ":cpu";
  for (size_t i = 1; i < forms.size(); ++i) {
    forms[i].outcome = forms[i].source == reduced ? "is the same script" : "";
  }
  if (std::ranges::count(backend_names(), forms[3].source.header.backend) == 0) {
    forms[3].outcome = "does not apply";
  } else if (forms[3].outcome.empty() && huge_bytes_of(reduced.program.statements) > 0) {
    forms[3].outcome = "was not tried, for its size";
  }
  return forms;
}

std::string issue_text(const Case& reduced, const std::vector<ScriptRun>& forms) {
  const Header& header = reduced.header;
  const Kind kind = header.rate->kind;
  std::set<std::string> parts;
  for (const Pattern& pattern : outline_of(reduced.program, {kind}, false).statements) {
    const Condition* via = pattern.find("via");
    if (const Condition* op = pattern.find("op"); op != nullptr && pattern.is_specific()) {
      parts.insert(join(op->words) + (via != nullptr ? " via=" + join(via->words) : ""));
    }
  }
  std::string text = fmt::format("# {}: {}{}\n\n", header.backend,
                                 kind == Kind::Mismatch ? "wrong result" : name_of(kind),
                                 parts.empty() ? "" : " with " + escape_markdown(join(parts)));
  for (const std::string& note : header.notes) {
    text += is_signature_note(note) ? "" : "- " + escape_markdown(note) + "\n";
  }
  text += "\n## To reproduce\n\n" + fenced(forms[0].script) + "\nIt printed:\n\n" +
          fenced(forms[0].printed) + "\n| The script | |\n|---|---|\n";
  for (const ScriptRun& form : forms) {
    text += "| " + form.label + " | " + escape_markdown(form.outcome) + " |\n";
  }
  text += "\n## Versions\n\n";
  for (const auto& [what, version] : header.seen) {
    text += fmt::format("- {} {}\n", escape_markdown(what), escape_markdown(version));
  }
  return text + "\nThe expected values come from gpufuzz's own interpreter, for this case:\n\n" +
         fenced(print_program(reduced.program));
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
    return said.find("out of memory") != std::string::npos ||
           said.find("memoryerror") != std::string::npos;
  }
  return script.ending->code != 0 && mentions(script.errors, symptom.message);
}

std::optional<WrittenIssue> write_issue(const Case& reduced, const Verdict& failure,
                                        const std::filesystem::path& folder,
                                        const std::string& name, Deadline deadline) {
  const Exporter* exporter = find_exporter(runtime_of(reduced.header.backend));
  if (exporter == nullptr || !exporter->python || !reduced.header.rate) {
    return std::nullopt;
  }
  std::error_code reported_by_the_write;
  std::filesystem::create_directory(folder / name, reported_by_the_write);
  std::vector<ScriptRun> forms = forms_of(reduced);
  const auto run_form = [&](size_t i) {
    const auto file = folder / name / (i == 0 ? "repro.py" : fmt::format("form{}.py", i));
    if (forms[i].outcome.empty()) {
      run_script(forms[i], file, failure, deadline);
    }
    if (i > 0) {
      std::filesystem::remove(file);
    }
  };
  // There is room for only one script with huge arrays at a time.
  const size_t together = huge_bytes_of(reduced.program.statements) > 0 ? 1 : forms.size();
  for (size_t first = 0; first < forms.size(); first += together) {
    in_parallel(together, [&](size_t i) { run_form(first + i); });
  }
  if (forms[0].script.empty()) {
    std::filesystem::remove(folder / name);
    return std::nullopt;
  }
  const std::filesystem::path place = name;
  write_file(folder / place / "issue.md", issue_text(reduced, forms));
  return WrittenIssue{
      {{"standalone script", place / "repro.py"}, {"issue to file", place / "issue.md"}},
      forms[0].rate,
      forms[0].outcome};
}

}  // namespace gpufuzz
