#include "reports/digest.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "program/files.h"
#include "program/parse.h"
#include "reports/console.h"

namespace gpufuzz {
namespace {

constexpr size_t kLinesOfCase = 80;
constexpr size_t kMostUnsortedNamed = 10;
constexpr size_t kLinesOfLog = 30;
constexpr size_t kLinesOfRace = 120;
constexpr size_t kLinesOfScript = 120;
constexpr size_t kShownLineBytes = 200;
constexpr std::streamsize kMostBytesRead = 256 << 10;

/// The start of a file. A log may hold any bytes.
std::optional<std::string> read_start(const std::filesystem::path& path) {
  std::error_code ignored;
  std::ifstream file;
  if (std::filesystem::is_regular_file(path, ignored)) {
    file.open(path, std::ios::binary);
  }
  if (!file.is_open()) {
    return std::nullopt;
  }
  std::string text(kMostBytesRead, '\0');
  text.resize(file.read(text.data(), kMostBytesRead).gcount());
  return text;
}

std::string some_lines(std::string_view text, size_t most, bool from_end) {
  const std::vector<std::string_view> lines = split(trim(text), '\n');
  const size_t left_out = lines.size() - std::min(lines.size(), most);
  std::string shown;
  for (const auto line :
       std::span(lines).subspan(from_end ? left_out : 0, lines.size() - left_out)) {
    shown.append(line.substr(0, kShownLineBytes))
        .append(line.size() > kShownLineBytes ? "...\n" : "\n");
  }
  const std::string gap = left_out == 0 ? "" : "[" + counted(left_out, "more line") + "]\n";
  return from_end ? gap + shown : shown + gap;
}

/// A replay command is the program, `replay`, the file, and any flags that the header cannot hold.
std::vector<NamedText> commands_for(const Finding& finding, bool is_case) {
  std::vector<std::string> words = split_command(finding.replay);
  if (words.size() < 3) {
    return {};
  }
  if (words[1] != "replay") {
    return {{"Run it again", finding.replay}};  // That of a test is pytest's own command.
  }
  std::ranges::transform(words, words.begin(), shell_quote);
  const std::string rest = join(std::span(words).subspan(2), " ");
  const auto command = [&](const char* verb) { return words[0] + " " + verb + " " + rest; };
  std::vector<NamedText> commands{{"Run it again", command("replay")}};
  if (is_case) {
    commands.push_back({"Find the commit", "git bisect run " + command("replay --bisect")});
    commands.push_back({"Test a fix around it", command("--from")});
  }
  if (!finding.known) {
    commands.push_back({"Mark it as known", command("corpus add")});
  }
  return commands;
}

ShownFinding show_finding(const Finding& finding, const Summary& summary,
                          const std::filesystem::path& folder) {
  ShownFinding shown{finding, finding.target.empty() ? summary.label() : finding.target,
                     describe_rate(finding.fails, finding.runs)};
  const auto text = read_start(folder / finding.reduced);
  shown.text = text ? some_lines(*text, kLinesOfCase, false) : "[the file cannot be read]\n";
  try {
    if (text && std::ssize(*text) < kMostBytesRead) {
      shown.parsed = parse_case(normalise_text(*text), folder / finding.reduced);
    }
  } catch (const InputError&) {
    shown.parsed.reset();  // A schedule of exec has no statements to draw.
  }
  const auto lines_of = [&](std::string_view label, size_t most, bool from_end) {
    const auto file = std::ranges::find(finding.files, label, &Attachment::label);
    return file == finding.files.end()
               ? ""
               : some_lines(read_start(folder / file->path).value_or(""), most, from_end);
  };
  shown.log = lines_of(kLogLabel, kLinesOfLog, true);
  shown.race = lines_of(kRaceLabel, kLinesOfRace, false);
  shown.script = lines_of(kScriptLabel, kLinesOfScript, false);
  if (!finding.signature.empty()) {
    shown.traits.push_back({"Signature", finding.signature});
  }
  if (finding.avoided > 0) {
    shown.traits.push_back({"Avoided", "in " + counted(finding.avoided, "case")});
  }
  if (finding.baseline) {
    shown.traits.push_back({"Baseline", describe_baseline(*finding.baseline)});
  }
  shown.commands = commands_for(finding, finding.reduced.extension() == ".case");
  return shown;
}

std::string describe_time(double seconds) {
  return seconds < 120    ? fmt::format("{:.1f} s", seconds)
         : seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60)
                          : fmt::format("{:.1f} h", seconds / 3600);
}

bool has_seed(const Summary& run) {
  return run.role == Role::Canary ||
         (run.role == Role::Search && !run.backend.empty() && run.backend != "exec");
}

std::string scope_of(const Summary& summary) {
  std::vector<std::string> labels;
  for (const Summary& part : summary.parts) {
    if (part.role != Role::Canary && !part.backend.empty() && part.backend != "several" &&
        std::ranges::count(labels, part.label()) == 0) {
      labels.push_back(part.label());
    }
  }
  std::string scope = counted(summary.totals().cases, "case");
  if (!summary.backend.empty()) {
    scope += " on " + (labels.empty() ? summary.label() : join(labels));
  }
  scope += " in " + describe_time(summary.seconds);
  scope += has_seed(summary) ? ", seed " + std::to_string(summary.seed) : "";
  scope +=
      summary.role == Role::Merge ? ", merged from " + counted(summary.parts.size(), "run") : "";
  return scope + (summary.started.empty() ? "." : ", started " + summary.started + ".");
}

std::vector<NamedText> facts_of(const Summary& summary) {
  std::vector<NamedText> facts;
  const auto add = [&](const std::string& name, const std::string& text) {
    if (!text.empty()) {
      facts.push_back({name, text});
    }
  };
  for (const auto& [what, version] : summary.versions) {
    add(what, version);
  }
  if (const auto& plan = summary.plan) {
    add("Flags", plan->flags);
    add("Shard", plan->shards > 1 ? fmt::format("{}/{}", plan->shard, plan->shards) : "");
  }
  add("Case numbers", describe_indices(summary.coverage.indices));
  add("GPUs", join(summary.gpus));
  add("Executions", std::to_string(summary.executions));
  add("Not judged",
      fmt::format("{} lost, {} out of memory as the contract allows, {} skipped, {} unsorted",
                  summary.lost_cases, summary.out_of_memory, summary.skipped,
                  summary.unsorted_cases));
  add("Steered around known bugs",
      summary.avoided_cases > 0 ? counted(summary.avoided_cases, "case") : "");
  add("Baseline", join(summary.baseline, " "));
  add("Undetermined elements", fmt::format("{:.3f}%", 100 * summary.totals().undetermined_share()));
  return facts;
}

std::vector<std::string> remarks_on(const Summary& summary) {
  std::vector<std::string> remarks;
  if (summary.lost_cases > 0) {
    remarks.push_back("The run lost " + counted(summary.lost_cases, "case") + ".");
  }
  for (const LostCase& lost : summary.lost) {
    remarks.push_back(lost.path.string() + " is lost: " + lost.detail + ".");
  }
  if (summary.unsorted_cases > 0) {
    remarks.push_back(
        fmt::format("The run has no verdict on {}, and kept {}. Reduce one with --reduce.",
                    counted(summary.unsorted_cases, "failure"), summary.unsorted.size()));
  }
  for (size_t i = 0; i < std::min(summary.unsorted.size(), kMostUnsortedNamed); ++i) {
    remarks.push_back(summary.unsorted[i].string() + " failed, and is not confirmed.");
  }
  for (const Replayed& row : summary.replayed) {
    if (row.outcome == Replayed::Outcome::Failed && row.finding.empty()) {
      remarks.push_back(row.source + " failed on replay.");
    } else if (row.outcome == Replayed::Outcome::UnexpectedPass) {
      remarks.push_back(row.source + " was expected to fail on " + row.target + ", and " +
                        row.detail + ".");
    }
  }
  StressModes idle;
  for (const Stress mode : summary.modes.values()) {
    if (summary.stress[mode] == 0) {
      idle.insert(mode);
    }
  }
  if (!idle.empty() && summary.totals().cases > 0 && summary.role != Role::Canary) {
    remarks.push_back("This stress never took effect: " + join(idle.names()) + ".");
  }
  return remarks;
}

}  // namespace

std::string describe_run(const Summary& run) {
  std::string text = name_of(run.role) + (run.backend.empty() ? "" : " of " + run.label());
  text += has_seed(run) ? ", seed " + std::to_string(run.seed) : "";
  const bool sharded = run.plan && run.plan->shards > 1;
  return text + (sharded ? fmt::format(", shard {}/{}", run.plan->shard, run.plan->shards) : "");
}

std::string problem_of(const Summary& run) {
  if (!run.error.empty() || run.state == RunState::Finished) {
    return run.error;
  }
  return run.state == RunState::Running ? "it is unfinished: it is still running, or was killed"
                                        : "it is unfinished: it was interrupted";
}

Digest::Digest(const Summary& of, const std::filesystem::path& folder)
    : summary(of),
      scope(scope_of(of)),
      problems(of.problems),
      remarks(remarks_on(of)),
      facts(facts_of(of)) {
  if (const std::string problem = problem_of(of); problems.empty() && !problem.empty()) {
    problems.push_back("The " + describe_run(of) + ": " + problem);
  }
  const bool caught = of.role == Role::Canary && of.failures() > 0;
  const bool failing = of.failures() > 0 && !caught;
  const std::string found =
      caught ? "The canary was caught" : counted(of.failures(), "new finding");
  const std::string flaw = of.state == RunState::Running ? "unfinished" : "incomplete";
  tone = failing ? Tone::Failing : problems.empty() ? Tone::Good : Tone::Broken;
  verdict = tone == Tone::Broken ? "No verdict: the run is " + flaw
            : of.failures() == 0 ? "Nothing new"
            : problems.empty()   ? found
                                 : found + ", and the run is " + flaw;
  for (const bool known : {false, true}) {
    for (const Finding& finding : of.findings) {
      if (finding.known == known) {
        findings.push_back(show_finding(finding, of, folder));
      }
    }
  }
  runs.columns = {"Folder", "Run", "Cases", "Time", "Outcome"};
  for (const Summary& part : of.parts) {
    runs.rows.push_back({part.folder.string(), describe_run(part),
                         std::to_string(part.totals().cases), describe_time(part.seconds),
                         part.outcome});
  }
  changes.columns = {"Since then", "Finding", "On", "Detail"};
  if (const auto& since = of.changes) {
    for (const auto& [word, entries] : {std::pair{"new", since->fresh},
                                        {"still there", since->still_there},
                                        {"gone", since->gone}}) {
      for (const auto& [id, target, detail] : entries) {
        changes.rows.push_back({word, id, target, detail});
      }
    }
  }
  time.columns = {"Activity", "Summed over the workers", "Share"};
  for (const Activity activity :
       of.time_spent.total() > 0 ? all_of<Activity>() : std::vector<Activity>()) {
    const double seconds = std::max(of.time_spent[activity], 0.0);
    time.rows.push_back({name_of(activity), describe_time(seconds),
                         fmt::format("{:.0f}%", 100 * seconds / of.time_spent.total())});
  }
  replayed.columns = {"Case", "On", "Outcome", "Detail", "Note"};
  for (const Replayed& row : of.replayed) {
    replayed.rows.push_back({row.source, row.target, name_of(row.outcome), row.detail, row.note});
  }
}

}  // namespace gpufuzz
