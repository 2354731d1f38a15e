// The oracle's own test: would it notice if a runtime spoilt an array in the middle of a program?

#include <set>

#include "generators/case_source.h"
#include "program/emitter.h"
#include "program/validate.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

/// Makes the value of `victim` wrong, in statements that it appends. Nothing if it cannot.
using Spoil = std::function<std::optional<Name>(Emitter&, const Name& victim)>;

/// Spoils one op, in one pass of any loop, on which an output depends. Nothing if there is none.
std::optional<Program> with_spoilt_intermediate(Program program, Random& random,
                                                const Spoil& spoil) {
  NameSource names(program.statements);
  for (size_t i = 0; i < program.statements.size(); ++i) {
    while (program.statements[i].is<Loop>()) {
      unroll_loop(program.statements, i, names);
    }
  }
  remove_stress(program);
  const size_t output_count = outputs_of(program).size();
  remove_dead(program.statements);
  if (outputs_of(program).size() != output_count) {
    return std::nullopt;  // A loop without passes gave a value that is an output already.
  }
  std::set<Name> outputs;
  for (const Value& output : outputs_of(program)) {
    outputs.insert(output.name);
  }
  std::vector<size_t> places;
  for (size_t i = 0; i < program.statements.size(); ++i) {
    const auto* compute = program.statements[i].as<Compute>();
    if (compute != nullptr && compute->type.elements() > 0 && !outputs.contains(compute->name)) {
      places.push_back(i);
    }
  }
  if (places.empty()) {
    return std::nullopt;
  }
  const auto after = program.statements.begin() + random.pick(places) + 1;
  Emitter out(Block(program.statements.begin(), after));
  out.names = NameSource(program.statements);
  const Name victim = out.block.back().as<Compute>()->name;
  const auto spoilt = spoil(out, victim);
  if (!spoilt) {
    return std::nullopt;
  }
  Block rest(after, program.statements.end());
  replace_uses(rest, victim, *spoilt);
  out.block.insert(out.block.end(), rest.begin(), rest.end());
  Program changed{{}, std::move(out.block)};
  validate(changed);
  return changed;
}

Spoil with_a_marker(Random& random) {
  return [&random](Emitter& out, const Name& victim) {
    const Type type = out.type_of(victim);
    const Bytes marker(8,
                       type.dtype == DType::Bool ? 1 : marker_byte(random.pick(all_of<Marker>())));
    return out.apply(Op::Fill, {},
                     {type.dtype, type.shape, load_element(marker.data(), type.dtype)});
  };
}

/// Four neighbouring elements keep what the array held in an earlier run, with other data.
Spoil with_stale_elements(Random& random, const Accuracy& accuracy) {
  return [&](Emitter& out, const Name& victim) -> std::optional<Name> {
    constexpr int64_t kStale = 4;
    Interpreter values(accuracy, 0);
    values.run(out.block);
    const Array& right = *values[victim];
    const int64_t count = std::min(kStale, right.size());
    const int64_t start = random.between(0, right.size() - count);
    // The array's other elements are as plausible as stale values can be.
    Literal stale;
    bool differs = false;
    for (int64_t i = start; i < start + count; ++i) {
      const int64_t from = random.between(0, right.size() - 1);
      stale.values.push_back(is_float(right.type.dtype)
                                 ? Number::of(right.type.dtype, right.reals[from])
                                 : right.number(from));
      differs |= !accepts(right, i, stale.values.back());
    }
    if (!differs) {
      return std::nullopt;
    }
    const Name flat = out.apply(Op::Reshape, {victim}, {.shape = {right.size()}});
    const Name patch = out.input({right.type.dtype, {count}}, std::move(stale));
    return out.apply(Op::Reshape, {out.apply(Op::Update, {flat, patch}, {.start = start})},
                     {.shape = right.type.shape});
  };
}

Bytes bytes_of(const Expected& outputs) {
  Bytes bytes;
  for (const NamedArray& output : outputs) {
    std::ranges::copy(array_to_bytes(*output.array), std::back_inserter(bytes));
  }
  return bytes;
}

TEST(Oracle, PoisoningALiveIntermediateIsDetectedInEachFamily) {
  const Target target({"builtin:sim"});
  Worker worker(backend_specs("builtin:sim").front());
  Random random(1);
  uint64_t id = 0;
  for (const Family& family : families()) {
    if (family.opt_in || !family.runs_on(target.capabilities())) {
      continue;
    }
    const CaseSource source({target.capabilities(), {std::string(family.name)}, {}}, 1);
    const int cases = affordable_cases(family, 600);
    int poisoned = 0;
    int detected = 0;
    // Some programs have no intermediate array.
    for (int i = 0; poisoned < cases && i < 3 * cases; ++i) {
      Case calm = source(i).generated;
      remove_stress(calm.program);
      remove_dead(calm.program.statements);
      const Trial trial(calm, target.capabilities());
      if (const auto program =
              with_spoilt_intermediate(calm.program, random, with_a_marker(random))) {
        const std::string encoded = encode_program(*program);
        Job job = trial.job(0, 10, true);
        job.id = ++id;
        job.program = encoded;
        worker.submit(job);
        ++poisoned;
        detected +=
            judge(trial, 0, worker.collect(), target.capabilities()).kind == Kind::Mismatch ? 1 : 0;
      }
    }
    std::cout << family.name << ": " << detected << " of " << poisoned << " detected\n";
    EXPECT_GT(poisoned, cases / 2) << family.name;
    EXPECT_GE(detected, 0.95 * poisoned) << family.name;
  }
}

/// The reference's own values of the spoilt program stand for the runtime's. A program that the
/// spoilt array makes undefined has no outputs, so it counts neither way.
struct Detection {
  int changed = 0;  ///< Programs with another output than before.
  int detected = 0;
  int unchanged = 0;
  int undefined = 0;

  void add(const Program& right, const Program& spoilt, const Accuracy& accuracy) {
    const Expected expected = evaluate(right, accuracy);
    try {
      const Bytes outputs = bytes_of(evaluate(spoilt, accuracy));
      ++(outputs == bytes_of(expected) ? unchanged : changed);
      detected += compare_outputs(expected, outputs) ? 1 : 0;
    } catch (const InvalidProgram&) {
      ++undefined;
    }
  }
};

std::ostream& operator<<(std::ostream& out, const Detection& seen) {
  return out << seen.detected << " detected of " << seen.changed << " that changed an output; "
             << seen.unchanged << " changed none, " << seen.undefined << " became undefined\n";
}

class StaleElements : public ::testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(Reassociates, StaleElements, ::testing::Bool());

TEST_P(StaleElements, AreDetectedInEachFamilyWhichStaysDetermined) {
  GeneratorOptions options{every_capability(), {}, {}};
  options.backend.accuracy.reassociates = GetParam();
  options.backend.pack = 1;
  options.pack = 1;
  const Accuracy& accuracy = options.backend.accuracy;
  Random random(1);
  for (const Family& family : families()) {
    if (family.opt_in || !family.runs_on(options.backend)) {
      continue;
    }
    options.families = {std::string(family.name)};
    const CaseSource source(options, 1);
    const int cases = affordable_cases(family, 300);
    Detection seen;
    double undetermined = 0;
    for (int i = 0; i < cases; ++i) {
      Program program = source(i).generated.program;
      remove_stress(program);
      remove_dead(program.statements);
      undetermined += undetermined_share(evaluate(program, accuracy));
      if (const auto spoilt =
              with_spoilt_intermediate(program, random, with_stale_elements(random, accuracy))) {
        seen.add(program, *spoilt, accuracy);
      }
    }
    std::cout << family.name << ": " << seen;
    EXPECT_GT(seen.changed, cases / 10) << family.name;
    EXPECT_GE(seen.detected, 0.9 * seen.changed) << family.name;
    EXPECT_LT(undetermined / cases, 0.01) << family.name;
  }
}

TEST(Oracle, PoisoningAHugeIntermediateIsDetectedAtTheProbes) {
  constexpr int kCases = 600;
  const CaseSource source({every_capability(), {"huge"}, {}}, 1);
  Random random(1);
  Detection seen;
  for (int i = 0; i < kCases; ++i) {
    Program program = source(i).generated.program;
    remove_stress(program);
    seen.add(program, with_spoilt_intermediate(program, random, with_a_marker(random)).value(), {});
  }
  std::cout << "huge: " << seen;
  EXPECT_GT(seen.changed, kCases / 2);
  EXPECT_GE(seen.detected, 0.95 * (seen.changed + seen.unchanged));
}

}  // namespace
}  // namespace gpufuzz::testing
