#pragma once

// What all processes of one pytest run have found, and its result folder.

#include <mutex>

#include "harness/suite/test_subject.h"
#include "reports/console.h"

namespace gpufuzz::exec {

/// Why a test got no further runs, or what it got.
enum class Treatment : uint8_t {
  Skipped,
  NoGpuWork,
  Checked,
  OneStream,
  Stressed,
  FailedAnyway,
  NotRepeatable
};

/// Any thread may call these.
class SuiteResults {
 public:
  /// Writes a first summary, which says that the run is under way. Throws WriteError.
  explicit SuiteResults(std::filesystem::path folder);

  const std::filesystem::path& folder() const { return folder_; }

  /// `first` is the test's first run.
  void add_test(Treatment treatment, const TestSubject& subject, const Run& first);

  /// Counts an occurrence. `draft` is only called for the first one, with a name for its file.
  void add_finding(const std::string& id, bool known,
                   const std::function<Draft(const std::filesystem::path& file)>& draft);

  void add_remark(const std::string& remark);
  /// Something has gone wrong that makes the absence of findings meaningless.
  void add_error(const std::string& error);

  /// Writes the reports, says what was done, and returns the exit status.
  int finish(Console& console);

 private:
  std::string why_blind() const;
  std::string describe() const;

  std::mutex mutex_;
  std::filesystem::path folder_;
  Clock::time_point start_ = Clock::now();
  Summary summary_;
  std::map<Treatment, uint64_t> tests_;
  preload::RunCounts checked_;
  preload::UnseenWork unseen_;
  std::set<std::string> remarks_;
};

}  // namespace gpufuzz::exec
