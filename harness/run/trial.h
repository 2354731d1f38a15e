#pragma once

#include <string>
#include <vector>

#include "harness/run/worker.h"
#include "reference/compare.h"

namespace gpufuzz {

/// A program made ready for one backend: what to send it, and what to expect back.
class Trial {
 public:
  /// `given` is validated. Stress that the backend lacks is left out, and composites that it lacks
  /// are opened. Where only judging op by op determines it, it gets more outputs. Throws
  /// InvalidProgram.
  Trial(const Case& given, const Capabilities& backend);

  uint64_t id() const { return id_; }
  const Program& program() const { return program_; }
  const std::vector<Trial>& warmups() const { return warmups_; }

  int64_t warm_runs() const { return warm_runs_; }

  /// Repeated runs alternate the data sets.
  const Expected& expected(uint64_t run) const { return expected_[run % expected_.size()]; }
  /// The outputs of the case itself, as sharply as they are judged.
  const Expected& sharpest() const { return op_by_op_ ? *op_by_op_ : expected_.front(); }
  bool is_judged_op_by_op() const { return op_by_op_.has_value(); }
  /// The first wrong one among a run's outputs.
  std::optional<Mismatch> compare(uint64_t run, std::span<const uint8_t> outputs) const;

  Job job(uint64_t run, double patience, bool scrub) const;
  uint64_t output_bytes() const { return output_bytes_; }

 private:
  Trial(const Program& given, const Capabilities& backend);

  void judge_op_by_op();

  uint64_t id_;
  Accuracy accuracy_;
  Program program_;
  std::vector<Trial> warmups_;
  int64_t warm_runs_ = 0;
  std::string encoded_;
  std::vector<Bytes> inputs_;
  std::vector<Expected> expected_;
  std::optional<Expected> op_by_op_;  ///< See sharpest().
  uint64_t output_bytes_ = 0;
  Duration allowance_{};
};

/// The backend is there, but lacks an op or a type that a case needs.
struct OpMissing : BackendMissing {
  using BackendMissing::BackendMissing;
};

/// The trial of a case that was read from `path`. Throws OpMissing, or InputError if its behaviour
/// is undefined.
Trial trial_of_file(const Case& read, const std::filesystem::path& path,
                    const Capabilities& backend);

}  // namespace gpufuzz
