#include "backends/sycl/executor.h"

#include <dlfcn.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <thread>

#include "backends/kernels/loop.h"
#include "backends/kernels/lowering.h"
#include "backends/sycl/declared.h"

namespace gpufuzz::sycl_backend {
namespace {

size_t words_for(const Type& type) { return std::max<size_t>((type.bytes() + 7) / 8, 1); }

struct Download {
  Words data;
  int64_t bytes;
};

class Executor {
 public:
  Executor(Device& device, bool usm, std::span<const uint8_t> inputs,
           std::deque<Download>& downloads, StressCounts& counts)
      : device_(device), usm_(usm), inputs_(inputs), downloads_(downloads), counts_(counts) {}

  void run(const Block& block) {
    for (const Statement& statement : block) {
      std::visit([&](const auto& form) { run(form); }, statement.body);
    }
  }

 private:
  struct Held {
    Handle array;
    Type type;
    int queue = 0;
  };

  void run(const Input& input) {
    Words data(words_for(input.type));
    const std::span<const uint8_t> bytes = inputs_.first(input.type.bytes());
    inputs_ = inputs_.subspan(bytes.size());
    std::copy_n(bytes.data(), bytes.size(), reinterpret_cast<uint8_t*>(data.data()));
    const Placement& where = input.placement;
    values_[input.name] = {usm_ || where.via == "copy"
                               ? device_.upload(where.stream, std::move(data), usm_)
                               : Device::wrap(std::move(data)),
                           input.type, where.stream};
  }

  void run(const Compute& compute) {
    std::vector<Handle> slots(kernels::kResult);
    std::vector<Type> types;
    for (const Name& name : compute.operands) {
      slots[types.size()] = values_.at(name).array;
      types.push_back(values_.at(name).type);
    }
    const kernels::Plan plan = kernels::lower(compute, types);
    slots.push_back(device_.allocate(words_for(compute.type), usm_));
    for (const Type& workspace : plan.workspaces) {
      slots.push_back(device_.allocate(words_for(workspace), usm_));
    }
    for (const kernels::Step& step : plan.steps) {
      std::vector<Handle> reads;
      std::ranges::transform(step.reads, std::back_inserter(reads),
                             [&](kernels::Slot slot) { return slots[slot]; });
      if (step.kernel.items > 0) {
        device_.launch(compute.placement.stream, step.kernel, reads, slots[step.writes]);
      }
    }
    values_[compute.name] = {slots[kernels::kResult], compute.type, compute.placement.stream};
  }

  void run(const Loop& loop) {
    kernels::run_loop(loop, values_, [&] { run(loop.body); });
  }

  void run(const Output& output) {
    const auto call = output.via == "copy"         ? &Device::download
                      : output.via == "write_back" ? &Device::write_back
                                                   : &Device::read;
    for (const Name& name : output.names) {
      const Held& held = values_.at(name);
      downloads_.push_back({Words(words_for(held.type)), held.type.bytes()});
      if (held.type.bytes() > 0) {
        (device_.*call)(held.queue, held.array, downloads_.back().data);
      }
    }
  }

  void run(const Stall& stall) {
    device_.let_runtime_catch_up();  // Otherwise an earlier statement's launch might be held.
    using Arm = void (*)(uint32_t launch, uint32_t microseconds);
    if (static const auto arm = reinterpret_cast<Arm>(dlsym(RTLD_DEFAULT, "gpufuzz_stall")); arm) {
      arm(stall.launch, stall.length.count());
    }
  }

  void run(const Drop& drop) {
    counts_[Stress::EarlyRelease] += values_.at(drop.name).array.use_count() == 1 ? 1 : 0;
    values_.erase(drop.name);
  }

  void run(const Evict& evict) {
    const Held& held = values_.at(evict.name);
    counts_[Stress::Evict] += held.type.bytes() > 0 && Device::move_to_host(held.array) ? 1 : 0;
  }

  /// There is no collector, and the others are not declared.
  static void run(const Collect& /*unused*/) {}
  static void run(const FailAlloc& /*unused*/) {}
  static void run(const Measure& /*unused*/) {}

  Device& device_;
  bool usm_;
  std::span<const uint8_t> inputs_;
  std::deque<Download>& downloads_;
  StressCounts& counts_;
  std::unordered_map<Name, Held> values_;
};

/// Returns false if it ran out of memory. A refusal may be reported both at once and later.
bool fits(Device& device, const std::function<void()>& allocate) {
  bool refused = false;
  for (const auto& step : {allocate, std::function<void()>([&] { device.finish(); })}) {
    try {
      step();
    } catch (const std::exception& error) {
      if (!is_out_of_memory(error)) {
        throw;
      }
      refused = true;
    }
  }
  return !refused;
}

/// The buffers of earlier runs may linger, and are no part of this run's live set.
void await_room(Device& device, uint64_t cap) {
  constexpr uint64_t kMostAwaited = 64 << 20;
  const size_t words = std::max<size_t>(std::min(cap, kMostAwaited) / 8, 1);
  for (int tries = 0; tries < 200 && !fits(device, [&] { device.allocate(words, true); });
       ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

/// Overwrites the blocks that the last run has handed back, as far as the cap allows.
void scrub_memory(Device& device, const Program& program) {
  fits(device, [&] {
    std::vector<Handle> blocks;
    for_each_statement(program.statements, [&](const Statement& statement) {
      for (const Value& value : values_defined(statement)) {
        device.fill(0, blocks.emplace_back(device.allocate(words_for(value.type), true)),
                    0x5a5a5a5a5a5a5a5a);
      }
    });
  });
}

}  // namespace

Report execute(Device& device, const Program& program, bool scrub, std::span<const uint8_t> inputs,
               Outputs& outputs) {
  Report report;
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (const std::exception& error) {
      if (report.status != Report::Status::OutOfMemory) {
        report.status =
            is_out_of_memory(error) ? Report::Status::OutOfMemory : Report::Status::Rejected;
        report.message = error.what();
      }
    }
  };
  std::deque<Download> downloads;
  attempt([&] {
    if (program.settings.cap) {
      await_room(device, *program.settings.cap);
    }
    if (scrub) {
      scrub_memory(device, program);
    }
    Executor(device, uses_usm(program), inputs, downloads, report.stress).run(program.statements);
  });
  attempt([&] { device.finish(); });
  for (size_t i = 0; report.status == Report::Status::Done && i < downloads.size(); ++i) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(downloads[i].data.data());
    outputs.append({bytes, bytes + downloads[i].bytes});
  }
  return report;
}

}  // namespace gpufuzz::sycl_backend
