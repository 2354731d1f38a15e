#include "backends/worker.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "backends/preload/control.h"

namespace gpufuzz {
namespace {

/// The slowest runtimes take 20 s to reach their first kernel, and far more on a cold file system.
constexpr auto kStartDeadline = std::chrono::minutes(5);
constexpr size_t kLogTail = 16 << 10;

std::string last_line(const std::string& log) { return one_line(split(trim(log), '\n').back()); }

preload::RunPlan driver_plan(const Settings& settings, StressModes modes) {
  preload::RunPlan plan;
  plan.poison = modes.has(Stress::Poison) && settings.poison;
  plan.poison_rule.marker =
      settings.poison == Marker::Nan ? preload::kNanMarker : preload::kFiniteMarker;
  plan.cap = modes.has(Stress::Evict) && settings.cap ? std::max<uint64_t>(*settings.cap, 1) : 0;
  return plan;
}

}  // namespace

Worker::Worker(const WorkerSpec& spec)
    : name_(spec.backend == kOwnWorker ? "the worker " + in_quotes(join(spec.command, " "))
                                       : spec.backend),
      log_(make_memory_file()) {
  fcntl(log_.get(), F_SETFL, O_APPEND);
  if (spec.preload) {
    control_ = std::make_unique<preload::Control>();
  }
  {
    Pipe requests = make_pipe();
    Pipe replies = make_pipe();
    const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
    auto environment = control_ ? control_->environment() : std::map<std::string, std::string>();
    if (!spec.gpu.empty()) {
      environment["CUDA_VISIBLE_DEVICES"] = spec.gpu;
    }
    process_.emplace(Launch{spec.command,
                            environment,
                            {{STDIN_FILENO, nothing.get()},
                             {STDOUT_FILENO, log_.get()},
                             {STDERR_FILENO, log_.get()},
                             {kWorkerInput, requests.read_end.get()},
                             {kWorkerOutput, replies.write_end.get()}}});
    channel_.emplace(std::move(replies.read_end), std::move(requests.write_end));
  }
  try {
    greet(spec);
  } catch (const ChannelClosed&) {
    std::optional<Ending> ending;
    throw EnvironmentError(name_ + " died at its start: " + cause_of_death(ending));
  } catch (const ChannelTimeout&) {
    throw EnvironmentError(name_ + " did not say hello on descriptor 4 within 5 minutes");
  } catch (const ProtocolError& error) {
    throw EnvironmentError(name_ + " broke the protocol: " + error.what());
  }
}

Worker::~Worker() = default;

void Worker::greet(const WorkerSpec& spec) {
  const auto deadline = Clock::now() + kStartDeadline;
  channel_->send(encode_start(spec.start), {}, deadline);
  Reply reply = decode_reply(channel_->receive(0, deadline).message);
  if (const auto* missing = std::get_if<Unavailable>(&reply)) {
    throw BackendMissing(name_ + " is unavailable: " + one_line(missing->message));
  }
  if (!std::holds_alternative<Capabilities>(reply)) {
    throw ProtocolError("its first message is not a hello");
  }
  capabilities_ = std::get<Capabilities>(std::move(reply));
  if (capabilities_.footprint > 0) {
    channel_->prefer_spinning();
  }
  for (const std::string& fault : spec.start.faults) {
    if (std::ranges::count(capabilities_.faults, fault) == 0) {
      throw InputError(name_ + " has no fault " + in_quotes(fault) + "; choose from " +
                       (capabilities_.faults.empty() ? "" : join(capabilities_.faults) + ", ") +
                       "none");
    }
  }
  if (spec.start.careless && capabilities_.careless.empty()) {
    throw InputError(name_ + " has no duty that --careless could drop");
  }
}

std::string Worker::log() const { return read_tail(log_, kLogTail); }

std::string Worker::cause_of_death(std::optional<Ending>& ending) const {
  // Its pipes close a moment before it can be waited for, and a GPU process can take seconds.
  ending = process_->wait_until(Clock::now() + std::chrono::seconds(5));
  const std::string said = last_line(log());
  return (ending ? ending->describe() : "it closed its pipe") + (said.empty() ? "" : ": " + said);
}

void Worker::submit(const Job& job) {
  // Keeps the log of a talkative worker from growing all night.
  if (++runs_ % 1024 == 0 && ftruncate(log_.get(), 0) != 0) {
    throw EnvironmentError("cannot empty the log of " + name_);
  }
  if (control_) {
    control_->begin_run(driver_plan(job.settings, capabilities_.driver_stress));
  }
  job_ = job;
  preparing_ = std::exchange(prepared_, job.id) != job.id;
  const auto deadline = Clock::now() + capabilities_.prepare_deadline + job.allowance;
  try {
    if (preparing_) {
      channel_->send(encode_prepare(job.id, job.program), {}, deadline);
    }
    channel_->send(encode_run({job.id, job.scrub}), job.inputs, deadline);
  } catch (const std::runtime_error&) {
    sending_error_ = std::current_exception();
  }
}

Execution Worker::await_answer(Duration limit) {
  Frame frame = channel_->receive(job_.output_bytes, Clock::now() + limit + job_.allowance);
  Reply reply = decode_reply(frame.message);
  auto* report = std::get_if<Report>(&reply);
  if (report == nullptr || report->id != job_.id) {
    throw ProtocolError("it did not answer with the id of the case that it was sent");
  }
  return {Execution::Fate::Answered, std::move(*report), std::move(frame.payload)};
}

Execution Worker::await_answers() {
  using Status = Report::Status;
  if (sending_error_) {
    std::rethrow_exception(sending_error_);
  }
  Execution prepared{.report = {.status = Status::Prepared}};
  if (preparing_) {
    prepared = await_answer(capabilities_.prepare_deadline);
  }
  if (prepared.report.status == Status::Done) {
    throw ProtocolError("it answered a prepare with done");
  }
  Execution ran = await_answer(
      std::chrono::duration_cast<Duration>(capabilities_.run_deadline * job_.patience));
  if (ran.report.status == Status::Prepared) {
    throw ProtocolError("it answered a run with prepared");
  }
  if (prepared.report.status != Status::Prepared) {
    prepared_ = 0;
    return prepared;
  }
  return ran;
}

Execution Worker::collect() {
  Execution execution;
  try {
    execution = await_answers();
  } catch (const ChannelClosed&) {
    execution.fate = Execution::Fate::Died;
    execution.report.message = cause_of_death(execution.ending);
  } catch (const ChannelTimeout&) {
    execution.fate = Execution::Fate::TimedOut;
  } catch (const ProtocolError& error) {
    throw EnvironmentError(name_ + " broke the protocol: " + error.what());
  }
  if (control_) {
    const preload::RunCounts counts = control_->end_run();
    execution.report.stress[Stress::Stall] += counts.stalls;
    execution.report.stress[Stress::Poison] += counts.poisoned;
    execution.report.stress[Stress::Evict] += counts.capped;
    if (const std::string failure = control_->failure(); !failure.empty()) {
      throw EnvironmentError("the preloaded library failed in " + name_ + ": " + failure);
    }
  }
  return execution;
}

}  // namespace gpufuzz
