#include "program/validate.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "program/case_limits.h"
#include "program/composites.h"

namespace gpufuzz {
namespace {

class Validator {
 public:
  explicit Validator(size_t data_sets) : data_sets_(data_sets) {}

  void check_block(Block& block) {
    for (Statement& statement : block) {
      try {
        if (++statements_ > limits::kStatements) {
          throw InputError("the case is past the limit of 100,000 statements");
        }
        std::visit([&](auto& form) { check(form); }, statement.body);
      } catch (const InputError& error) {
        throw InvalidProgram(statement.line, error.what());
      }
    }
  }

  bool has_output() const { return has_output_; }

 private:
  enum class State { Live, Dropped, OutOfScope };
  struct Binding {
    Type type;
    int depth = 0;
    State state = State::Live;
    bool output = false;
    bool input = false;
  };

  void define(const Name& name, const Type& type) {
    if (!bindings_.emplace(name, Binding{type, depth_}).second) {
      throw InputError(in_quotes(name) + " is defined twice; values are immutable, so rename one");
    }
    in_scope_.push_back(name);
    elements_ += is_huge(type) ? 0 : type.elements();
    if (elements_ > limits::kCaseElements) {
      throw InputError("the case's arrays are past the limit of 134,217,728 elements in all");
    }
  }

  Binding& look_up(const Name& name) {
    const auto found = bindings_.find(name);
    if (found == bindings_.end()) {
      throw InputError(in_quotes(name) + " is not defined above this line");
    }
    if (found->second.state != State::Live) {
      throw InputError(in_quotes(name) + (found->second.state == State::Dropped
                                              ? " is used after it was dropped"
                                              : " exists only inside its loop; yield it"));
    }
    return found->second;
  }

  void require_top_level(const std::string& what) const {
    if (depth_ > 0) {
      throw InputError(what + " cannot stand inside a loop");
    }
  }

  static void check_placement(const Placement& placement, Hints allowed) {
    if (placement.stream < 0 || placement.stream >= limits::kStreams) {
      throw InputError("the streams are s0 to s7");
    }
    if (!(placement.hints - allowed).empty()) {
      throw InputError("the hints that this statement takes are " + join(allowed.names()));
    }
    if (placement.hints.has(Hint::Pinned) && placement.hints.has(Hint::External)) {
      throw InputError("an input is pinned or external, and not both");
    }
    if (const Hints layouts = placement.hints & kLayoutHints;
        !layouts.empty() && layouts.values().size() > 1) {
      throw InputError("an input has one layout, and not " + join(layouts.names(), " and "));
    }
  }

  void check(const Input& input) {
    require_top_level("an input");
    check_shape(input.type.shape);
    check_placement(input.placement, kInputHints);
    if (input.data.size() > limits::kDataSets) {
      throw InputError("the input is past the limit of 16 data sets");
    }
    if (input.data.size() != 1 && input.data.size() != data_sets_) {
      throw InputError("the case has " + std::to_string(data_sets_) +
                       " data sets; give this input as many, or one for all");
    }
    for (const Data& data : input.data) {
      check_data(data, input.type);
    }
    define(input.name, input.type);
    look_up(input.name).input = true;
  }

  void check(Compute& compute) {
    check_placement(compute.placement, kOpHints);
    std::vector<Type> operands;
    for (const Name& name : compute.operands) {
      operands.push_back(look_up(name).type);
    }
    compute.type = result_type(compute.op, compute.attributes, operands);
    compute.subject = subject_of(compute.op, compute.attributes, operands);
    if (is_huge(compute.type) || std::ranges::any_of(operands, is_huge)) {
      require_top_level("an op on an array past the limit of 16,777,216 elements");
    }
    if (compute.op == Op::Gradient) {
      require_top_level("a gradient");
      if (!look_up(compute.operands[1]).input) {
        throw InputError("a gradient is taken with respect to an input");
      }
    }
    define(compute.name, compute.type);
  }

  void check(Loop& loop) {
    if (loop.passes < 0 || loop.carried.empty()) {
      throw InputError("a loop needs a count of 0 or more, and a value to carry");
    }
    if (depth_ == limits::kNesting) {
      throw InputError("loops are nested past the limit of 8");
    }
    for (Carried& carried : loop.carried) {
      carried.type = look_up(carried.initial).type;
      check_shape(carried.type.shape);
    }
    const size_t outside = in_scope_.size();
    ++depth_;
    for (const Carried& carried : loop.carried) {
      define(carried.parameter, carried.type);
    }
    check_block(loop.body);
    for (const Carried& carried : loop.carried) {
      if (look_up(carried.next).type != carried.type) {
        throw InputError("the loop yields " + in_quotes(carried.next) + " for " +
                         in_quotes(carried.parameter) + ", which is " + format_type(carried.type));
      }
    }
    --depth_;
    for (; in_scope_.size() > outside; in_scope_.pop_back()) {
      bindings_.at(in_scope_.back()).state = State::OutOfScope;
    }
    for (const Carried& carried : loop.carried) {
      define(carried.result, carried.type);
    }
  }

  void check(const Output& output) {
    require_top_level("an output");
    for (const Name& name : output.names) {
      if (is_huge(look_up(name).type)) {
        throw InputError(in_quotes(name) +
                         " is past the limit of 16,777,216 elements; output a slice of it");
      }
      if (std::exchange(look_up(name).output, true)) {
        throw InputError(in_quotes(name) + " is output twice");
      }
      has_output_ = true;
    }
  }

  static void check(const Stall& stall) {
    if (stall.length <= Duration::zero() || stall.length > limits::kStall) {
      throw InputError("a stall must last from 1us to " + format_duration(limits::kStall));
    }
    check_launch(stall.launch);
  }

  static void check_launch(int64_t launch) {
    if (launch < 0 || launch > INT32_MAX) {
      throw InputError("launch= must be from 0 to 2^31 - 1");
    }
  }

  void check(const Drop& drop) {
    Binding& binding = look_up(drop.name);
    if (binding.depth != depth_) {
      throw InputError(in_quotes(drop.name) +
                       " comes from outside the loop; drop it after the loop");
    }
    binding.state = State::Dropped;
  }

  void check(const Evict& evict) { look_up(evict.name); }

  static void check(const FailAlloc& failure) {
    if (failure.skip < 0 || failure.skip > INT32_MAX) {
      throw InputError("skip= must be from 0 to 2^31 - 1");
    }
  }

  void check(const Measure& /*unused*/) {
    // One series of samples, a sample a pass, is what the verdict on leaks reads.
    if (depth_ != 1 || std::exchange(has_measure_, true)) {
      throw InputError("measure stands once in a case, directly inside an outermost loop");
    }
  }

  static void check(const Collect& collect) { check_launch(collect.launch.value_or(0)); }

  size_t data_sets_;
  std::unordered_map<Name, Binding> bindings_;
  Names in_scope_;
  int depth_ = 0;
  size_t statements_ = 0;
  int64_t elements_ = 0;
  bool has_output_ = false;
  bool has_measure_ = false;
};

/// Starting a statement costs the reference about as much as this many elements do.
constexpr double kWorkPerStatement = 200;

double work_of_op(const Compute& compute, const std::unordered_map<Name, const Type*>& types) {
  const auto operand = [&](size_t i) -> const Type& { return *types.at(compute.operands[i]); };
  double work = nominal_count(compute.type.shape);
  if (is_composite(compute.op)) {
    std::vector<Type> operands;
    for (const Name& name : compute.operands) {
      operands.push_back(*types.at(name));
    }
    work = work_of({{}, body_of(compute.op, compute.attributes, operands)});
  } else if (compute.op == Op::Matmul) {
    work *= static_cast<double>(operand(0).shape.back() + 1);
  } else if (compute.op == Op::Sort) {
    work *= 8;
  } else if (compute.op == Op::Fft) {
    work *= 100;
  } else if (compute.op == Op::Stencil) {
    work *= static_cast<double>(compute.attributes.weights.size());
  } else if (compute.op == Op::ScanSegments) {
    // Each line visits every segment, however many of those are empty.
    Shape visits = compute.type.shape;
    visits[compute.attributes.axis] = operand(1).elements();
    work += nominal_count(visits);
  }
  for (size_t i = 0; i < compute.operands.size(); ++i) {
    work = std::max(work, nominal_count(operand(i).shape));
  }
  return work;
}

double work_in(const Block& block, std::unordered_map<Name, const Type*>& types) {
  double work = kWorkPerStatement;
  double forward = 0;  // Gradients aside.
  // The ops that the reference evaluates for one element of a huge array.
  std::unordered_map<Name, double> visits;
  for (const Statement& statement : block) {
    work += kWorkPerStatement;
    forward += kWorkPerStatement;
    if (const auto* input = statement.as<Input>()) {
      types[input->name] = &input->type;
      work += static_cast<double>(input->type.elements());
    } else if (const auto* compute = statement.as<Compute>()) {
      types[compute->name] = &compute->type;
      double visited = 0;
      for (const Name& operand : visits.empty() ? Names() : compute->operands) {
        visited += visits.contains(operand) ? visits[operand] : 0;
      }
      if (is_huge(compute->type)) {
        visits[compute->name] = visited + 1;
      } else if (visited > 0) {
        work += visited * (nominal_count(compute->type.shape) + 8 * limits::kStretches);
      } else if (compute->op == Op::Gradient) {
        work += 3 * forward;
      } else {
        const double own = work_of_op(*compute, types);
        work += own;
        forward += own;
      }
    } else if (const auto* loop = statement.as<Loop>()) {
      for (const Carried& carried : loop->carried) {
        types[carried.parameter] = types[carried.result] = &carried.type;
      }
      work += static_cast<double>(loop->passes) * work_in(loop->body, types);
    }
  }
  return work;
}

}  // namespace

void validate(Program& program) {
  Validator validator(data_set_count(program));
  validator.check_block(program.statements);
  const int last_line = program.statements.empty() ? 0 : program.statements.back().line;
  if (!validator.has_output()) {
    throw InvalidProgram(last_line, "the case has no output; end it with 'output NAME'");
  }
  if (work_of(program) * static_cast<double>(data_set_count(program)) > limits::kWork) {
    throw InvalidProgram(0, "the case is past the limit of 2e9 element operations");
  }
}

double work_of(const Program& program) {
  std::unordered_map<Name, const Type*> types;
  return work_in(program.statements, types);
}

}  // namespace gpufuzz
