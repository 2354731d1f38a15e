#include "harness/runner.h"

namespace gpufuzz {

WorkerRunner::WorkerRunner(WorkerSpec spec, Capabilities backend, std::unique_ptr<Worker> started)
    : spec_(std::move(spec)), backend_(std::move(backend)), worker_(std::move(started)) {}

void WorkerRunner::stop() {
  worker_.reset();
  last_trial_ = 0;
  ++generation_;
}

void WorkerRunner::restart() {
  if (last_trial_ != 0) {
    stop();
  }
}

Verdict WorkerRunner::run_alone(const Trial& trial, uint64_t run, double patience) {
  if (!worker_) {
    worker_ = std::make_unique<Worker>(spec_);
  }
  last_trial_ = trial.id();
  ++executions_;
  const Execution execution = worker_->run(trial.job(run, patience));
  Verdict verdict = judge(trial, run, execution, backend_);
  if (verdict.kind) {
    verdict.log = worker_->log();
  }
  if (execution.fate != Execution::Fate::Answered) {
    restart();
  }
  return verdict;
}

Verdict WorkerRunner::run(const Trial& trial, uint64_t run, double patience) {
  // A case with warm-ups depends on its worker's past, so no other trial may be part of that.
  if (!trial.warmups().empty() && last_trial_ != trial.id()) {
    restart();
  }
  for (const Trial& warmup : trial.warmups()) {
    run_alone(warmup, run, 1);
  }
  return run_alone(trial, run, patience);
}

}  // namespace gpufuzz
