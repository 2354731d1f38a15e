#include "backends/preload/races/reporter.h"

#include "backends/preload/library/stack_text.h"
#include "program/random.h"

namespace gpufuzz::races {
namespace {

using preload::RecordKind;

/// With these, the trace of a program that races all day stays far below its capacity.
constexpr size_t kMostPairs = 2000;
constexpr size_t kMostPairsAcrossThreads = 16;
constexpr uint64_t kMostRepeats = 1000;

uint64_t place_key(const Request& request) {
  return mix_seeds(request.site ? request.site->key : 0,
                   std::hash<std::string_view>()(request.name));
}

}  // namespace

std::string Reporter::name_frames(const Site& site) {
  std::string text;
  for (void* const& frame : site.frames) {
    const auto [entry, is_new] = frame_names_.try_emplace(frame);
    if (const preload::TextBuffer line; is_new && line.data != nullptr) {
      preload::print_frames(line.data, &frame, 1);
      entry->second = line.data;
    }
    text += entry->second;
  }
  return text;
}

void Reporter::add_conflict(const Conflict& conflict,
                            const std::function<Race(const NameFrames&)>& describe) {
  if (const uint64_t run = services_.shared->run; std::exchange(run_, run) != run) {
    known_.clear();
    across_threads_ = 0;
  }
  const Request* first = &conflict.earlier->request;
  const Request* second = &conflict.later->request;
  if (first->sequence > second->sequence) {
    std::swap(first, second);
  }
  const uint64_t key =
      mix_seeds(place_key(*first), place_key(*second)) + (conflict.across_threads ? 1 : 0);
  if (const auto found = known_.find(key); found != known_.end()) {
    if (++found->second.repeats <= kMostRepeats) {
      services_.trace({.kind = RecordKind::kRaceAgain,
                       .stream = static_cast<uint64_t>(first->stream),
                       .index = static_cast<uint64_t>(first->launch),
                       .amount = found->second.number});
    }
    return;
  }
  if (known_.size() >= kMostPairs ||
      (conflict.across_threads && ++across_threads_ > kMostPairsAcrossThreads)) {
    return;
  }
  const uint64_t number = known_.size();
  known_[key] = {number};
  // Naming a frame takes the loader's lock, so it is done before `describe` takes the checker's.
  std::map<const Site*, std::string> stacks;
  for (const TaskPointer& task :
       {conflict.earlier, conflict.later, conflict.producer, conflict.allocation}) {
    if (task != nullptr && task->request.site != nullptr) {
      stacks[task->request.site.get()] = name_frames(*task->request.site);
    }
  }
  const Race race = describe([&](const Site& site) { return stacks[&site]; });
  services_.trace_with_name({.kind = RecordKind::kRace, .amount = number},
                            encode_race(race).c_str());
}

void Reporter::add_unseen(std::string_view name, preload::Unseen what) {
  const std::lock_guard lock(unseen_mutex_);
  ++unseen_[{std::string(name), what}];
}

void Reporter::flush_unseen(bool urgent) {
  const std::lock_guard lock(unseen_mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (unseen_.empty() || (!urgent && now < next_flush_)) {
    return;
  }
  next_flush_ = now + std::chrono::seconds(5);
  for (const auto& [work, launches] : std::exchange(unseen_, {})) {
    services_.trace_with_name({.kind = RecordKind::kUnseen,
                               .index = launches,
                               .amount = static_cast<uint64_t>(work.second)},
                              work.first.c_str());
  }
}

}  // namespace gpufuzz::races
