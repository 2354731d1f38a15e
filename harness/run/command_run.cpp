#include "harness/run/command_run.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstdlib>

#include "backends/preload/race_checker.h"
#include "harness/run/interrupt.h"

namespace gpufuzz::exec {
namespace {

constexpr off_t kKeptOutputBytes = 8 << 20;
/// Room for four million records. Only the part that is written takes memory.
constexpr uint64_t kTraceBytes = 256 << 20;

/// A stream of output of which only the end is kept, however much the command prints.
class Capture {
 public:
  Capture() { fcntl(file_.get(), F_SETFL, O_APPEND); }

  int descriptor() const { return file_.get(); }

  void drop_old_part() const {
    struct stat status {};
    if (fstat(file_.get(), &status) == 0 && status.st_size > kKeptOutputBytes) {
      fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                status.st_size - kKeptOutputBytes);
    }
  }

  std::string text() const { return read_tail(file_, kKeptOutputBytes); }

 private:
  Descriptor file_ = make_memory_file();
};

struct Steering {
  preload::RunPlan plan;
  uint64_t device_heap = 0;
};

Steering steering_for(const Setup& setup, const Actions& actions) {
  Steering steering{{.cap = setup.memory, .watch_host = setup.races == RaceScope::All}};
  preload::RunPlan& plan = steering.plan;
  plan.describe_actions = !actions.empty() && actions.size() <= kMostDescribedActions;
  for (const Action& action : actions) {
    if (const auto* stall = std::get_if<StallRule>(&action)) {
      plan.stall_rules.push_back(*stall);
      plan.describe_actions &= stall->launch != preload::kAny;
    } else if (const auto* poison = std::get_if<PoisonRule>(&action)) {
      plan.poison = true;
      plan.poison_rule = *poison;
    } else if (const auto [mode, amount] = std::get<Shortage>(action); mode == Stress::Evict) {
      plan.cap = plan.cap != 0 ? std::min(plan.cap, amount) : amount;
    } else if (mode == Stress::FailAlloc) {
      plan.fail_allocation = amount;
    } else {
      steering.device_heap = amount;
    }
  }
  return steering;
}

std::string last_line(std::string_view text) {
  text = trim(text);
  return one_line(text.substr(text.rfind('\n') + 1), 200);
}

}  // namespace

std::string Run::describe_end() const {
  if (!ending) {
    return fmt::format("still running after {:.1f} s", std::chrono::duration<double>(time).count());
  }
  const std::string said = last_line(trim(err).empty() ? out : err);
  return ending->describe() + (said.empty() ? "" : ": " + said);
}

preload::RunPlan plan_for(const Setup& setup, const Actions& actions) {
  return steering_for(setup, actions).plan;
}

Run run_once(const Setup& setup, const Actions& actions, const RunOptions& options) {
  Steering steering = steering_for(setup, actions);
  steering.plan.trace_memory = options.trace_memory;
  preload::Control control(steering.device_heap, kTraceBytes);
  control.begin_run(steering.plan);

  // Every run must get the same input, so none gets any.
  const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const Capture out;
  const Capture err;
  Launch launch{
      setup.command,
      control.environment(setup.races ? preload::race_checker_environment(setup.command.front())
                                      : Environment()),
      {{0, nothing.get()}, {1, out.descriptor()}, {2, err.descriptor()}},
      setup.directory};
  if (std::string& program = launch.command.front(); program.find('/') != std::string::npos) {
    program = setup.directory / program;
  }
  if (options.many_streams && std::getenv(preload::kMoreQueues.first) == nullptr) {
    launch.environment.insert(preload::kMoreQueues);
  }
  Run run;
  {
    const Clock::time_point start = Clock::now();
    const Process process(launch);
    while (!run.ending && run.time < options.timeout) {
      if (interrupted() && setup.races) {
        break;
      }
      if (interrupted()) {
        throw Interrupted{};
      }
      run.ending = process.wait_until(Clock::now() + std::chrono::milliseconds(20));
      run.time = std::chrono::duration_cast<Duration>(Clock::now() - start);
      out.drop_old_part();
      err.drop_old_part();
    }
  }
  if (const std::string failure = control.failure(); !failure.empty()) {
    throw EnvironmentError(failure);
  }
  run.out = out.text();
  run.err = err.text();
  run.counts = control.end_run();
  run.trace = control.trace();
  run.warning = control.warning();
  return run;
}

void require_cuda_use(const Setup& setup, const Run& run) {
  if (run.counts.launches == 0 && run.counts.allocations == 0) {
    throw EnvironmentError(in_quotes(setup.command.front()) + " never touched CUDA" +
                           (run.counts.processes > 0 ? " beyond loading the driver" : "") +
                           ", so nothing was tested" +
                           (run.succeeded() ? "" : " (" + run.describe_end() + ")"));
  }
}

StressCounts stress_in(const Run& run) {
  StressCounts counts;
  counts[Stress::Stall] = run.counts.stalls;
  counts[Stress::Poison] = run.counts.poisoned;
  counts[Stress::Evict] = run.counts.capped;
  counts[Stress::FailAlloc] = run.counts.failed_allocations;
  counts[Stress::SmallHeap] = run.counts.heaps_shrunk;
  return counts;
}

}  // namespace gpufuzz::exec
