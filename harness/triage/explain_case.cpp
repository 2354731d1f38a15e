#include "harness/triage/explain_case.h"

#include <algorithm>

#include "backends/preload/shared.h"
#include "generators/passes/features.h"
#include "program/edit.h"
#include "program/print.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

/// Each explanation runs or evaluates the case once or more for each statement.
constexpr size_t kLongestExplained = 60;

/// Memory as something else may have left it.
struct Leftover {
  std::string name;
  Bytes bytes;
  bool repeats = false;

  Array as(const Type& type) const {
    Bytes filled(type.bytes());
    for (size_t i = 0; i < filled.size() && !bytes.empty() && (repeats || i < bytes.size()); ++i) {
      filled[i] = bytes[i % bytes.size()];
    }
    return array_from_bytes(type, filled.data());
  }
};

std::vector<Leftover> leftovers_of(const Case& failing, size_t run, const Accuracy& accuracy) {
  const auto word = std::bit_cast<std::array<uint8_t, 4>>(preload::kNanMarker);
  std::vector<Leftover> leftovers{{"poison", {marker_byte(Marker::Finite)}, true},
                                  {"poison", {marker_byte(Marker::Nan)}, true},
                                  {"poison", {word.begin(), word.end()}, true},
                                  {"zeros", {0}, true}};
  if (!failing.program.settings.poison) {
    leftovers.erase(leftovers.begin(), leftovers.end() - 1);
    leftovers.insert(leftovers.begin(),
                     {"the marker 0x5a, with which the worker overwrites its memory between runs",
                      {marker_byte(Marker::Finite)},
                      true});
  }
  const auto add_values = [&](const Program& program, size_t data_set, const std::string& whose) {
    Interpreter values(accuracy, data_set);
    values.run(program.statements);
    for_each_statement(program.statements, [&](const Statement& statement) {
      for (const Value& value : values_defined(statement)) {
        if (values.has(value.name) && value.type.elements() > 0) {
          leftovers.push_back({whose + value.name, array_to_bytes(*values[value.name])});
        }
      }
    });
  };
  const size_t data_sets = data_set_count(failing.program);
  add_values(failing.program, run % data_sets, "the contents of ");
  if (data_sets > 1) {
    add_values(failing.program, (run + data_sets - 1) % data_sets, "the previous run's ");
  }
  if (!failing.warmups.empty()) {
    add_values(failing.warmups.back(), 0, "the previous run's ");
  }
  return leftovers;
}

/// Whether `guess` has what the runtime gave, wherever that was wrong.
bool accounts_for(const Array& guess, const Mismatch& mismatch) {
  for (int64_t i = 0; i < guess.size(); ++i) {
    const Number actual = mismatch.actual->number(i);
    if (!accepts(*mismatch.expected.array, i, actual) &&
        (guess.radius(i) == kUndetermined || !accepts(guess, i, actual))) {
      return false;
    }
  }
  return true;
}

/// Whether the runtime gave what follows from `value` having been overwritten.
bool follows_from(const Program& program, const Value& value, const Leftover& leftover,
                  const Verdict& failure, const Accuracy& accuracy) {
  Interpreter values(accuracy, failure.run % data_set_count(program));
  try {
    for (const Statement& statement : program.statements) {
      values.run(statement, std::span(program.statements.data(), &statement));
      if (std::ranges::count(values_defined(statement), value.name, &Value::name) > 0) {
        values.bind(value.name, std::make_shared<const Array>(leftover.as(value.type)));
      }
    }
  } catch (const InvalidProgram&) {
    return false;
  }
  return accounts_for(*values[failure.mismatch->expected.name], *failure.mismatch);
}

/// Whether the reduced case fails as before with this program in place of its own.
using FailsWith = std::function<bool(Program)>;

/// The program without its stress statements [first, last).
Program without_stress_lines(Program program, size_t first, size_t last) {
  size_t item = 0;
  erase_statements(program.statements, [&](const Statement& statement) {
    const bool erased = is_stress(statement) && first <= item && item < last;
    item += is_stress(statement) ? 1 : 0;
    return erased;
  });
  return program;
}

/// Outputs each value in turn, in place of the outputs, as late as it is alive.
std::string first_wrong_statement(const Case& reduced, const Tally& tally,
                                  const FailsWith& fails_with) {
  for (const Statement& statement : reduced.program.statements) {
    for (const Value& value : values_defined(statement)) {
      Program probe = reduced.program;
      Block& block = probe.statements;
      std::erase_if(block, [](const Statement& other) { return other.is<Output>(); });
      block.insert(std::ranges::find(block, Statement{Drop{value.name}}), {Output{{value.name}}});
      if (value.name == tally.failure.mismatch->expected.name || fails_with(std::move(probe))) {
        return print_statement(statement);
      }
    }
  }
  return "";
}

std::vector<std::string> needed_stress(const Program& program, const FailsWith& fails_with) {
  std::vector<std::string> needed;
  size_t item = 0;
  for_each_statement(program.statements, [&](const Statement& statement) {
    if (is_stress(statement)) {
      if (!fails_with(without_stress_lines(program, item, item + 1))) {
        needed.push_back(print_statement(statement));
      }
      ++item;
    }
  });
  // What has no line of its own among the statements: settings, hints and streams.
  for (const Feature feature : features_of(without_stress_lines(program, 0, item)).values()) {
    if (!fails_with(without(program, Features{feature}))) {
      needed.push_back(feature == Feature::Evict ? "the cap" : name_of(feature));
    }
  }
  return needed;
}

}  // namespace

std::string describe_wrong_data(const Case& failing, const Verdict& failure,
                                const Accuracy& accuracy) {
  const Mismatch& mismatch = *failure.mismatch;
  const std::vector<Leftover> leftovers = leftovers_of(failing, failure.run, accuracy);
  for (const Leftover& leftover : leftovers) {
    if (accounts_for(leftover.as(mismatch.actual->type), mismatch)) {
      return leftover.name;
    }
  }
  for (const Statement& statement : failing.program.statements) {
    for (const Value& value : values_defined(statement)) {
      for (const Leftover& leftover : leftovers) {
        if (!is_huge(value.type) &&
            follows_from(failing.program, value, leftover, failure, accuracy)) {
          return "the result if " + value.name + " held " + leftover.name;
        }
      }
    }
  }
  return "";
}

std::vector<std::string> explain(const Case& reduced, const Tally& tally,
                                 const CaseSubject& subject, const Tester& tester) {
  if (tally.fails == 0) {
    return {};
  }
  std::vector<std::string> notes{name_of(tester.kind()) + ": " + tally.failure.detail};
  if (statement_count(reduced) > kLongestExplained || tester.expired()) {
    return notes;
  }
  const FailsWith fails_with = [&](Program program) {
    Case changed{reduced.header, reduced.warmups, std::move(program)};
    const auto experiment = subject.prepare(changed);
    return experiment && tester.fails_like(*experiment, tally.rate()).holds;
  };
  if (tally.failure.mismatch) {
    notes.push_back("First wrong value: " +
                    one_line(first_wrong_statement(reduced, tally, fails_with), 120));
    const std::string resembles =
        describe_wrong_data(reduced, tally.failure, subject.backend().accuracy);
    notes.push_back(
        resembles.empty()
            ? "The wrong data do not look like poison, zeros or the contents of another array."
            : "The wrong data look like " + resembles + ".");
  }
  const std::vector<std::string> needed = needed_stress(reduced.program, fails_with);
  // A test that was cut short counts as a pass, which would make every line look needed.
  if (!tester.expired()) {
    notes.push_back(needed.empty() ? "It needs no stress." : "It needs: " + join(needed, "; "));
  }
  return notes;
}

}  // namespace gpufuzz
