#include "program/memory_needs.h"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace gpufuzz {
namespace {

class MemoryWalk {
 public:
  MemoryWalk(const MemoryModel& model, bool garbage_stays)
      : model_(model), garbage_stays_(garbage_stays) {}

  /// Returns the bytes that the block's own values still hold at its end.
  uint64_t walk(const Block& block, uint64_t outside) {
    uint64_t live = 0;
    for (const Statement& statement : block) {
      if (const auto* loop = statement.as<Loop>()) {
        live += walk_loop(*loop, outside + live);
      } else if (const auto* drop = statement.as<Drop>()) {
        // A parameter is charged to its loop for the whole of each pass.
        live -= garbage_stays_ || parameters_.contains(drop->name) ? 0 : sizes_.at(drop->name);
      } else if (is_value_statement(statement)) {
        const uint64_t result = define(values_defined(statement).front()) + work_arrays(statement);
        const Names operands = names_read(statement);
        uint64_t touched = result;
        for (const Name& operand : std::set(operands.begin(), operands.end())) {
          touched += sizes_.at(operand);
        }
        needs.largest_statement = std::max(needs.largest_statement, touched);
        live += result;
      }
      needs.live_set = std::max(needs.live_set, outside + live);
    }
    return live;
  }

  MemoryNeeds needs;

 private:
  uint64_t rounded(int64_t bytes) const {
    return (static_cast<uint64_t>(bytes) + model_.granule - 1) / model_.granule * model_.granule;
  }

  uint64_t define(const Value& value) {
    elements_[value.name] = value.type.elements();
    return sizes_[value.name] = rounded(value.type.bytes());
  }

  uint64_t work_arrays(const Statement& statement) const {
    const auto* compute = statement.as<Compute>();
    if (compute == nullptr || compute->placement.via.empty() || compute->operands.empty()) {
      return 0;
    }
    return model_.call_arrays * rounded(elements_.at(compute->operands[0]) * size_of(DType::I64));
  }

  uint64_t walk_loop(const Loop& loop, uint64_t outside) {
    uint64_t carried_bytes = 0;
    for (const Carried& carried : loop.carried) {
      parameters_.insert(carried.parameter);
      define({carried.parameter, carried.type});
      carried_bytes += define({carried.result, carried.type});
    }
    const uint64_t each_pass = walk(loop.body, outside + carried_bytes);
    return carried_bytes + (garbage_stays_ ? each_pass * static_cast<uint64_t>(loop.passes) : 0);
  }

  MemoryModel model_;
  bool garbage_stays_;
  std::unordered_map<Name, uint64_t> sizes_;
  std::unordered_map<Name, int64_t> elements_;
  std::set<Name> parameters_;
};

}  // namespace

MemoryNeeds memory_needs(const Program& program, const MemoryModel& model) {
  // Where the case puts off collections, only a runtime that collects before it fails can be
  // blamed for the garbage.
  const bool delayed = program.settings.lazy_gc || program.settings.nursery || model.lingers;
  MemoryWalk walk(model, delayed && model.contract == Contract::FailsCleanly);
  walk.walk(program.statements, 0);
  return walk.needs;
}

uint64_t sufficient_cap(const Program& program, const MemoryModel& model) {
  const MemoryNeeds needs = memory_needs(program, model);
  return model.overhead +
         (model.contract == Contract::Evicts ? needs.largest_statement : 2 * needs.live_set);
}

}  // namespace gpufuzz
