#include "backends/races/shadow.h"

namespace gpufuzz::races {
namespace {

/// The host's accesses can be checked after work that they precede: work that is queued later, and
/// work behind the callback that makes them.
bool is_host_first(const Task& host, const Task& work) {
  const Stamp callback = host.moment.stamp;
  return host.request.act == Act::HostAccess &&
         (host.request.sequence < work.request.sequence ||
          (callback.time != 0 && work.moment.after.covers(callback)));
}

bool has_all_bytes(const Mask& mask, const Mask& of, Range within) {
  if (mask == nullptr || (of != nullptr && *mask == *of)) {
    return true;
  }
  while (const auto run = first_run(of, within)) {
    if (first_run(mask, *run) != run) {
      return false;
    }
    within.begin = run->end;
  }
  return true;
}

}  // namespace

Shadow::Segments::iterator Shadow::split_at(uint64_t address) {
  const auto next = segments_.lower_bound(address);
  if (next == segments_.begin() || std::prev(next)->second.end <= address) {
    return next;
  }
  Segment& lower = std::prev(next)->second;
  const auto upper = segments_.emplace_hint(next, address, lower);
  lower.end = address;
  return upper;
}

void Shadow::allocate(const TaskPointer& task) {
  const Range fresh = task->fresh;
  const auto first = split_at(fresh.begin);
  segments_.erase(first, split_at(fresh.end));
  auto stale = allocations_.lower_bound(fresh.begin);
  if (stale != allocations_.begin() && std::prev(stale)->second->fresh.end > fresh.begin) {
    --stale;
  }
  allocations_.erase(stale, allocations_.lower_bound(fresh.end));
  allocations_[fresh.begin] = task;
}

void Shadow::compare(const Entry& access, Range range, const Segment& segment,
                     std::vector<Conflict>& found) const {
  const Moment& now = access.task->moment;
  TaskPointer producer;
  for (const Entry& old : segment.entries) {
    const Moment& then = old.task->moment;
    const bool ordered = now.after.covers(then.stamp) || is_host_first(*access.task, *old.task);
    const Overlap common = !ordered && conflicts(old.use, access.use)
                               ? overlap(old.mask, access.mask, range)
                               : Overlap();
    if (common.bytes != 0) {
      auto conflict = std::ranges::find(found, old.task, &Conflict::earlier);
      if (conflict == found.end()) {
        found.push_back({old.task, old.use, access.task, access.use, common,
                         now.seen_by_host->covers(then.stamp), producer});
      } else if (conflict->earlier_use == old.use && conflict->later_use == access.use) {
        conflict->overlap.bytes += common.bytes;
      }
    }
    if (old.use == Use::Write) {
      producer = old.task;
    }
  }
}

void Shadow::remember(const Entry& access, Range range, Segment& segment) {
  const Moment& now = access.task->moment;
  std::erase_if(segment.entries, [&](const Entry& old) {
    const Stamp then = old.task->moment.stamp;
    // Scattered accesses rarely replace each other, and would pile up.
    if (old.mask != nullptr && now.seen_by_host->covers(then)) {
      return true;
    }
    // Whatever races with the old access later also races with this one, unless this one already
    // did so itself.
    const bool stands_in =
        access.use == Use::Write || (access.use == old.use && now.after.covers(then));
    return stands_in && has_all_bytes(access.mask, old.mask, range);
  });
  const bool is_written_too = std::ranges::any_of(segment.entries, [&](const Entry& old) {
    return old.task == access.task && old.use == Use::Write && old.mask == nullptr;
  });
  if (!is_written_too) {
    segment.entries.push_back(access);
  }
}

void Shadow::touch(const Entry& access, Range range, std::vector<Conflict>& found) {
  auto segment = split_at(range.begin);
  split_at(range.end);
  for (uint64_t at = range.begin; at < range.end; at = segment++->second.end) {
    if (segment == segments_.end() || segment->first > at) {
      const uint64_t next = segment == segments_.end() ? range.end : segment->first;
      segment = segments_.emplace_hint(segment, at, Segment{std::min(next, range.end)});
    }
    const Range part{at, segment->second.end};
    compare(access, part, segment->second, found);
    // What the host does is over before anything later is queued.
    if (access.task->request.act != Act::HostAccess) {
      remember(access, part, segment->second);
    }
    if (at != range.begin && std::prev(segment)->second.entries == segment->second.entries) {
      std::prev(segment)->second.end = part.end;
      segment = std::prev(segments_.erase(segment));
    }
  }
}

void Shadow::forget_before(uint64_t sequence) {
  for (auto& entry : segments_) {
    std::erase_if(entry.second.entries,
                  [&](const Entry& old) { return old.task->request.sequence < sequence; });
  }
  std::erase_if(segments_, [](const auto& entry) { return entry.second.entries.empty(); });
}

std::vector<Conflict> Shadow::check(const TaskPointer& task) {
  if (const uint64_t sequence = task->request.sequence; sequence >= next_sweep_) {
    forget_before(sequence - kRememberedSteps);
    next_sweep_ = sequence + kRememberedSteps / 4;
  }
  if (task->fresh.size() != 0) {
    allocate(task);
  }
  std::vector<Conflict> found;
  for (const Piece& piece : task->footprint.take_pieces()) {
    touch({task, piece.use, piece.mask}, piece.range, found);
  }
  for (Conflict& conflict : found) {
    auto after = allocations_.upper_bound(conflict.overlap.first);
    if (after != allocations_.begin() && (--after)->second->fresh.end > conflict.overlap.first) {
      conflict.allocation = after->second;
    }
  }
  return found;
}

}  // namespace gpufuzz::races
