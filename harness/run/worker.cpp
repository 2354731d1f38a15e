#include "harness/run/worker.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "backends/preload/race_checker.h"

namespace gpufuzz {
namespace {

/// The slowest runtimes take 20 s to reach their first kernel, and far more on a cold file system.
constexpr auto kStartDeadline = std::chrono::minutes(5);
constexpr size_t kLogTail = 16 << 10;
constexpr uint64_t kRaceTraceBytes = 64 << 20;
/// Patched kernels run up to this much slower, and a kernel is patched when it is first used.
constexpr int kCheckerSlowdown = 20;

/// The log's last line, or the message of an uncaught C++ exception, which a stack may follow.
std::string last_words(std::string_view log) {
  const size_t thrown = log.rfind("  what():  ");
  return one_line(thrown != std::string_view::npos ? trim(split(log.substr(thrown), '\n').front())
                                                   : split(trim(log), '\n').back());
}

preload::RunPlan driver_plan(const Settings& settings, StressModes modes) {
  preload::RunPlan plan;
  plan.poison = modes.has(Stress::Poison) && settings.poison;
  plan.poison_rule.marker =
      settings.poison == Marker::Nan ? preload::kNanMarker : preload::kFiniteMarker;
  plan.cap = modes.has(Stress::Evict) && settings.cap ? std::max<uint64_t>(*settings.cap, 1) : 0;
  return plan;
}

/// The library is steered only while the worker is idle, so the cases in flight have one plan.
bool can_share_a_plan(const Settings& one, const Settings& other, StressModes modes) {
  return (!modes.has(Stress::Poison) || one.poison == other.poison) &&
         (!modes.has(Stress::Evict) || (!one.cap && !other.cap));
}

}  // namespace

Worker::Worker(const WorkerSpec& spec)
    : name_(spec.backend == kOwnWorker ? "the worker " + in_quotes(join(spec.command, " "))
                                       : spec.backend),
      is_checked_(spec.preload && spec.start.races),
      log_(make_memory_file()) {
  fcntl(log_.get(), F_SETFL, O_APPEND);
  Environment added =
      spec.backend == kOwnWorker ? with_python_kit(spec.environment) : spec.environment;
  std::string lacks_checker;
  if (is_checked_) {
    try {
      added.merge(preload::race_checker_environment(spec.command.front()));
    } catch (const EnvironmentError& error) {
      lacks_checker = name_ + " cannot be checked: " + error.what();
      is_checked_ = false;
    }
  }
  // Only its hello tells whether somebody else's worker runs on a GPU, and so needs the checker.
  if (!lacks_checker.empty() && spec.backend != kOwnWorker) {
    throw BackendMissing(lacks_checker);
  }
  if (spec.preload) {
    control_ = std::make_unique<preload::Control>(0, is_checked_ ? kRaceTraceBytes : 0);
  }
  const Descriptor arrays = make_memory_file();
  {
    Pipe requests = make_pipe();
    Pipe replies = make_pipe();
    const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
    auto environment = control_ ? control_->environment(added) : added;
    if (!spec.gpu.empty()) {
      environment["CUDA_VISIBLE_DEVICES"] = spec.gpu;
    }
    process_.emplace(Launch{spec.command,
                            environment,
                            {{STDIN_FILENO, nothing.get()},
                             {STDOUT_FILENO, log_.get()},
                             {STDERR_FILENO, log_.get()},
                             {kWorkerInput, requests.read_end.get()},
                             {kWorkerOutput, replies.write_end.get()},
                             {kWorkerArrays, arrays.get()}}});
    channel_.emplace(std::move(replies.read_end), std::move(requests.write_end));
    channel_->watch(*process_);
    channel_->give_up_at(spec.give_up);
  }
  try {
    greet(spec);
  } catch (const ChannelClosed&) {
    std::optional<Ending> ending;
    const std::string died = name_ + " died at its start: " + cause_of_death(ending);
    if (!spec.without_driver.empty() && log().find("libcuda.so") != std::string::npos) {
      throw BackendMissing(died + "; " + spec.without_driver);
    }
    throw EnvironmentError(died);
  } catch (const ChannelTimeout&) {
    throw EnvironmentError(name_ + " did not say hello on descriptor 4 within 5 minutes");
  } catch (const ProtocolError& error) {
    throw EnvironmentError(name_ + " broke the protocol: " + error.what());
  }
  if (!lacks_checker.empty() && !capabilities_.checks_races) {
    throw BackendMissing(lacks_checker);
  }
  if (capabilities_.shared_memory) {
    arrays_ = SharedArrays::create(arrays);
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
  if (spec.start.races && !capabilities_.checks_races) {
    if (capabilities_.footprint == 0) {
      throw NoRacesToCheck(name_ + " does not run on a GPU, so --races has nothing to check");
    }
    // The trace does not say which of several cases a race belongs to.
    capabilities_.in_flight = 1;
    capabilities_.run_deadline *= kCheckerSlowdown;
    capabilities_.idle_deadline *= kCheckerSlowdown;
  }
  for (const std::string& fault : spec.start.faults) {
    if (std::ranges::count(capabilities_.faults, fault) == 0) {
      throw InputError(name_ + " has no fault " + in_quotes(fault) + "; choose from " +
                       (capabilities_.faults.empty() ? "" : join(capabilities_.faults) + ", ") +
                       "none");
    }
  }
  if (spec.start.careless && capabilities_.careless.empty()) {
    throw InputError(name_ + " has no synchronisation that --careless could leave out");
  }
}

std::string Worker::log() const { return read_tail(log_, kLogTail); }

std::string Worker::cause_of_death(std::optional<Ending>& ending) const {
  // Its pipes close a moment before it can be waited for, and a GPU process can take seconds.
  ending = process_->wait_until(Clock::now() + std::chrono::seconds(5));
  const std::string said = last_words(log());
  return (ending ? ending->describe() : "it closed its pipe") + (said.empty() ? "" : ": " + said);
}

std::optional<SharedPlace> Worker::place_for(const Job& job) const {
  constexpr uint64_t kAlignment = 64;
  const auto last = flying_.empty() ? SharedPlace() : flying_.back().shared;
  if (!arrays_ || !last) {
    return std::nullopt;
  }
  const SharedPlace place{(last->end() + kAlignment - 1) / kAlignment * kAlignment,
                          job.inputs.size(), job.output_bytes};
  return place.end() < arrays_->bytes().size() ? std::optional(place) : std::nullopt;
}

bool Worker::has_room_for(const Job& job) const {
  // A pipe that filled up would stop this side from reading, and so from seeing a hang.
  size_t sent = job.program.size();
  for (const Flying& flying : flying_) {
    sent += flying.job.program.size();
  }
  return flying_.empty() ||
         (flying_.size() < capabilities_.in_flight && sent < channel_->capacity() / 2 &&
          can_share_a_plan(job.settings, flying_.front().job.settings,
                           capabilities_.driver_stress) &&
          place_for(job));
}

void Worker::submit(const Job& job) {
  // Keeps the log of a talkative worker from growing all night.
  if (++runs_ % 1024 == 0 && ftruncate(log_.get(), 0) != 0) {
    throw EnvironmentError("cannot empty the log of " + name_);
  }
  if (control_ && flying_.empty()) {
    control_->begin_run(driver_plan(job.settings, capabilities_.driver_stress));
  }
  const bool preparing = std::exchange(prepared_, job.id) != job.id;
  Flying& flying = flying_.emplace_back(Flying{job, preparing, place_for(job)});
  const auto deadline = Clock::now() + capabilities_.prepare_deadline + job.allowance;
  try {
    if (preparing) {
      channel_->send(encode_prepare(job.id, job.program), {}, deadline);
    }
    if (flying.shared) {
      std::copy_n(job.inputs.data(), job.inputs.size(), &arrays_->bytes()[flying.shared->offset]);
    }
    channel_->send(encode_run({job.id, job.scrub, flying.shared}),
                   flying.shared ? std::span<const uint8_t>() : job.inputs, deadline);
  } catch (const std::runtime_error&) {
    flying.sending_error = std::current_exception();
  }
}

/// Returns once the worker says something. Throws ChannelTimeout if it only sleeps.
void Worker::watch_for_idleness(Duration longest, Clock::time_point deadline) {
  constexpr int kLooks = 10;
  for (int asleep = 0; !channel_->has_input(std::min(Clock::now() + longest / kLooks, deadline));) {
    asleep = process_->is_asleep() ? asleep + 1 : 0;
    if (asleep == kLooks || Clock::now() >= deadline) {
      throw ChannelTimeout();
    }
  }
}

Execution Worker::await_answer(const Flying& flying, Duration limit) {
  const Job& job = flying.job;
  const auto deadline = Clock::now() + limit + job.allowance;
  if (job.searching) {
    watch_for_idleness(capabilities_.idle_deadline + job.allowance, deadline);
  }
  Frame frame = channel_->receive(job.output_bytes, deadline);
  Reply reply = decode_reply(frame.message);
  if (const auto* broken = std::get_if<Unavailable>(&reply)) {
    throw EnvironmentError(name_ + " has stopped working: " + one_line(broken->message));
  }
  auto* report = std::get_if<Report>(&reply);
  if (report == nullptr || report->id != job.id) {
    throw ProtocolError("it did not answer with the id of the case that it was sent");
  }
  if (report->shared) {
    if (!flying.shared || *report->shared > flying.shared->room) {
      throw ProtocolError("its outputs do not fit the shared memory that it was given");
    }
    const auto outputs =
        arrays_->bytes().subspan(flying.shared->offset + flying.shared->bytes, *report->shared);
    frame.payload.assign(outputs.begin(), outputs.end());
  }
  return {Execution::Fate::Answered, std::move(*report), std::move(frame.payload)};
}

Execution Worker::await_answers(const Flying& flying) {
  using Status = Report::Status;
  if (flying.sending_error) {
    std::rethrow_exception(flying.sending_error);
  }
  Execution prepared{.report = {.status = Status::Prepared}};
  const auto begun = Clock::now();
  if (flying.preparing) {
    prepared = await_answer(flying, capabilities_.prepare_deadline);
  }
  const auto preparing = Clock::now() - begun;
  if (prepared.report.status == Status::Done) {
    throw ProtocolError("it answered a prepare with done");
  }
  Execution ran = await_answer(flying, std::chrono::duration_cast<Duration>(
                                           capabilities_.run_deadline * flying.job.patience));
  ran.preparing = preparing;
  if (ran.report.status == Status::Prepared) {
    throw ProtocolError("it answered a run with prepared");
  }
  if (prepared.report.status != Status::Prepared) {
    prepared_ = 0;
    return prepared;
  }
  return ran;
}

void Worker::add_races(Execution& execution) {
  // After a kernel has failed, the work behind it never ends.
  const bool is_sound = execution.report.status == Report::Status::Done && !execution.report.spent;
  if (!control_->await_checker(Clock::now() +
                               (is_sound ? capabilities_.run_deadline : std::chrono::seconds(1)))) {
    execution.report.spent = true;
  }
  for (preload::TracedRace& traced : preload::races_in(control_->trace())) {
    if (!traced.race.across_threads) {
      execution.report.races.push_back(std::move(traced.race));
    }
  }
}

Execution Worker::collect() {
  const Flying flying = std::move(flying_.front());
  flying_.pop_front();
  Execution execution;
  try {
    execution = await_answers(flying);
  } catch (const ChannelClosed&) {
    execution.fate = Execution::Fate::Died;
    execution.report.message = cause_of_death(execution.ending);
  } catch (const ChannelTimeout&) {
    execution.fate = Execution::Fate::TimedOut;
  } catch (const ProtocolError& error) {
    throw EnvironmentError(name_ + " broke the protocol: " + error.what());
  }
  if (is_checked_ && execution.fate == Execution::Fate::Answered) {
    add_races(execution);
  }
  if (control_ && flying_.empty()) {
    const preload::RunCounts counts = control_->end_run();
    execution.report.stress[Stress::Stall] += counts.stalls;
    execution.report.stress[Stress::Poison] += counts.poisoned;
    execution.report.stress[Stress::Evict] += counts.capped;
    if (const std::string failure = control_->failure(); !failure.empty()) {
      if (failure.starts_with(preload::kCannotAttach)) {
        throw BackendMissing(name_ + " cannot be checked: " + failure);
      }
      throw EnvironmentError("the preloaded library failed in " + name_ + ": " + failure);
    }
  }
  return execution;
}

}  // namespace gpufuzz
