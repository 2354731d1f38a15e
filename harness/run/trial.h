#pragma once

#include <string>
#include <vector>

#include "harness/run/worker.h"
#include "reference/interpreter.h"

namespace gpufuzz {

/// A program made ready for one backend: what to send it, and what to expect back.
class Trial {
 public:
  /// `given` is validated. Stress that the backend lacks is left out, and composites that it lacks
  /// are opened. Throws InvalidProgram.
  Trial(const Case& given, const Capabilities& backend);

  uint64_t id() const { return id_; }
  const Program& program() const { return program_; }
  const std::vector<Trial>& warmups() const { return warmups_; }

  int64_t warm_runs() const { return warm_runs_; }

  /// Repeated runs alternate the data sets.
  const Expected& expected(uint64_t run) const { return expected_[run % expected_.size()]; }
  Job job(uint64_t run, double patience, bool scrub) const;
  uint64_t output_bytes() const { return output_bytes_; }

 private:
  Trial(const Program& given, const Capabilities& backend);

  uint64_t id_;
  Program program_;
  std::vector<Trial> warmups_;
  int64_t warm_runs_ = 0;
  std::string encoded_;
  std::vector<Bytes> inputs_;
  std::vector<Expected> expected_;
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
