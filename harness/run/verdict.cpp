#include "harness/run/verdict.h"

#include <algorithm>
#include <csignal>

#include "harness/races/race_text.h"
#include "program/memory_needs.h"

namespace gpufuzz {
namespace {

/// The samples of the loop that measures, from the pass on which its live set is steady.
struct Samples {
  std::span<const uint64_t> bytes;
  bool complete = true;
};

Samples steady_samples(const Program& program, const std::vector<uint64_t>& memory) {
  for (const Statement& statement : program.statements) {
    const auto* loop = statement.as<Loop>();
    if (loop != nullptr && std::ranges::any_of(loop->body, &Statement::is<Measure>)) {
      // Each carried value can take a pass to stop sharing its memory with its initial one.
      return {std::span(memory).subspan(std::min(loop->carried.size(), memory.size())),
              std::ssize(memory) >= loop->passes};
    }
  }
  return {};
}

/// Whether memory has grown both after n passes and after 4n, and has stayed up.
bool keeps_growing(std::span<const uint64_t> bytes) {
  const size_t n = bytes.empty() ? 0 : (bytes.size() - 1) / 4;
  return n > 0 && bytes[n] > bytes[0] &&
         std::ranges::min(bytes.subspan(3 * n)) > std::ranges::max(bytes.first(n + 1));
}

std::string describe_growth(std::span<const uint64_t> bytes) {
  return "a loop with a steady live set grew from " + format_size(bytes.front()) + " to " +
         format_size(bytes.back()) + " in " + std::to_string(bytes.size() - 1) + " passes";
}

void judge_out_of_memory(const Program& program, const Execution& execution,
                         const Capabilities& backend, Verdict& verdict) {
  const Report& report = execution.report;
  bool injected = false;
  for_each<FailAlloc>(program.statements, [&](const FailAlloc&) { injected = true; });
  const Samples samples = steady_samples(program, report.memory);
  const uint64_t card = backend.free_memory > 0 ? backend.free_memory : UINT64_MAX;
  const uint64_t available = std::min(program.settings.cap.value_or(card), card);
  const uint64_t sufficient = sufficient_cap(program, backend.memory);
  const std::string said = one_line(report.message);
  if (!injected && !samples.complete && keeps_growing(samples.bytes)) {
    verdict.kind = Kind::Leak;
    verdict.detail = describe_growth(samples.bytes) + ", and then failed: " + said;
  } else if (!injected && available < sufficient && execution.fits_without_stalls) {
    verdict.kind = Kind::Oom;
    verdict.detail =
        std::string(kStalledPreamble) + ", under a cap of " + format_size(available) + ": " + said;
  } else if (injected || program.settings.heap || available < sufficient) {
    verdict.excused = true;
  } else {
    verdict.kind = Kind::Oom;
    verdict.detail =
        "out of memory although " + format_size(sufficient) + " suffices" +
        (program.settings.cap ? " and the cap is " + format_size(*program.settings.cap) : "") +
        ": " + said;
  }
}

void judge_results(const Trial& trial, const Execution& execution, Verdict& verdict) {
  const uint64_t wanted = trial.output_bytes();
  const Samples samples = steady_samples(trial.program(), execution.report.memory);
  if (!execution.report.early_free.empty()) {
    verdict.kind = Kind::EarlyFree;
    verdict.detail = "the external input " + in_quotes(execution.report.early_free) +
                     " was handed back while queued work still used it";
  } else if (execution.outputs.size() != wanted) {
    verdict.kind = Kind::Error;
    verdict.detail = "the outputs are " + std::to_string(execution.outputs.size()) +
                     " bytes long, and should be " + std::to_string(wanted);
  } else if ((verdict.mismatch = trial.compare(verdict.run, execution.outputs))) {
    verdict.kind = Kind::Mismatch;
    verdict.detail = describe(*verdict.mismatch);
  } else if (keeps_growing(samples.bytes)) {
    verdict.kind = Kind::Leak;
    verdict.detail = describe_growth(samples.bytes);
  }
}

}  // namespace

Verdict judge(const Trial& trial, uint64_t run, const Execution& execution,
              const Capabilities& backend) {
  const Report& report = execution.report;
  Verdict verdict{.run = run, .stress = report.stress, .log = execution.log};
  if (execution.fate == Execution::Fate::Died) {
    const auto& ending = execution.ending;
    verdict.kind = Kind::Crash;
    verdict.detail = std::string(kDiedPreamble) + report.message;
    verdict.killed =
        ending && ending->signalled &&
        std::ranges::count(std::array{SIGKILL, SIGTERM, SIGINT, SIGHUP}, ending->code) > 0;
  } else if (execution.fate == Execution::Fate::TimedOut) {
    verdict.kind = Kind::Hang;
    verdict.detail = "the worker did not answer by its deadline";
  } else if (!report.races.empty()) {
    verdict.kind = Kind::Race;
    verdict.race = std::make_shared<const races::Race>(report.races.front());
    verdict.detail = exec::hazard_of(*verdict.race) + ": " + exec::outline_race(*verdict.race);
  } else if (report.status == Report::Status::Rejected) {
    verdict.kind = Kind::Error;
    verdict.detail = std::string(kRejectedPreamble) + one_line(report.message);
  } else if (report.status == Report::Status::OutOfMemory) {
    judge_out_of_memory(trial.program(), execution, backend, verdict);
  } else {
    judge_results(trial, execution, verdict);
  }
  if (verdict.kind == Kind::Leak || verdict.kind == Kind::Oom) {
    verdict.memory = report.memory;
  }
  return verdict;
}

}  // namespace gpufuzz
