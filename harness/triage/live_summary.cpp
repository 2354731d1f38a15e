#include "harness/triage/live_summary.h"

#include <malloc.h>

#include <condition_variable>

#include "program/files.h"

namespace gpufuzz {
namespace {

constexpr auto kProgressInterval = std::chrono::seconds(2);

}  // namespace

LiveSummary::LiveSummary(Summary summary, std::filesystem::path folder, Change refresh,
                         Console& console)
    : folder_(std::move(folder)),
      refresh_(std::move(refresh)),
      console_(console),
      summary_(std::move(summary)) {
  write_summary(summary_, folder_);
  writer_ = std::jthread([this](const std::stop_token& closing) { write_until_closed(closing); });
}

void LiveSummary::write_until_closed(const std::stop_token& closing) {
  std::condition_variable_any sleep;
  std::unique_lock writing(writing_);
  try {
    while (!sleep.wait_for(writing, closing, kProgressInterval,
                           [&] { return closing.stop_requested(); })) {
      const Summary now = snapshot();
      write_progress(now, folder_);
      console_.progress(describe_progress(now));
      // Otherwise each thread's heap stays as large as the largest case so far made it, and creeps
      // up all night.
      malloc_trim(0);
    }
  } catch (const WriteError&) {
    const std::lock_guard lock(counting_);
    write_error_ = std::current_exception();
  }
}

void LiveSummary::update(const Change& change) {
  const std::lock_guard lock(counting_);
  change(summary_);
  if (const double now = seconds(); now - summary_.seconds > 0.1) {
    summary_.seconds = now;
    console_.progress(describe_progress(summary_));
  }
  if (write_error_) {
    std::rethrow_exception(std::exchange(write_error_, nullptr));
  }
}

void LiveSummary::publish(const Change& change) {
  update(change);
  const std::lock_guard writing(writing_);
  write_summary(snapshot(), folder_);
}

Summary LiveSummary::snapshot() {
  std::unique_lock lock(counting_);
  Summary copy = summary_;
  lock.unlock();
  copy.seconds = seconds();
  refresh_(copy);
  return copy;
}

Summary LiveSummary::close() {
  writer_.request_stop();
  writer_.join();
  return snapshot();
}

}  // namespace gpufuzz
