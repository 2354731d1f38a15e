#include "backends/preload/races/judge.h"

#include <unistd.h>

#include <csignal>
#include <thread>

namespace gpufuzz::races {
namespace {

constexpr useconds_t kBusyPollMicroseconds = 100;
constexpr useconds_t kIdlePollMicroseconds = 1000;

}  // namespace

Judge::Judge(const preload::Services& services) : services_(services), reporter_(services) {
  // The program's signals are not for this thread, which inherits the mask.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread([this] { run(); }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

Judge::Access::~Access() {
  const uint64_t count = judge_.checker_.task_count();
  if (const uint64_t before = judge_.admitted_; count != before) {
    judge_.admitted_ = count;
    judge_.services_.shared->unchecked += static_cast<int64_t>(count - before);
  }
}

std::shared_ptr<Recorder> Judge::recorder_of(preload::Context context) {
  const auto known = [&] {
    const std::lock_guard lock(mutex_);
    const auto found = recorders_.find(context);
    return found != recorders_.end() ? std::optional(found->second) : std::nullopt;
  };
  if (const auto recorder = known()) {
    return *recorder;
  }
  const std::lock_guard equipping(equipping_);
  if (const auto recorder = known()) {
    return *recorder;
  }
  std::shared_ptr<Recorder> recorder = Recorder::create(services_, context);
  const std::lock_guard lock(mutex_);
  return recorders_[context] = std::move(recorder);
}

void Judge::forget(preload::Context context) {
  const std::lock_guard lock(mutex_);
  if (auto entry = recorders_.extract(context); entry && entry.mapped()) {
    orphans_.push_back(std::move(entry.mapped()));
  }
}

void Judge::keep_pace() const {
  constexpr uint64_t kLongBacklog = 1024;
  constexpr int kMostPauses = 20;
  // The thread may itself wait for a lock of the loader that the caller holds.
  for (int pause = 0; pause < kMostPauses && backlog_ > kLongBacklog; ++pause) {
    usleep(kBusyPollMicroseconds);
  }
}

std::vector<Recording> Judge::collect() {
  std::vector<std::pair<std::shared_ptr<Recorder>, bool>> sources;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& entry : recorders_) {
      if (entry.second != nullptr) {
        sources.emplace_back(entry.second, giving_up_);
      }
    }
    for (auto& orphan : std::exchange(orphans_, {})) {
      sources.emplace_back(std::move(orphan), true);
    }
  }
  std::vector<Recording> whole;
  for (const auto& [recorder, give_up] : sources) {
    std::ranges::move(recorder->collect(give_up), std::back_inserter(whole));
  }
  return whole;
}

void Judge::count_unseen(const Recording& recording) {
  using preload::Unseen;
  const std::string_view name = recording.task->request.name;
  if ((recording.remarks & device::kLostAccesses) != 0) {
    reporter_.add_unseen(name, Unseen::kOverflow);
  } else if (recording.tensor_copies.loads && (recording.remarks & device::kSawTensorLoad) == 0) {
    reporter_.add_unseen(name, Unseen::kTensorLoads);
  } else if (recording.tensor_copies.stores) {
    reporter_.add_unseen(name, Unseen::kTensorStores);
  } else if (recording.task->footprint.empty()) {
    reporter_.add_unseen(name, Unseen::kNoAccess);
  }
}

bool Judge::judge_what_is_ready() {
  const std::vector<Recording> whole = collect();
  for (const Recording& recording : whole) {
    count_unseen(recording);
  }
  std::vector<TaskPointer> ready;
  {
    const std::lock_guard lock(mutex_);
    for (const Recording& recording : whole) {
      recording.task->is_complete = true;
    }
    ready = checker_.take_ready();
  }
  backlog_ = ready.size();
  for (TaskPointer& task : ready) {
    for (const Conflict& conflict : shadow_.check(task)) {
      reporter_.add_conflict(conflict, [&](const auto& name_frames) {
        return checker()->describe(conflict, name_frames);
      });
    }
    task.reset();
    --backlog_;
    ++judged_;
    --services_.shared->unchecked;
  }
  return !ready.empty();
}

void Judge::run() {
  while (true) {
    if (!judge_what_is_ready()) {
      usleep(judged_ < admitted_ ? kBusyPollMicroseconds : kIdlePollMicroseconds);
    }
    reporter_.flush_unseen(false);
  }
}

bool Judge::wait_until_idle(uint64_t patience_microseconds) const {
  constexpr uint64_t kLongestWait = 120'000'000;
  const uint64_t wanted = admitted_;
  uint64_t idle = 0;
  for (uint64_t waited = 0; idle < patience_microseconds && waited < kLongestWait;
       waited += kIdlePollMicroseconds) {
    const uint64_t before = judged_;
    if (before >= wanted) {
      return true;
    }
    usleep(kIdlePollMicroseconds);
    idle = judged_ != before || backlog_ != 0 ? 0 : idle + kIdlePollMicroseconds;
  }
  return false;
}

void Judge::finish() {
  checker()->open_all_gates();
  if (!wait_until_idle(uint64_t{4} * preload::kLongestStallMicroseconds)) {
    giving_up_ = true;
    wait_until_idle(preload::kLongestStallMicroseconds);
    giving_up_ = false;
  }
  reporter_.flush_unseen(true);
}

}  // namespace gpufuzz::races
