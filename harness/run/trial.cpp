#include "harness/run/trial.h"

#include <atomic>

#include "program/validate.h"
#include "reference/op_by_op.h"

namespace gpufuzz {
namespace {

/// A slow interpreter takes about this long for an element.
constexpr double kMicrosecondsPerElement = 0.2;

/// Further outputs change when arrays die, so a case gets them only if it would be blinder than
/// this.
constexpr double kTolerableShare = 0.005;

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
      accuracy_(backend.accuracy),
      program_(fit_stress(open_missing(given, backend), backend)),
      expected_{evaluate(program_, accuracy_)} {
  if (backend.op_by_op && undetermined_share(expected_.front()) > kTolerableShare) {
    judge_op_by_op();
  }
  encoded_ = encode_program(program_);
  for (size_t data_set = 0; data_set < data_set_count(program_); ++data_set) {
    if (data_set > 0) {
      expected_.push_back(evaluate(program_, accuracy_, data_set));
    }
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

void Trial::judge_op_by_op() {
  auto observed = with_inexact_outputs(program_, accuracy_);
  if (!observed) {
    return;
  }
  Expected own = expect_op_by_op(*observed, accuracy_, 0);
  std::erase_if(own, [&](const NamedArray& output) {
    return std::ranges::count(expected_.front(), output.name, &NamedArray::name) == 0;
  });
  if (undetermined_share(own) < undetermined_share(expected_.front())) {
    op_by_op_ = std::move(own);
    program_ = std::move(*observed);
    expected_ = {evaluate(program_, accuracy_)};
  }
}

std::optional<Mismatch> Trial::compare(uint64_t run, std::span<const uint8_t> outputs) const {
  return op_by_op_ ? compare_op_by_op(program_, accuracy_, run % expected_.size(), outputs)
                   : compare_outputs(expected(run), outputs);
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
  } catch (const std::bad_alloc& error) {
    throw EnvironmentError(path.string() + ": " + error.what());
  }
}

}  // namespace gpufuzz
