#include "reports/console.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <condition_variable>
#include <cstdlib>
#include <iostream>

#include "program/files.h"
#include "reports/escape.h"

namespace gpufuzz {
namespace {

double cases_a_second(const Summary& summary) {
  return summary.seconds > 0 ? static_cast<double>(summary.totals().cases) / summary.seconds : 0;
}

std::string describe_findings(const Summary& summary) {
  if (summary.role == Role::Canary) {
    return counted(summary.findings.size(), "planted bug") + " caught";
  }
  const size_t known = summary.findings.size() - summary.new_findings();
  return counted(summary.new_findings(), "new finding") +
         (known > 0 ? fmt::format(", {} known", known) : "");
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_able_terminal(int descriptor) {
  return isatty(descriptor) != 0 && variable("TERM") != "dumb";
}

/// Colours the word at the start that says how something went.
std::string coloured(const std::string& text) {
  constexpr int kRed = 31;
  constexpr int kGreen = 32;
  constexpr int kYellow = 33;
  constexpr auto kColours =
      std::to_array<std::pair<std::string_view, int>>({{"FOUND", kRed},
                                                       {"FAILED", kRed},
                                                       {"WRONG", kRed},
                                                       {"ok", kGreen},
                                                       {"passed", kGreen},
                                                       {"CAUGHT", kGreen},
                                                       {"UNEXPECTED PASS", kYellow},
                                                       {"known", kYellow},
                                                       {"missing", kYellow},
                                                       {"skipped", kYellow}});
  for (const auto& [word, colour] : kColours) {
    if (text.starts_with(std::string(word) + " ")) {
      return fmt::format("\033[1;{}m{}\033[0m{}", colour, word, text.substr(word.size()));
    }
  }
  return text;
}

}  // namespace

Console::Console()
    : out_(std::cout),
      log_(&std::cerr),
      interval_(std::chrono::seconds(30)),
      on_terminal_(is_able_terminal(STDERR_FILENO)),
      in_colour_(is_able_terminal(STDOUT_FILENO) && variable("NO_COLOR").empty()) {}

Console::~Console() { erase_progress(); }

void Console::erase_progress() {
  if (showing_) {
    std::cerr << "\r\033[K" << std::flush;
    showing_ = false;
  }
}

void Console::say(const std::string& text) {
  const std::lock_guard lock(mutex_);
  erase_progress();
  out_ << (in_colour_ ? coloured(printable(text)) : printable(text)) << "\n" << std::flush;
}

void Console::log_progress(const std::stop_token& closing) {
  std::condition_variable_any sleep;
  std::unique_lock lock(mutex_);
  while (!sleep.wait_for(lock, closing, interval_, [&] { return closing.stop_requested(); })) {
    *log_ << printable(latest_) << "\n" << std::flush;
  }
}

void Console::keep_alive(const std::string& text) {
  const std::lock_guard lock(mutex_);
  latest_ = text;
  if (!on_terminal_ && log_ != nullptr && !logger_.joinable()) {
    logger_ = std::jthread([this](const std::stop_token& closing) { log_progress(closing); });
  }
}

void Console::progress(const std::string& text) {
  keep_alive(text);
  const std::lock_guard lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (!on_terminal_ || now - shown_ < std::chrono::milliseconds(100)) {
    return;
  }
  // A line that wraps could not be erased.
  winsize window{};
  const bool measured = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
  std::cerr << "\r\033[K" + text.substr(0, (measured ? window.ws_col : 80) - 1) << std::flush;
  shown_ = now;
  showing_ = true;
}

std::filesystem::path create_result_folder(const std::filesystem::path& wanted, Console& console) {
  std::filesystem::path folder = create_output_folder(wanted);
  if (folder / "" != wanted / "") {
    console.say(wanted.string() + " is not empty, so the results go to " + folder.string());
  }
  return folder;
}

std::string counted(uint64_t count, const std::string& noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string describe_rate(int64_t fails, int64_t runs) {
  if (runs == 0) {
    return "its rate is not measured";
  }
  if (fails > 0) {
    return fmt::format("fails {}/{}", fails, runs);
  }
  const double percent = 100 * (1 - std::pow(0.05, 1 / static_cast<double>(runs)));
  const double step = std::min(1.0, std::pow(10, std::floor(std::log10(percent))));
  return fmt::format("fails 0 of {} runs, so its rate is below {:g}% with 95% confidence", runs,
                     std::ceil(percent / step) * step);
}

std::string describe_length(const Finding& finding) {
  return finding.statements == 0 ? "" : counted(finding.statements, "statement") + ", ";
}

std::string describe_finding(const Finding& finding, const std::string& repro) {
  constexpr size_t kLongestShown = 20;
  std::string text = fmt::format("{} {}: {}\n  {}{}\n", finding.known ? "known" : "FOUND",
                                 finding.id, finding.detail, describe_length(finding),
                                 describe_rate(finding.fails, finding.runs));
  if (finding.statements <= kLongestShown && !repro.empty()) {
    for (const std::string_view line : split(trim(repro), '\n')) {
      text += fmt::format("    {:.120}\n", line);
    }
  }
  text += finding.signature.empty() ? "" : "  signature: " + finding.signature + "\n";
  text += finding.baseline ? "  baseline: " + describe_baseline(*finding.baseline) + "\n" : "";
  return text + "  replay: " + finding.replay;
}

std::string describe_baseline(const BaselineRate& rate) {
  if (rate.runs == 0) {
    return "the case cannot run there";
  }
  return (rate.fails > 0 ? "no regression: there it " : "a regression: there it ") +
         describe_rate(rate.fails, rate.runs);
}

std::string describe_changes(const Changes& changes) {
  std::string text;
  for (const auto& [word, entries] : {std::pair{"new", changes.fresh},
                                      {"still there", changes.still_there},
                                      {"gone", changes.gone}}) {
    for (const Changes::Entry& entry : entries) {
      text += fmt::format("{}: {} on {}\n", word, entry.id, entry.target);
    }
  }
  return text + fmt::format("since the previous run: {} new, {} still there, {} gone",
                            changes.fresh.size(), changes.still_there.size(), changes.gone.size());
}

std::string describe_progress(const Summary& summary) {
  return fmt::format("{:.0f}s  {}  {:.0f}/s  {}  {}", summary.seconds,
                     counted(summary.totals().cases, "case"), cases_a_second(summary),
                     counted(summary.stress[Stress::Stall], "stall"), describe_findings(summary));
}

std::string describe_summary(const Summary& summary) {
  std::vector<std::string> stress;
  for (const Stress mode : summary.modes.values()) {
    stress.push_back(fmt::format("{} {}", name_of(mode), summary.stressed_cases[mode]));
  }
  std::vector<std::string> shares;
  for (const auto& [name, family] : summary.families) {
    if (const double percent = 100 * family.undetermined_share(); percent >= 0.0005) {
      shares.push_back(fmt::format("{} {:.3f}%", name, percent));
    }
  }
  std::string text;
  text += stress.empty() ? "" : "cases in which stress took effect: " + join(stress) + "\n";
  text += shares.empty() ? ""
                         : "elements too imprecise to check (undetermined): " + join(shares) + "\n";
  if (summary.lost_cases + summary.out_of_memory > 0) {
    text += fmt::format("not judged: {} lost, {} out of memory as the contract allows\n",
                        summary.lost_cases, summary.out_of_memory);
  }
  if (summary.avoided_cases > 0) {
    text += "steered around known bugs: " + counted(summary.avoided_cases, "case") + "\n";
  }
  if (summary.unsorted_cases > 0) {
    text +=
        fmt::format("not examined (unsorted): {}, with {} saved in the result folder\n",
                    counted(summary.unsorted_cases, "further failure"), summary.unsorted.size());
  }
  if (const double total = summary.time_spent.total(); total > 0) {
    std::vector<std::string> parts;
    for (const Activity activity : all_of<Activity>()) {
      parts.push_back(fmt::format("{} {:.0f}%", name_of(activity),
                                  100 * std::max(summary.time_spent[activity], 0.0) / total));
    }
    text += "the workers' time: " + join(parts) + "\n";
  }
  return text + fmt::format("{} in {:.1f} s ({:.0f}/s): {}",
                            counted(summary.totals().cases, "case"), summary.seconds,
                            cases_a_second(summary), describe_findings(summary));
}

}  // namespace gpufuzz
