#include "harness/suite/suite_results.h"

#include <fmt/format.h>

#include "harness/races/race_text.h"
#include "program/files.h"

namespace gpufuzz::exec {
namespace {

constexpr auto kTreatments = std::to_array<std::pair<Treatment, std::string_view>>({
    {Treatment::Checked, "checked for races"},
    {Treatment::Stressed, "rerun under stalls and poison"},
    {Treatment::OneStream, "not rerun, for using one stream and no pinned memory"},
    {Treatment::FailedAnyway, "not rerun, for failing without stress"},
    {Treatment::NotRepeatable, "not judged, for failing when merely run again"},
    {Treatment::NoGpuWork, "without work on the GPU"},
    {Treatment::Skipped, "marked gpufuzz_skip"},
});

}  // namespace

SuiteResults::SuiteResults(std::filesystem::path folder)
    : folder_(std::move(folder)),
      summary_{
          .backend = std::string(kExecBackend), .state = RunState::Running, .started = utc_now()} {
  write_summary(summary_, folder_);
}

void SuiteResults::add_test(Treatment treatment, const TestSubject& subject, const Run& first) {
  const std::lock_guard lock(mutex_);
  ++tests_[treatment];
  summary_.executions += subject.executions();
  if (treatment == Treatment::Skipped || treatment == Treatment::NoGpuWork) {
    return;
  }
  ++summary_.families["tests"].cases;
  for (const Stress mode : all_of<Stress>()) {
    summary_.stress[mode] += subject.stress()[mode];
    summary_.stressed_cases[mode] += subject.stress()[mode] > 0 ? 1 : 0;
  }
  checked_.checked_kernels += first.counts.checked_kernels;
  checked_.checked_copies += first.counts.checked_copies;
  for (const auto& [work, launches] : preload::unseen_in(first.trace)) {
    unseen_[work] += launches;
  }
  if (!first.warning.empty()) {
    remarks_.insert(first.warning);
  }
  if (!first.trace.complete) {
    remarks_.insert("the record of some tests is incomplete, so races may be missing");
  }
}

void SuiteResults::add_finding(const std::string& id, bool known,
                               const std::function<Draft(const std::filesystem::path&)>& draft) {
  const std::lock_guard lock(mutex_);
  const auto earlier = std::ranges::find(summary_.findings, id, &Finding::id);
  // A marker accepts a finding for its own test alone, so another test can still make it new.
  if (earlier != summary_.findings.end() && (known || !earlier->known)) {
    ++earlier->sightings;
    return;
  }
  const size_t index = earlier - summary_.findings.begin();
  Finding finding = write_finding(draft(fmt::format("test-{}.schedule", index + 1)), folder_);
  finding.known = known;
  finding.found_after = seconds_in(Clock::now() - start_);
  finding.sightings = earlier != summary_.findings.end() ? earlier->sightings + 1 : 1;
  summary_.findings.resize(std::max(summary_.findings.size(), index + 1));
  summary_.findings[index] = std::move(finding);
  write_summary(summary_, folder_);
}

void SuiteResults::add_remark(const std::string& remark) {
  const std::lock_guard lock(mutex_);
  remarks_.insert(remark);
}

void SuiteResults::add_error(const std::string& error) {
  const std::lock_guard lock(mutex_);
  if (summary_.error.empty()) {
    summary_.error = error;
  }
}

std::string SuiteResults::why_blind() const {
  if (summary_.totals().cases == 0) {
    return std::string("no test") +
           (tests_.contains(Treatment::Skipped) ? " without gpufuzz_skip" : "") +
           " touched CUDA, so nothing was tested";
  }
  if (patched_no_kernel(checked_, unseen_)) {
    return std::string("nothing was checked, since ") + kPatchedNoKernel;
  }
  return "";
}

std::string SuiteResults::describe() const {
  std::string text;
  for (const auto& [treatment, words] : kTreatments) {
    if (const auto count = tests_.find(treatment); count != tests_.end()) {
      text += fmt::format("{} {}\n", counted(count->second, "test"), words);
    }
  }
  if (tests_.contains(Treatment::Checked)) {
    text += describe_coverage(checked_, unseen_);
  }
  if (tests_.contains(Treatment::Stressed)) {
    text += describe_stress(summary_.stress) + "\n";
  }
  for (const std::string& remark : remarks_) {
    text += remark + "\n";
  }
  return text;
}

int SuiteResults::finish(Console& console) {
  const std::lock_guard lock(mutex_);
  if (summary_.error.empty()) {
    summary_.error = why_blind();
  }
  summary_.state = RunState::Finished;
  summary_.seconds = seconds_in(Clock::now() - start_);
  std::string text = describe();
  write_file(folder_ / "run.txt", text);
  write_summary(summary_, folder_);
  for (const Finding& finding : summary_.findings) {
    text += fmt::format("{} {} in {}: {}\n", finding.known ? "known" : "new", finding.id,
                        counted(finding.sightings, "test"), finding.detail);
  }
  text += summary_.error.empty() ? "" : "FAILED: " + summary_.error + "\n";
  console.say(fmt::format("{}{}; the results are in {}", text,
                          counted(summary_.new_findings(), "new finding"), folder_.string()));
  if (summary_.new_findings() > 0) {
    return kNewFinding;
  }
  return summary_.error.empty() ? kNothingNew : kBrokenEnvironment;
}

}  // namespace gpufuzz::exec
