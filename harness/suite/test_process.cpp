#include "harness/suite/test_process.h"

#include <fcntl.h>

#include "backends/protocol/json.h"

namespace gpufuzz::exec {
namespace {

/// Only the part that a run writes takes memory.
constexpr uint64_t kTestTraceBytes = 64 << 20;

Descriptor copy_of(int socket) { return Descriptor(fcntl(socket, F_DUPFD_CLOEXEC, 0)); }

}  // namespace

TestProcess::TestProcess(int socket, const Environment& checker)
    : channel_(copy_of(socket), copy_of(socket)),
      control_(0, kTestTraceBytes),
      is_checked_(!checker.empty()) {
  control_.begin_run({.watch_host = false});
  channel_.send(dump_json({{"type", "hello"}, {"environment", control_.environment(checker)}}));
}

std::optional<Test> TestProcess::next_test() {
  try {
    return decode_message(channel_.receive(0).message, [](const Json& json) {
      return Test{json.at("id"), json.at("skipped"), json.at("known"), json.at("memory")};
    });
  } catch (const ChannelClosed&) {
    return std::nullopt;
  }
}

Run TestProcess::run(const Setup& setup, const Actions& actions) {
  preload::RunPlan plan = plan_for(setup, actions);
  plan.count_pinned_copies = !is_checked_;
  // A runtime's cache would keep fresh blocks from the poison, and would stretch the cap.
  const bool empty_caches = plan.poison || plan.cap != 0;
  channel_.send(dump_json({{"type", "settle"}, {"empty_caches", empty_caches}}));
  channel_.receive(0);
  plan.cap += plan.cap != 0 ? control_.end_run().live_bytes : 0;
  control_.begin_run(plan);

  const Clock::time_point start = Clock::now();
  channel_.send(dump_json({{"type", "run"}}));
  Run run{.err = decode_message(channel_.receive(0).message, [](const Json& json) {
            return json.at("failure").get<std::string>();
          })};
  run.ending = Ending{.code = run.err.empty() ? 0 : 1};
  run.time = std::chrono::duration_cast<Duration>(Clock::now() - start);
  run.counts = control_.end_run();
  run.trace = control_.trace();
  run.warning = control_.warning();
  control_.begin_run({.watch_host = false});

  if (const std::string failure = control_.failure(); !failure.empty()) {
    control_.forget_failure();
    if (!is_checked_ || !control_.checker_is_missing()) {
      throw EnvironmentError(failure);
    }
    is_checked_ = false;
    checker_failure_ = failure;
  }
  return run;
}

void TestProcess::finish_test(const TestVerdict& verdict) {
  channel_.send(
      dump_json({{"type", "verdict"}, {"failure", verdict.failure}, {"remark", verdict.remark}}));
}

}  // namespace gpufuzz::exec
