#include "backends/builtin/executor.h"

#include <algorithm>
#include <unordered_map>

#include "backends/kernels/loop.h"
#include "backends/kernels/lowering.h"

namespace gpufuzz::builtin {
namespace {

/// A value of a running program.
struct DeviceArray {
  Handle buffer;
  Type type;
};

class Executor {
 public:
  Executor(Machine& machine, const Settings& settings, std::span<const uint8_t> inputs,
           Report& report)
      : machine_(machine),
        runtime_(machine, settings, report.stress),
        inputs_(inputs),
        report_(report) {}

  void run_program(const Block& block, Outputs& outputs) {
    // A program that uses the pinned pool stages all its copies, so that they share its blocks.
    staged_ = !machine_.is_pinned(inputs_);
    for_each<Input>(block, [&](const Input& x) { staged_ |= x.placement.hints.has(Hint::Pinned); });
    room_ = staged_ ? std::span<uint8_t>() : outputs.room();
    run(block);
    runtime_.finish();
    for (const std::span<const uint8_t> download : downloads_) {
      outputs.append(download);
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
    values_[input.name] = {hints.has(Hint::External) && !bytes.empty() ? lend(input, bytes)
                           : staged_ ? runtime_.stage_and_upload(bytes, hints.has(Hint::Pinned))
                                     : runtime_.upload(bytes),
                           input.type};
  }

  /// Acts as the owner of external memory, who notices if it comes back while work still uses it.
  Handle lend(const Input& input, std::span<const uint8_t> bytes) {
    Device& device = *machine_.device;
    uint8_t* staged = machine_.pinned.take_fresh(bytes.size());
    uint8_t* memory = machine_.blocks.take_fresh(bytes.size());
    device.stage(staged, bytes.data(), bytes.size());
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
    std::vector<Handle> operands;
    std::vector<Type> types;
    for (const Name& name : compute.operands) {
      const DeviceArray& operand = values_.at(name);
      operands.push_back(operand.buffer);
      types.push_back(operand.type);
    }
    const int stream = compute.placement.stream;
    runtime_.begin_statement(operands, stream);
    const kernels::Flaws flaws{runtime_.has_fault(Fault::Uninitialised),
                               runtime_.has_fault(Fault::ScanBoundary)};
    values_[compute.name] = {launch(compute, kernels::lower(compute, types, flaws), operands),
                             compute.type};
    for (const Handle& operand : operands) {
      if (operand->owner == Buffer::Owner::External) {
        lent_[operand->device].push_back({stream, operand->uses[stream]});
      }
    }
  }

  Handle launch(const Compute& compute, const kernels::Plan& plan, std::vector<Handle> slots) {
    slots.resize(kernels::kResult);
    slots.push_back(runtime_.allocate(compute.type.bytes()));
    for (const Type& workspace : plan.workspaces) {
      slots.push_back(runtime_.allocate(workspace.bytes(), Buffer::Owner::Workspace));
    }
    for (const kernels::Step& step : plan.steps) {
      std::vector<Handle> reads;
      std::ranges::transform(step.reads, std::back_inserter(reads),
                             [&](kernels::Slot slot) { return slots[slot]; });
      runtime_.launch(step.kernel, reads, slots[step.writes],
                      compute.placement.hints.has(Hint::Boxed));
    }
    return slots[kernels::kResult];
  }

  void run(const Loop& loop) {
    kernels::run_loop(loop, values_, [&] { run(loop.body); });
  }

  void run(const Output& output) {
    for (const Name& name : output.names) {
      const Handle& array = values_.at(name).buffer;
      const bool fits = array->bytes <= room_.size();
      downloads_.emplace_back(runtime_.download(array, fits ? room_.data() : nullptr),
                              array->bytes);
      room_ = fits ? room_.subspan(array->bytes) : std::span<uint8_t>();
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
  bool staged_ = true;
  std::span<uint8_t> room_;  ///< Pinned memory for the outputs that are still to come.
  Report& report_;
  std::unordered_map<Name, DeviceArray> values_;
  std::unordered_map<uint8_t*, std::vector<Event>> lent_;
  std::vector<std::span<const uint8_t>> downloads_;
};

}  // namespace

Capabilities declaration(const Device& device) {
  Capabilities declared = basic_capabilities();
  declared.hints = {Hint::Pinned, Hint::External, Hint::Boxed};
  kernels::restrict_to_kernels(declared);
  declared.streams = kCaseStreams;
  declared.versions["builtin"] = GPUFUZZ_VERSION;
  declared.memory = {Contract::Evicts, 0, kGranule};
  declared.in_flight = 16;
  declared.faults = Faults::all().names();
  device.describe(declared);
  return declared;
}

Report execute(Machine& machine, const Program& program, std::span<const uint8_t> inputs,
               Outputs& outputs) {
  Report report;
  try {
    Executor(machine, program.settings, inputs, report).run_program(program.statements, outputs);
  } catch (const OutOfMemory& error) {
    report.status = Report::Status::OutOfMemory;
    report.message = error.what();
    machine.device->finish();
  }
  report.stress[Stress::Stall] = machine.device->end_run();
  report.races = machine.device->take_races();
  return report;
}

}  // namespace gpufuzz::builtin
