#include "harness/races/race_text.h"

#include <fmt/format.h>

#include "harness/races/places.h"
#include "harness/triage/memory_report.h"
#include "harness/triage/stacks.h"
#include "reports/console.h"

namespace gpufuzz::exec {
namespace {

using races::Act;
using races::Race;
using races::Use;

std::string stream_name(int64_t stream) {
  if (stream == races::kNoStream) {
    return "a new stream";
  }
  return stream == 0 ? "the default stream" : fmt::format("stream {}", stream);
}

std::string work_name(const races::Step& step) {
  switch (step.act) {
    case Act::Kernel:
      return "kernel " + short_name(step.origin.name);
    case Act::Upload:
    case Act::Allocation:
      return "an " + name_of(step.act);
    case Act::HostAccess:
      return "the host";
    default:
      return "a " + name_of(step.act);
  }
}

std::string actor(const races::Step& step) {
  return work_name(step) + (step.in_graph ? " in a graph" : "") +
         (step.stream == races::kNoStream ? "" : " on " + stream_name(step.stream));
}

std::string verb(const races::Access& access) {
  if (access.step.act == Act::Free) {
    return "releases";
  }
  return access.use == Use::Atomic ? "atomically updates" : name_of(access.use);
}

std::string stack_of(const Place& place) {
  std::string text = format_stack(place.own, "    ");
  for (const std::string& frame : place.through) {
    text += "    through " + frame + "\n";
  }
  return text;
}

std::string describe_access(const char* title, const races::Access& access, const Place& place) {
  const races::Step& step = access.step;
  const bool names_call = step.act != Act::Kernel && !step.origin.name.empty();
  const std::string call = names_call ? ", " + one_line(step.origin.name) : "";
  return fmt::format("{}: {} {}{}\n{}", title, actor(step), verb(access),
                     step.launch < 0 ? "" : fmt::format(" (launch {}{})", step.launch, call),
                     stack_of(place));
}

/// A pool hands a freed block to later work on the stream that allocated it, at once.
bool looks_like_reuse(const Race& race) {
  return race.second.use == Use::Write && race.producer &&
         race.producer->stream == race.second.step.stream;
}

std::string advice_for_streams(const Race& race, Framework framework) {
  const std::string first = stream_name(race.first.step.stream);
  const std::string second = stream_name(race.second.step.stream);
  std::string text =
      fmt::format("Nothing makes {} wait for {}.\nBetween the two accesses, call ", second, first);
  if (framework == Framework::Torch) {
    text += "second_stream.wait_stream(first_stream).";
  } else if (framework == Framework::Cupy) {
    text += "second_stream.wait_event(first_stream.record()).";
  } else {
    text += "cudaEventRecord on the first stream and cudaStreamWaitEvent on the second.";
  }
  if (looks_like_reuse(race) && framework == Framework::Torch) {
    text += fmt::format(
        "\nIf the two use different tensors, the allocator has reused the memory of the first.\n"
        "In that case, call record_stream() on that tensor, with {}, before it is dropped.",
        first);
  } else if (looks_like_reuse(race)) {
    text += fmt::format(
        "\nIf the two use different arrays, a pool has reused the memory of the first.\nIn that "
        "case, keep "
        "that array alive until {} has finished with it.",
        first);
  }
  return text;
}

std::string advice(const Race& race, Framework framework) {
  const races::Step& first = race.first.step;
  const races::Step& second = race.second.step;
  if (second.act == Act::HostAccess) {
    return fmt::format(
        "The host has not waited for {}.\nSynchronise that stream, or an event recorded after the "
        "copy, before the pinned memory is {}.",
        stream_name(first.stream),
        race.second.use == Use::Read ? "read" : "changed or given back to a pool");
  }
  if (second.origin.name == "cuMemFree") {
    return "This free waits for nothing. Synchronise " + stream_name(first.stream) + " before it.";
  }
  if (first.in_graph && second.in_graph && first.stream == second.stream) {
    return "The graph has no path from the first node to the second. Add the edge, or the wait "
           "between the streams that were captured.";
  }
  return advice_for_streams(race, framework);
}

std::string timeline_entry(const races::Step& step) {
  const std::string awaited =
      step.awaited_stream == races::kNoStream ? "" : " of " + stream_name(step.awaited_stream);
  if (step.act == Act::Record) {
    return "records an event";
  }
  if (step.act == Act::HostWait && step.origin.name == "a stream") {
    return "has waited for " + stream_name(step.awaited_stream);
  }
  if (step.act == Act::Wait || step.act == Act::HostWait) {
    return (step.act == Act::Wait ? "waits for " : "has waited for ") + step.origin.name + awaited;
  }
  return step.act == Act::HostAccess ? "touches pinned memory" : work_name(step);
}

std::string describe_timeline(const Race& race) {
  std::string text = "What the program asked for, in order:\n";
  uint64_t last = 0;
  for (const races::Step& step : race.timeline) {
    if (last != 0 && step.sequence > last + 1) {
      text += fmt::format("    ... {}\n", counted(step.sequence - last - 1, "more step"));
    }
    last = step.sequence;
    const bool on_stream = step.act == Act::Record || step.act == Act::Wait || step.stream >= 0;
    const bool is_racing = last == race.first.step.sequence || last == race.second.step.sequence;
    text += fmt::format("  {} {:9.3f} ms  {:<18}  {}\n", is_racing ? '>' : ' ',
                        static_cast<double>(step.microseconds) / 1000,
                        on_stream ? stream_name(step.stream) : "the host", timeline_entry(step));
  }
  return text;
}

const char* cause_of(preload::Unseen unseen) {
  switch (unseen) {
    case preload::Unseen::kTensorLoads:
      return "its loads through a tensor map, if it made any";
    case preload::Unseen::kTensorStores:
      return "its stores through a tensor map";
    case preload::Unseen::kOverflow:
      return "some accesses, since it touched too much or did not finish";
    case preload::Unseen::kInnerOrder:
      return "the order among its nodes";
    case preload::Unseen::kUnpatched:
      return "all accesses, since it ran without patches";
    case preload::Unseen::kNoAccess:
      break;
  }
  return "all accesses, if it made any";
}

}  // namespace

std::string hazard_of(const Race& race) {
  const bool reads = race.second.use == Use::Read;
  if (race.second.step.act == Act::HostAccess) {
    return reads ? "the host reads too early" : "the host writes too early";
  }
  if (race.second.step.act == Act::Free) {
    return "a free comes too early";
  }
  return reads ? "a read comes too early" : "a write comes too early";
}

std::string outline_race(const Race& race) {
  const bool of_host = race.second.step.act == Act::HostAccess;
  return fmt::format("{} {} {} that {} {}", actor(race.first.step), verb(race.first),
                     of_host ? "pinned memory" : rough_size(race.bytes), actor(race.second.step),
                     verb(race.second));
}

std::string describe_race(const Race& race, const std::filesystem::path& directory) {
  const Place first = place_of(race.first.step.origin, directory);
  const Place second = place_of(race.second.step.origin, directory);
  std::string text =
      describe_access("First", race.first, first) + describe_access("Then", race.second, second);
  if (race.producer) {
    text += "Written before both by " + actor(*race.producer) + "\n" +
            stack_of(place_of(race.producer->origin, directory));
  }
  if (const auto& block = race.block) {
    text += fmt::format("The bytes start at offset {} in a block of {} from {}\n{}",
                        race.address - block->address, rough_size(block->bytes),
                        one_line(block->allocation.origin.name),
                        stack_of(place_of(block->allocation.origin, directory)));
  }
  return text + "\n" + advice(race, second.framework) + "\n\n" + describe_timeline(race);
}

std::string describe_coverage(const preload::RunCounts& counts, const preload::UnseenWork& unseen) {
  constexpr size_t kMostNamed = 10;
  std::map<std::string, uint64_t> launches;
  uint64_t total = 0;
  for (const auto& [work, count] : unseen) {
    launches[short_name(work.first) + ": " + cause_of(work.second)] += count;
    total += work.second == preload::Unseen::kInnerOrder ? 0 : count;
  }
  std::vector<std::pair<uint64_t, std::string>> rows;
  rows.reserve(launches.size());
  for (const auto& [line, count] : launches) {
    rows.emplace_back(count, line);
  }
  std::ranges::sort(rows, std::greater());
  std::string text = fmt::format("checked {} and {} copies and memsets; {} not fully seen\n",
                                 counted(counts.checked_kernels, "kernel"), counts.checked_copies,
                                 counted(total, "kernel"));
  for (size_t i = 0; i < std::min(rows.size(), kMostNamed); ++i) {
    text += fmt::format("  missed {} times, {}\n", rows[i].first, rows[i].second);
  }
  if (rows.size() > kMostNamed) {
    text += "  and " + counted(rows.size() - kMostNamed, "rarer kernel") + "\n";
  }
  return text;
}

}  // namespace gpufuzz::exec
