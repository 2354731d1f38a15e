#include "harness/run/trial.h"

#include <atomic>

#include "program/validate.h"

namespace gpufuzz {
namespace {

/// A slow interpreter takes about this long for an element.
constexpr double kMicrosecondsPerElement = 0.2;

double stall_microseconds(const Block& block) {
  double total = 0;
  for (const Statement& statement : block) {
    if (const auto* stall = statement.as<Stall>()) {
      total += static_cast<double>(stall->length.count());
    } else if (const auto* loop = statement.as<Loop>()) {
      total += static_cast<double>(loop->passes) * stall_microseconds(loop->body);
    }
  }
  return total;
}

uint64_t next_trial_id() {
  static std::atomic<uint64_t> last{0};
  return ++last;
}

}  // namespace

Trial::Trial(const Program& given, const Capabilities& backend)
    : id_(next_trial_id()),
      program_(fit_stress(open_missing(given, backend), backend)),
      encoded_(encode_program(program_)) {
  for (size_t data_set = 0; data_set < data_set_count(program_); ++data_set) {
    expected_.push_back(evaluate(program_, backend.accuracy, data_set));
    inputs_.push_back(input_bytes(program_, backend.accuracy, data_set));
  }
  for (const NamedArray& output : expected_.front()) {
    output_bytes_ += output.array->type.bytes();
  }
  allowance_ = Duration(static_cast<int64_t>(stall_microseconds(program_.statements) +
                                             work_of(program_) * kMicrosecondsPerElement));
}

Trial::Trial(const Case& given, const Capabilities& backend) : Trial(given.program, backend) {
  warm_runs_ = given.header.warm_runs;
  for (const Program& warmup : given.warmups) {
    warmups_.push_back(Trial(warmup, backend));
  }
}

Job Trial::job(uint64_t run, double patience, bool scrub) const {
  return {id_,           encoded_,   program_.settings, inputs_[run % inputs_.size()],
          output_bytes_, allowance_, patience,          scrub};
}

Trial trial_of_file(const Case& read, const std::filesystem::path& path,
                    const Capabilities& backend) {
  std::vector<Program> programs = read.warmups;
  programs.push_back(read.program);
  for (const Program& program : programs) {
    if (const auto lacking = first_unsupported(program, backend)) {
      throw OpMissing(path.string() + " needs " + *lacking + ", which " + backend.name + " lacks");
    }
  }
  try {
    return {read, backend};
  } catch (const InvalidProgram& error) {
    throw InputError(path, error.line, error.what());
  }
}

}  // namespace gpufuzz
