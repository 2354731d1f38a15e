#pragma once

#include <memory>
#include <optional>
#include <string>

#include "harness/run/trial.h"
#include "reference/compare.h"

namespace gpufuzz {

namespace exec {
struct Run;
}

/// How the details of an error and of a crash begin. What the runtime said follows.
constexpr std::string_view kRejectedPreamble = "a valid program was rejected: ";
constexpr std::string_view kDiedPreamble = "the worker died: ";

/// How the detail begins where only stalls make a run fail for memory.
constexpr std::string_view kStalledPreamble = "out of memory only when stalled";

/// What one run of a case or of a command showed.
struct Verdict {
  std::optional<Kind> kind;  ///< Nothing if it passed.
  std::string detail;        ///< One line.
  std::optional<Mismatch> mismatch;
  uint64_t run = 0;
  StressCounts stress;
  bool excused = false;  ///< It ran out of memory as its contract allows, so nothing was compared.
  bool killed = false;   ///< By a signal that programs do not raise themselves.
  std::string log;       ///< The end of the worker's output, if the run did not end normally.
  std::vector<uint64_t> memory;              ///< Of a leak: the bytes in use at each `measure`.
  std::shared_ptr<const exec::Run> command;  ///< Of a command: its output and its trace.
  std::shared_ptr<const races::Race> race;   ///< Of a case: the first that it showed.
};

Verdict judge(const Trial& trial, uint64_t run, const Execution& execution,
              const Capabilities& backend);

}  // namespace gpufuzz
