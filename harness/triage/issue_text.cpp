#include "harness/triage/issue_text.h"

#include <fmt/format.h>

#include "reports/escape.h"

namespace gpufuzz {
namespace {

constexpr size_t kMostCallsInTitle = 4;

/// A name from a worker's table is the user's text too.
std::string as_code(std::string text) {
  std::erase(text, '`');
  return "`" + printable(one_line(text, 80)) + "`";
}

std::string in_words(std::vector<std::string> items) {
  if (items.size() < 2) {
    return join(items);
  }
  const std::string last = std::move(items.back());
  items.pop_back();
  return join(items) + " and " + last;
}

std::string what_happens(Kind kind) {
  switch (kind) {
    case Kind::Mismatch:
      return "Wrong result from";
    case Kind::Error:
      return "Exception from";
    case Kind::Crash:
      return "Crash in";
    case Kind::Hang:
      return "Hang in";
    case Kind::Oom:
      return "Out of memory, although there is room, in";
    case Kind::Leak:
      return "Memory leak in";
    default:
      return "Unsynchronised access to memory in";
  }
}

std::string title_of(const IssueFacts& facts) {
  std::vector<std::string> calls;
  for (const std::string& call : facts.script().calls) {
    if (calls.size() < kMostCallsInTitle) {
      calls.push_back(as_code(call));
    }
  }
  std::string title = what_happens(*facts.failure.kind) + " " +
                      (calls.empty() ? "a copy between host and device" : in_words(calls));
  if (!facts.script().types.empty()) {
    title += " on " + escape_markdown(in_words(facts.script().types));
  }
  if (!facts.script().compiler.empty()) {
    title += " under " + as_code(facts.script().compiler);
  }
  const size_t colon = facts.backend.find(':');
  const std::string device = colon == std::string::npos ? "" : facts.backend.substr(colon + 1);
  return title + (device.empty() ? "" : " (" + escape_markdown(device) + ")");
}

std::string describe_runs(std::span<const ScriptRun> runs) {
  std::string text = "| The script | What it does |\n|---|---|\n";
  for (const ScriptRun& run : runs) {
    text += "| " + printable(one_line(run.label)) + " | " + escape_markdown(run.outcome) + " |\n";
  }
  return text;
}

}  // namespace

std::string issue_text(const IssueFacts& facts) {
  const ScriptRun& main = facts.runs.front();
  std::string text = fmt::format("# {}\n\n## To reproduce\n\n{}\nIt printed:\n\n{}\n{}\n",
                                 title_of(facts), fenced(main.script.text, facts.script().language),
                                 fenced(main.printed), describe_runs(facts.runs));
  if (facts.failure.kind == Kind::Mismatch) {
    text += fmt::format(
        "The expected values were computed without {}: exactly for integers, and in float64 for "
        "floats. Any tolerance in the script is a bound on what rounding can explain.\n\n",
        escape_markdown(facts.script().product));
  }
  if (has_stall(facts.reduced.program)) {
    text += "The script delays work on one stream, as a busy GPU may do by itself.\n\n";
  }
  text += "## Versions\n\n";
  for (const auto& [what, version] : facts.reduced.header.seen) {
    text += fmt::format("- {} {}\n", escape_markdown(what), escape_markdown(version));
  }
  if (!facts.environment.empty()) {
    text += "\n<details><summary>Environment</summary>\n\n" + fenced(facts.environment) +
            "\n</details>\n";
  }
  return text +
         "\n*This report and its script were written by a tool, the fuzzer gpufuzz " GPUFUZZ_VERSION
         ", which also ran them.*\n";
}

}  // namespace gpufuzz
