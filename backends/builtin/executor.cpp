#include "backends/builtin/executor.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "backends/builtin/lowering.h"

namespace gpufuzz::builtin {
namespace {

class Executor {
 public:
  Executor(Machine& machine, const Settings& settings, std::span<const uint8_t> inputs,
           Report& report)
      : machine_(machine),
        runtime_(machine, settings, report.stress),
        inputs_(inputs),
        report_(report) {}

  void run_program(const Block& block, Bytes& outputs) {
    run(block);
    runtime_.finish();
    for (const std::span<const uint8_t> download : downloads_) {
      outputs.insert(outputs.end(), download.begin(), download.end());
    }
  }

 private:
  void run(const Block& block) {
    for (const Statement& statement : block) {
      std::visit([&](const auto& form) { run(form); }, statement.body);
    }
  }

  void run(const Input& input) {
    const std::span<const uint8_t> bytes = inputs_.first(input.type.bytes());
    inputs_ = inputs_.subspan(bytes.size());
    runtime_.begin_statement({}, input.placement.stream);
    const Hints hints = input.placement.hints;
    values_[input.name] = {hints.has(Hint::External) && !bytes.empty()
                               ? lend(input, bytes)
                               : runtime_.upload(bytes, hints.has(Hint::Pinned)),
                           input.type};
  }

  /// Acts as the owner of external memory, who notices if it comes back while work still uses it.
  Handle lend(const Input& input, std::span<const uint8_t> bytes) {
    Device& device = *machine_.device;
    uint8_t* staged = machine_.pinned.take_fresh(bytes.size());
    uint8_t* memory = machine_.blocks.take_fresh(bytes.size());
    std::memcpy(staged, bytes.data(), bytes.size());
    device.copy(input.placement.stream, memory, staged, bytes.size());
    const Event written = device.record(input.placement.stream);
    lent_[memory] = {written};
    return runtime_.adopt(
        memory, bytes.size(), written, [this, &device, memory, name = input.name] {
          if (!std::ranges::all_of(lent_[memory], [&](Event use) { return device.done(use); })) {
            report_.early_free = name;
          }
          lent_.erase(memory);
        });
  }

  void run(const Compute& compute) {
    std::vector<DeviceArray> operands;
    operands.reserve(compute.operands.size());
    for (const Name& name : compute.operands) {
      operands.push_back(values_.at(name));
    }
    Handle result = lower(runtime_, compute, operands);
    for (const DeviceArray& operand : operands) {
      if (operand.buffer->owner == Buffer::Owner::External) {
        const int stream = compute.placement.stream;
        lent_[operand.buffer->device].push_back({stream, operand.buffer->uses[stream]});
      }
    }
    values_[compute.name] = {std::move(result), compute.type};
  }

  void run(const Loop& loop) {
    std::vector<DeviceArray> current;
    current.reserve(loop.carried.size());
    for (const Carried& carried : loop.carried) {
      current.push_back(values_.at(carried.initial));
    }
    for (int64_t pass = 0; pass < loop.passes; ++pass) {
      for (size_t i = 0; i < current.size(); ++i) {
        values_[loop.carried[i].parameter] = std::move(current[i]);
      }
      run(loop.body);
      for (size_t i = 0; i < current.size(); ++i) {
        current[i] = values_.at(loop.carried[i].next);
      }
      leave_body(loop);
    }
    for (size_t i = 0; i < current.size(); ++i) {
      values_[loop.carried[i].result] = std::move(current[i]);
    }
  }

  void leave_body(const Loop& loop) {
    for (const Carried& carried : loop.carried) {
      values_.erase(carried.parameter);
    }
    for (const Statement& statement : loop.body) {
      for (const Value& value : values_defined(statement)) {
        values_.erase(value.name);
      }
    }
  }

  void run(const Output& output) {
    for (const Name& name : output.names) {
      const Handle& array = values_.at(name).buffer;
      downloads_.emplace_back(runtime_.download(array), array->bytes);
    }
  }

  void run(const Measure& /*unused*/) {
    runtime_.finish();
    runtime_.collect();
    report_.memory.push_back(runtime_.bytes_in_use());
  }

  void run(const Collect& /*unused*/) {
    report_.stress[Stress::EarlyRelease] += runtime_.collect();
  }
  void run(const Stall& stall) { machine_.device->stall(stall); }
  void run(const Drop& drop) { values_.erase(drop.name); }
  void run(const Evict& evict) { runtime_.evict(values_.at(evict.name).buffer); }
  void run(const FailAlloc& failure) { runtime_.fail_allocation(failure.skip); }

  Machine& machine_;
  Runtime runtime_;
  std::span<const uint8_t> inputs_;
  Report& report_;
  std::unordered_map<Name, DeviceArray> values_;
  std::unordered_map<uint8_t*, std::vector<Event>> lent_;
  std::vector<std::span<const uint8_t>> downloads_;
};

}  // namespace

Report execute(Machine& machine, const Program& program, std::span<const uint8_t> inputs,
               Bytes& outputs) {
  Report report;
  try {
    Executor(machine, program.settings, inputs, report).run_program(program.statements, outputs);
  } catch (const OutOfMemory& error) {
    report.status = Report::Status::OutOfMemory;
    report.message = error.what();
    machine.device->finish();
  }
  report.stress[Stress::Stall] = machine.device->end_run();
  return report;
}

}  // namespace gpufuzz::builtin
