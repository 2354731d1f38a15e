#pragma once

#include <filesystem>
#include <functional>

#include "harness/reduce/reduction.h"
#include "harness/replay/manifest.h"

namespace gpufuzz {

/// The failure that is being sorted, in the result folder.
constexpr std::string_view kPendingName = "pending.case";

struct TriageOptions {
  std::filesystem::path folder;
  bool reduce = true;
  Duration reduce_time = kUsualReduceTime;
  /// Puts the findings on disk. A new one is announced only after this has returned.
  std::function<void(const std::vector<Finding>&)> save;
};

/// A case that has just failed in a campaign.
struct Failure {
  uint64_t index = 0;
  double seconds = 0;  ///< Into the search.
  Case failing;
  Verdict verdict;
  WorkerRunner& runner;                        ///< The one that saw it.
  std::function<std::vector<Program>()> past;  ///< What its worker ran before it.
  /// Calls its argument while no other worker exists.
  std::function<void(const std::function<void()>&)> alone;
};

/// Turns failures into findings, one for each bug. It takes one failure at a time.
class Triage {
 public:
  Triage(const Target& target, TriageOptions options, Console& console);

  /// Makes a corpus case that is expected to fail a known finding, if it is for this target.
  void add_known(const ManifestRow& row, const Case& known);

  enum class Result : uint8_t {
    Blamed,
    Lost,      ///< It is not the runtime's doing, as when its worker was killed.
    Unsorted,  ///< An interrupt came before that was clear.
  };
  Result consider(const Failure& failure);

  /// Keeps a failure that cannot be sorted any more, and returns its file's name.
  std::filesystem::path set_aside(const Failure& failure) const;

  /// Those that this campaign saw, known ones included.
  const std::vector<Finding>& findings() const { return findings_; }

 private:
  /// A reduced case, and the provisional groups whose failures reduce to it.
  struct Bug {
    std::string id;
    Kind kind;
    Trigger trigger;
    std::vector<Features> groups;
    std::optional<Case> known;  ///< From the corpus.
    ManifestRow row;            ///< The same.
  };

  /// The bug that accounts for the failure, or else what is left of it to reduce.
  std::variant<size_t, Reducer> match(Case failing, const Tester& tester, Tally tally);
  std::optional<Reducer> confirm(const Failure& failure, const Tester& tester, Case candidate);
  bool report_unrepeatable(const Failure& failure, const Tester& tester);
  void reduce_and_report(const Failure& failure, const Tester& tester, Reducer& reducer,
                         Features group);
  Finding save_original(const Failure& failure) const;
  void count_sighting(const Failure& failure, const Tester& tester, const Bug& bug);
  Repro shrink_or_keep(const Failure& failure, const Tester& tester, Reducer& reducer,
                       const std::filesystem::path& file);
  void announce(Finding finding, const Repro& repro, const Failure& failure);

  const Target& target_;
  TriageOptions options_;
  Console& console_;
  std::vector<Bug> bugs_;
  std::vector<Finding> findings_;
};

}  // namespace gpufuzz
