#include "harness/run/runner.h"

#include "program/edit.h"
#include "program/memory_needs.h"

namespace gpufuzz {

WorkerRunner::WorkerRunner(WorkerSpec spec, Capabilities backend, std::unique_ptr<Worker> started)
    : spec_(std::move(spec)), backend_(std::move(backend)), worker_(std::move(started)) {}

void WorkerRunner::stop() {
  worker_.reset();
  last_trial_ = 0;
  ++generation_;
}

void WorkerRunner::give_up_at(Clock::time_point time) {
  spec_.give_up = time;
  if (worker_) {
    worker_->give_up_at(time);
  }
}

void WorkerRunner::restart() {
  if (last_trial_ != 0) {
    stop();
  }
}

void WorkerRunner::send(const Job& job) {
  if (!worker_) {
    const TimeSheet::Entry booked(time_, Activity::Start);
    worker_ = std::make_unique<Worker>(spec_);
  }
  last_trial_ = job.id;
  worker_->submit(job);
}

Execution WorkerRunner::collect() {
  ++executions_;
  Execution execution;
  try {
    execution = worker_->collect();
  } catch (const Abandoned&) {
    stop();  // It may yet answer, and that answer would be taken for the next one.
    throw;
  }
  if (execution.fate != Execution::Fate::Answered ||
      execution.report.status != Report::Status::Done) {
    execution.log = worker_->log();
  }
  if (execution.fate != Execution::Fate::Answered || execution.report.spent) {
    restart();
  }
  return execution;
}

void WorkerRunner::warm_up(const Trial& trial, uint64_t run) {
  // A case with warm-ups depends on its worker's past, so no other trial may be part of that.
  // Nor may those warm-ups be the past of a trial that is to show whether it needs them.
  const bool crowded = backend_.keeps_memory && huge_bytes_of(trial.program().statements) > 0;
  if ((crowded || warmed_up_ || !trial.warmups().empty()) && last_trial_ != trial.id()) {
    restart();
  }
  warmed_up_ = !trial.warmups().empty();
  for (int64_t left = last_trial_ == trial.id() ? 0 : trial.warm_runs(); left > 0; --left) {
    send(trial.job(run, 1, true));
    collect();
  }
  for (const Trial& warmup : trial.warmups()) {
    send(warmup.job(run, 1, false));
    collect();
  }
}

bool WorkerRunner::has_room_for(const Trial& trial) const {
  const auto stands_alone = [&] {
    return !trial.warmups().empty() || trial.warm_runs() > 0 ||
           huge_bytes_of(trial.program().statements) > 0;
  };
  return !worker_ || !worker_->is_busy() ||
         (worker_->has_room_for(trial.job(0, 1, false)) && !stands_alone());
}

void WorkerRunner::submit(const Trial& trial) {
  warm_up(trial, 0);
  Job job = trial.job(0, 1, false);
  job.searching = true;
  send(job);
}

void WorkerRunner::retry_without_stalls(const Trial& trial, uint64_t run, Execution& execution) {
  const Program& program = trial.program();
  if (execution.report.status != Report::Status::OutOfMemory || !program.settings.cap ||
      program.settings.heap || backend_.memory.lingers || !has_stall(program) ||
      *program.settings.cap >= sufficient_cap(program, backend_.memory)) {
    return;
  }
  Case unstalled{.program = program};
  erase_statements(unstalled.program.statements, &Statement::is<Stall>);
  // Even without stalls a busy device may lag behind, so this run waits for it after each drop.
  // That wait also collects, which would free what a lazy collector is allowed to keep.
  if (!program.settings.lazy_gc && !program.settings.nursery) {
    Block waiting;
    for (Statement& statement : unstalled.program.statements) {
      waiting.push_back(std::move(statement));
      if (waiting.back().is<Drop>()) {
        waiting.push_back({Measure{}});
      }
    }
    unstalled.program.statements = std::move(waiting);
  }
  const Trial retried(unstalled, backend_);
  send(retried.job(run, 1, false));
  const Execution second = collect();
  execution.fits_without_stalls =
      second.fate == Execution::Fate::Answered && second.report.status == Report::Status::Done;
}

Verdict WorkerRunner::run(const Trial& trial, const Attempt& attempt) {
  warm_up(trial, attempt.run);
  // What the warm-ups leave in memory may be the very thing that the case needs.
  send(trial.job(attempt.run, attempt.patience, trial.warmups().empty()));
  Execution execution = collect();
  retry_without_stalls(trial, attempt.run, execution);
  return judge(trial, attempt.run, execution, backend_);
}

}  // namespace gpufuzz
