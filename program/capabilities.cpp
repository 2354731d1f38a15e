#include "program/capabilities.h"

#include <algorithm>

#include "program/case_limits.h"
#include "program/composites.h"
#include "program/edit.h"

namespace gpufuzz {

double Accuracy::absolute_of(Op op, DType dtype) const {
  const auto declared = absolute.find({op, dtype});
  return declared != absolute.end() ? declared->second : 0;
}

double Accuracy::ulps_of(Op op) const {
  const auto declared = ulps.find(op);
  if (declared != ulps.end()) {
    return declared->second;
  }
  const bool approximate =
      (is_elementwise(op) && signature_of(op).arithmetic == Arithmetic::Approximate) ||
      (fast_math && (op == Op::Div || op == Op::Sqrt));
  return approximate ? kUsualUlps : 0.5;
}

Capabilities every_capability() {
  Capabilities all;
  all.dtypes = kEveryDType;
  for (const Op op : all_of<Op>()) {
    all.dtypes_of(op) = signature_of(op).dtypes;
  }
  all.loops = true;
  all.measures = true;
  all.streams = limits::kStreams;
  all.hints = Hints::all();
  all.huge_bytes = uint64_t{1} << 36;
  all.stress = StressModes::all();
  all.accuracy = default_accuracy();
  all.memory.contract = Contract::Evicts;
  return all;
}

Capabilities basic_capabilities() {
  Capabilities basic = every_capability();
  const Ops kept = core_ops() - Ops{Op::Erf, Op::Atan, Op::Fft, Op::Gradient};
  basic.dtypes = kBasicDTypes;
  for (const Op op : all_of<Op>()) {
    basic.dtypes_of(op) = kept.has(op) ? basic.dtypes_of(op) & kBasicDTypes : DTypes{};
  }
  basic.hints = basic.hints - kCallingHints;
  return basic;
}

Program open_missing(Program program, const Capabilities& backend) {
  open_composites(program.statements, [&](const Compute& compute) {
    return !backend.has(compute.op, compute.subject);
  });
  return program;
}

int64_t likely_launches(const Block& block) {
  // A block that one pass frees is reused in the next, or in the one after that.
  constexpr int64_t kPassesCounted = 3;
  int64_t launches = 1;
  for (const Statement& statement : block) {
    if (const auto* loop = statement.as<Loop>()) {
      // Each pass also counts, tests the count and fetches the answer.
      launches += std::min(loop->passes, kPassesCounted) * (likely_launches(loop->body) + 2);
    } else if (const auto* compute = statement.as<Compute>()) {
      launches += takes_several_kernels(compute->op)          ? 2
                  : compute->placement.hints.has(Hint::Fused) ? 0
                                                              : 1;
    } else {
      launches += statement.is<Input>() ? 1 : 0;
    }
  }
  return launches;
}

std::optional<std::string> first_unsupported(const Program& program, const Capabilities& backend) {
  std::optional<std::string> lacking;
  const Program opened = open_missing(program, backend);
  for_each_statement(opened.statements, [&](const Statement& statement) {
    const auto* input = statement.as<Input>();
    const auto* compute = statement.as<Compute>();
    if (lacking) {
      return;
    }
    if (statement.is<Loop>() && !backend.loops) {
      lacking = "loops";
    } else if (input != nullptr && !backend.dtypes.has(input->type.dtype)) {
      lacking = "the type " + name_of(input->type.dtype);
    } else if (compute != nullptr && !backend.has(compute->op, compute->subject)) {
      lacking = name_of(compute->op) + " on " + name_of(compute->subject);
    } else if (compute != nullptr && !backend.dtypes.has(compute->type.dtype)) {
      lacking = "the type " + name_of(compute->type.dtype);
    }
  });
  if (const uint64_t bytes = huge_bytes_of(program.statements);
      !lacking && bytes > backend.huge_bytes) {
    lacking = "room for " + format_size(bytes) + " of huge arrays";
  }
  return lacking;
}

Program fit_stress(Program program, const Capabilities& backend) {
  const StressModes modes = backend.stress;
  Settings& settings = program.settings;
  settings.nursery = modes.has(Stress::TinyNursery) ? settings.nursery : std::nullopt;
  settings.lazy_gc = modes.has(Stress::LazyGc) && settings.lazy_gc;
  settings.cap = modes.has(Stress::Evict) ? settings.cap : std::nullopt;
  settings.poison = modes.has(Stress::Poison) ? settings.poison : std::nullopt;
  settings.heap = modes.has(Stress::SmallHeap) ? settings.heap : std::nullopt;
  erase_statements(program.statements, [&](const Statement& statement) {
    return (backend.lazy && (statement.is<Drop>() || statement.is<Evict>())) ||
           (statement.is<Stall>() && !modes.has(Stress::Stall)) ||
           (statement.is<Evict>() && !modes.has(Stress::Evict)) ||
           (statement.is<FailAlloc>() && !modes.has(Stress::FailAlloc)) ||
           (statement.is<Measure>() && !backend.measures) ||
           ((statement.is<Drop>() || statement.is<Collect>()) && !modes.has(Stress::EarlyRelease));
  });
  for_each_statement(program.statements, [&](Statement& statement) {
    if (Placement* placement = placement_of(statement)) {
      placement->stream %= backend.streams;
      placement->hints = placement->hints & backend.hints;
    } else if (statement.is<Collect>() && !backend.lazy) {
      statement.body = Collect{};
    }
    if (std::string* via = via_of(statement); via != nullptr && !via->empty()) {
      const auto calls = backend.calls.find(call_group_of(statement));
      if (calls == backend.calls.end() || std::ranges::count(calls->second, *via) == 0) {
        via->clear();
      }
    }
  });
  return program;
}

}  // namespace gpufuzz
