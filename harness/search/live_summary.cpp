#include "harness/search/live_summary.h"

#include <malloc.h>

#include <algorithm>

#include "program/files.h"

namespace gpufuzz {
namespace {

constexpr auto kProgressInterval = std::chrono::seconds(2);

}  // namespace

LiveSummary::LiveSummary(Summary summary, std::filesystem::path folder, Console& console)
    : folder_(std::move(folder)),
      console_(console),
      shards_(summary.plan ? summary.plan->shards : 1),
      summary_(std::move(summary)) {
  write_summary(summary_, folder_);
  writer_ = std::jthread([this](const std::stop_token& closing) { write_until_closed(closing); });
}

void LiveSummary::write_until_closed(const std::stop_token& closing) {
  std::condition_variable_any sleep;
  std::unique_lock writing(writing_);
  try {
    while (!sleep.wait_for(writing, closing, kProgressInterval,
                           [&] { return closing.stop_requested(); })) {
      write_progress(snapshot(), folder_);
      // Otherwise each thread's heap stays as large as the largest case so far made it, and creeps
      // up all night.
      malloc_trim(0);
    }
  } catch (const WriteError&) {
    const std::lock_guard lock(counting_);
    write_error_ = std::current_exception();
  }
}

void LiveSummary::count(const ReadyCase& ready, const Verdict& verdict) {
  // Later rounds are further executions of a case that is counted already.
  const uint64_t cases = ready.round == 0 ? 1 : 0;
  const Job job = ready.trial.job(0, 1, false);
  const CaseTraits traits =
      cases > 0 ? traits_of(ready.trial.program(), ready.index, job.program, job.inputs)
                : CaseTraits();

  const std::lock_guard lock(counting_);
  if (write_error_) {
    std::rethrow_exception(write_error_);
  }
  FamilyTotals& family = summary_.families[std::string(ready.source.family)];
  family.cases += cases;
  family.undetermined += ready.undetermined;
  ++summary_.executions;
  summary_.out_of_memory += verdict.excused ? cases : 0;
  for (const Stress mode : summary_.modes.values()) {
    summary_.stress[mode] += verdict.stress[mode];
    summary_.stressed_cases[mode] += verdict.stress[mode] > 0 ? cases : 0;
  }
  if (cases > 0) {
    summary_.coverage.add_case(traits, ready.index, shards_);
  }
  if (const double now = seconds(); now - summary_.seconds > 0.1) {
    summary_.seconds = now;
    console_.progress(describe_progress(summary_));
  }
}

void LiveSummary::count_lost() {
  const std::lock_guard lock(counting_);
  ++summary_.lost_cases;
}

void LiveSummary::add_unsorted(const std::filesystem::path& file) {
  const std::lock_guard lock(counting_);
  summary_.unsorted.push_back(file);
}

void LiveSummary::set_findings(const std::vector<Finding>& findings) {
  {
    const std::lock_guard lock(counting_);
    const auto same_files = [](const Finding& x, const Finding& y) {
      return x.files.size() == y.files.size();
    };
    if (std::ranges::equal(findings, summary_.findings, same_files)) {
      for (size_t i = 0; i < findings.size(); ++i) {
        summary_.findings[i].sightings = findings[i].sightings;
      }
      return;
    }
    summary_.findings = findings;
  }
  const std::lock_guard writing(writing_);
  write_summary(snapshot(), folder_);
}

Summary LiveSummary::snapshot() {
  const std::lock_guard lock(counting_);
  Summary copy = summary_;
  copy.seconds = seconds();
  return copy;
}

Summary LiveSummary::close() {
  writer_.request_stop();
  writer_.join();
  return snapshot();
}

}  // namespace gpufuzz
