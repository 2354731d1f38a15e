#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "program/data.h"
#include "program/kinds.h"
#include "program/ops.h"

namespace gpufuzz {

constexpr int kCaseFormat = 1;

using Name = std::string;
using Names = std::vector<Name>;

struct Statement;
using Block = std::vector<Statement>;

/// Where and how a value statement runs.
struct Placement {
  int stream = 0;
  Hints hints;
  std::string via;  ///< Which of the runtime's calls to use; empty for its usual one.
  bool operator==(const Placement&) const = default;
};

struct Input {
  Name name;
  Type type;
  std::vector<Data> data;  ///< One for each data set, or one for all of them.
  Placement placement;

  const Data& data_in(size_t data_set) const { return data[data_set % data.size()]; }
  bool operator==(const Input&) const = default;
};

struct Compute {
  Name name;
  Op op = Op::Add;
  Names operands;
  Attributes attributes;
  Placement placement;
  Type type;                   ///< Of the result; set by validate().
  DType subject = DType::I32;  ///< See subject_of(); set by validate().
  bool operator==(const Compute&) const = default;
};

/// One value that a loop carries from pass to pass.
struct Carried {
  Name result;     ///< Names the last value, after the loop.
  Name parameter;  ///< Names the current value, in the body.
  Name initial;
  Name next;  ///< What the body yields.
  Type type;  ///< Set by validate().
  bool operator==(const Carried&) const = default;
};

struct Loop {
  int64_t passes = 0;
  std::vector<Carried> carried;
  Block body;
  bool operator==(const Loop&) const;
};

struct Output {
  Names names;
  std::string via;  ///< As in Placement.
  bool operator==(const Output&) const = default;
};

/// Holds the `launch`-th launch or copy from here on, and so the rest of its stream.
struct Stall {
  Duration length{};
  int64_t launch = 0;
  bool operator==(const Stall&) const = default;
};

/// Lets go of a handle. Without this it lives to the end of its block.
struct Drop {
  Name name;
  bool operator==(const Drop&) const = default;
};

/// Runs the host's garbage collector.
struct Collect {
  /// On a lazy backend: the launch that it follows. Without one, it follows each.
  std::optional<int64_t> launch;
  bool operator==(const Collect&) const = default;
};

/// Moves an array to the host until it is next used.
struct Evict {
  Name name;
  bool operator==(const Evict&) const = default;
};

/// Fails the allocation that follows `skip` more successful ones.
struct FailAlloc {
  int64_t skip = 0;
  bool operator==(const FailAlloc&) const = default;
};

/// Waits for the device, collects, and reports the memory still in use. In a loop this shows leaks.
struct Measure {
  bool operator==(const Measure&) const = default;
};

struct Statement {
  using Body =
      std::variant<Input, Compute, Loop, Output, Stall, Drop, Collect, Evict, FailAlloc, Measure>;

  Body body;
  int line = 0;  ///< In the file that it came from, if any; no part of its meaning.

  template <class Form>
  Form* as() {
    return std::get_if<Form>(&body);
  }
  template <class Form>
  const Form* as() const {
    return std::get_if<Form>(&body);
  }
  template <class Form>
  bool is() const {
    return std::holds_alternative<Form>(body);
  }
  bool operator==(const Statement& other) const { return body == other.body; }
};

/// Stress that holds for a whole run.
struct Settings {
  std::optional<uint64_t> nursery;
  bool lazy_gc = false;
  std::optional<uint64_t> cap;
  std::optional<Marker> poison;
  std::optional<uint64_t> heap;
  bool operator==(const Settings&) const = default;
};

/// What a worker runs.
struct Program {
  Settings settings;
  Block statements;
  bool operator==(const Program&) const = default;
};

/// How a case failed when it was written.
struct Rate {
  Kind kind = Kind::Mismatch;
  int64_t fails = 0;
  int64_t runs = 0;
  bool operator==(const Rate&) const = default;
};

/// Where a case was seen to fail. It never holds a command.
struct Header {
  std::vector<std::string> notes;  ///< The comments before the first statement.
  std::string backend;
  std::vector<std::string> faults;
  bool careless = false;
  bool require_eviction = false;
  std::map<std::string, std::string> seen;  ///< Versions of the runtime, driver and GPU.
  std::optional<Rate> rate;
  int64_t warm_runs = 0;  ///< Of the case itself, unjudged, on a worker that has not run it yet.
  bool races = false;     ///< It runs under the race checker.
  bool operator==(const Header&) const = default;
};

struct Case {
  Header header;
  std::vector<Program> warmups;  ///< Run, unjudged, before the program.
  Program program;
  bool operator==(const Case&) const = default;
};

/// Builds a visitor from lambdas.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

/// Calls `visit` on each statement in the order of the text, nested ones included.
template <class BlockType, class Visit>
void for_each_statement(BlockType& block, Visit&& visit) {
  for (auto& statement : block) {
    visit(statement);
    if (auto* loop = statement.template as<Loop>()) {
      for_each_statement(loop->body, visit);
    }
  }
}

/// The same for the statements of one form.
template <class Form, class BlockType, class Visit>
void for_each(BlockType& block, Visit&& visit) {
  for_each_statement(block, [&](auto& statement) {
    if (auto* form = statement.template as<Form>()) {
      visit(*form);
    }
  });
}

/// A name and its type.
struct Value {
  Name name;
  Type type;
};

/// What a statement defines for those that follow it.
std::vector<Value> values_defined(const Statement& statement);

/// The names whose values a statement reads; for a loop, those from outside it.
Names names_read(const Statement& statement);

/// Null unless the statement is an input or an op.
Placement* placement_of(Statement& statement);
const Placement* placement_of(const Statement& statement);

/// Null unless the statement is an input, an op or an output.
std::string* via_of(Statement& statement);

/// Whether `via=` takes it: lower-case letters, digits and underscores.
bool is_call_name(std::string_view word);

/// "input", "output", or the name of its op: what a backend declares its calls under.
std::string call_group_of(const Statement& statement);

/// Whether it is an input, an op or a loop.
bool is_value_statement(const Statement& statement);

/// Whether it is neither that nor an output, so that deleting it changes no result.
bool is_stress(const Statement& statement);

/// The outputs of a validated program, in order.
std::vector<Value> outputs_of(const Program& program);

/// The bytes of all the huge arrays of a validated program.
uint64_t huge_bytes_of(const Block& block);

bool has_stall(const Program& program);

size_t data_set_count(const Program& program);

/// Every statement: nested ones, stress, settings and warm-ups included.
size_t statement_count(const Case& counted);

}  // namespace gpufuzz
