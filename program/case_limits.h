#pragma once

#include <chrono>
#include <cstdint>

#include "program/text.h"

// What one case may ask for; docs/cases.md lists these for users.
namespace gpufuzz::limits {

constexpr int64_t kRank = 4;
constexpr int kStreams = 8;
constexpr int kNesting = 8;
constexpr size_t kStatements = 100'000;
constexpr size_t kDataSets = 16;
constexpr int64_t kWarmRuns = 100;
constexpr size_t kNameLength = 64;
constexpr int64_t kStencilWidth = 9;

/// The reference holds 16 bytes an element: 256 MiB for one array, and 2 GiB for all of a case.
constexpr int64_t kArrayElements = int64_t{1} << 24;
constexpr int64_t kCaseElements = int64_t{1} << 27;

/// A huge array is never held, so only the devices limit it.
constexpr int64_t kHugeElements = int64_t{1} << 33;
/// The stretches of equal elements in a huge array that is folded or scanned.
constexpr int64_t kStretches = 1024;

/// In a CSV input or a GMM file: the largest array, and room for titles.
constexpr int64_t kTableCells = kArrayElements + (1 << 16);

/// Element operations, counting every pass of a loop: about 10 s of the reference.
constexpr double kWork = 2e9;

/// A quarter of the 2 s after which a display's watchdog resets a card.
constexpr Duration kStall = std::chrono::milliseconds(500);

}  // namespace gpufuzz::limits
