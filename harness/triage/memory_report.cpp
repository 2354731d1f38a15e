#include "harness/triage/memory_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <tuple>

#include "harness/triage/stacks.h"
#include "program/text.h"

namespace gpufuzz::exec {
namespace {

using preload::Record;
using preload::RecordKind;
using preload::Trace;

constexpr size_t kTimeSlices = 10;
constexpr size_t kBarWidth = 40;
constexpr size_t kMostSizes = 8;
constexpr size_t kMostOrigins = 4;

struct LiveBlock {
  Record allocation;
  uint64_t first_user = 0;
};

struct BlockGroup {
  LiveBlock example;
  uint64_t count = 0;
  uint64_t bytes = 0;
};

std::vector<LiveBlock> live_blocks(std::span<const Record> history, uint32_t process) {
  std::map<uint64_t, LiveBlock> live;
  for (const Record& record : history) {
    const auto block = live.find(record.index);
    if (record.kind == RecordKind::kAllocate && record.process == process) {
      live[record.index] = {record};
    } else if (record.kind == RecordKind::kFree && block != live.end()) {
      live.erase(block);
    } else if (record.kind == RecordKind::kFirstUse && block != live.end() &&
               block->second.first_user == 0) {
      block->second.first_user = record.name;
    }
  }
  std::vector<LiveBlock> blocks;
  blocks.reserve(live.size());
  for (const auto& [index, block] : live) {
    blocks.push_back(block);
  }
  return blocks;
}

/// The largest group first.
template <class KeyOf>
std::vector<BlockGroup> group_blocks(const std::vector<LiveBlock>& blocks, KeyOf key_of) {
  std::map<std::invoke_result_t<KeyOf, LiveBlock>, BlockGroup> by_key;
  for (const LiveBlock& block : blocks) {
    BlockGroup& group = by_key[key_of(block)];
    group = {block, group.count + 1, group.bytes + block.allocation.bytes};
  }
  std::vector<BlockGroup> groups;
  groups.reserve(by_key.size());
  for (const auto& [key, group] : by_key) {
    groups.push_back(group);
  }
  std::ranges::stable_sort(groups, std::greater{}, &BlockGroup::bytes);
  return groups;
}

/// `history` ends with the refusal.
std::string chart_over_time(std::span<const Record> history, uint64_t cap) {
  const auto changes_total = [](const Record& it) {
    return it.kind == RecordKind::kAllocate || it.kind == RecordKind::kFree ||
           it.kind == RecordKind::kRefuse;
  };
  const uint64_t start = std::ranges::find_if(history, changes_total)->nanoseconds;
  const uint64_t span = std::max(history.back().nanoseconds, start + 1) - start;
  std::array<uint64_t, kTimeSlices> peaks{};
  size_t slice = 0;
  uint64_t live = 0;
  for (const Record& record : history) {
    if (changes_total(record)) {
      const uint64_t elapsed = std::max(record.nanoseconds, start) - start;
      while (slice + 1 < kTimeSlices && elapsed > span * (slice + 1) / kTimeSlices) {
        peaks[++slice] = live;
      }
      live = record.amount;
      peaks[slice] = std::max(peaks[slice], live);
    }
  }
  const uint64_t full = std::max({cap, std::ranges::max(peaks), uint64_t{1}});
  std::string text = "Memory over time, from the first request on:\n";
  for (size_t i = 0; i <= slice; ++i) {
    const double seconds = 1e-9 * static_cast<double>(span * (i + 1)) / kTimeSlices;
    text +=
        fmt::format("  {:8.3f} s  {:<{}} {:>9}\n", seconds,
                    std::string(peaks[i] * kBarWidth / full, '#'), kBarWidth, rough_size(peaks[i]));
  }
  return text;
}

std::string list_sizes(const std::vector<LiveBlock>& blocks) {
  const auto groups = group_blocks(blocks, [](const LiveBlock& it) { return it.allocation.bytes; });
  std::string text = "Blocks by size:\n";
  BlockGroup rest;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (i < kMostSizes) {
      text +=
          fmt::format("  {:6} x {:>9} = {:>9}\n", groups[i].count,
                      rough_size(groups[i].example.allocation.bytes), rough_size(groups[i].bytes));
    } else {
      rest = {{}, rest.count + groups[i].count, rest.bytes + groups[i].bytes};
    }
  }
  return text + (rest.count == 0 ? ""
                                 : fmt::format("  {:6} of others  = {:>9}\n", rest.count,
                                               rough_size(rest.bytes)));
}

std::string list_origins(const std::vector<LiveBlock>& blocks, const Trace& trace) {
  // Under Python, the native stack of one line changes as the interpreter warms up.
  const auto groups = group_blocks(blocks, [](const LiveBlock& it) {
    const Record& from = it.allocation;
    return std::pair(from.python_stack != 0 ? from.python_stack : from.native_stack, it.first_user);
  });
  std::string text = "Blocks by origin:\n";
  for (const auto& [example, count, bytes] :
       std::span(groups).first(std::min(groups.size(), kMostOrigins))) {
    text += fmt::format("  {} in {} block{}, {}\n    allocated from\n{}", rough_size(bytes), count,
                        count == 1 ? "" : "s",
                        example.first_user == 0
                            ? "with no use seen"
                            : "first used by " + describe_work(trace.text(example.first_user)),
                        format_stack(host_stack(trace, example.allocation), "      "));
  }
  return text;
}

}  // namespace

std::string rough_size(uint64_t bytes) {
  auto amount = static_cast<double>(bytes);
  std::string_view unit = "B";
  for (const std::string_view larger : {"KiB", "MiB", "GiB", "TiB"}) {
    if (amount >= 1024) {
      amount /= 1024;
      unit = larger;
    }
  }
  const int decimals = unit == "B" || amount >= 100 ? 0 : amount >= 10 ? 1 : 2;
  return fmt::format("{:.{}f} {}", amount, decimals, unit);
}

std::string report_memory(const Trace& trace, uint64_t cap) {
  std::span<const Record> history = trace.records;
  while (!history.empty() && history.back().kind != RecordKind::kRefuse) {
    history = history.first(history.size() - 1);
  }
  if (history.empty()) {
    return trace.complete ? "A second run, made to trace its memory, was refused nothing.\n"
                          : "The command makes too many allocations to trace them all.\n";
  }
  const Record& refusal = history.back();
  std::string text = fmt::format(
      "Failed request: {} by {}, with {} in use {}, from\n{}\n{}", rough_size(refusal.bytes),
      one_line(trace.text(refusal.name)), rough_size(refusal.amount),
      cap != 0 ? "of " + rough_size(cap) : "and the card full",
      format_stack(host_stack(trace, refusal), "    "), chart_over_time(history, cap));

  const std::vector<LiveBlock> blocks = live_blocks(history, refusal.process);
  uint64_t elsewhere = refusal.amount;
  for (const LiveBlock& block : blocks) {
    elsewhere -= std::min(elsewhere, block.allocation.bytes);
  }
  if (!blocks.empty()) {
    text += "\n" + list_sizes(blocks) + "\n" + list_origins(blocks, trace);
  }
  if (elsewhere > 0) {
    text += "\nThe command's other processes hold " + rough_size(elsewhere) + ".\n";
  }
  if (!trace.complete) {
    text += "\nThe trace is incomplete, so a later request may have failed as well.\n";
  }
  return text +
         "\nThe driver cannot tell garbage from live data: a block counts until the program's\n"
         "allocator gives it back, also if it is unreachable or lies idle in a pool.\n";
}

}  // namespace gpufuzz::exec
