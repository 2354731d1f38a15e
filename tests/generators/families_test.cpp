#include <set>

#include "generators/builder.h"
#include "generators/case_source.h"
#include "program/edit.h"
#include "program/print.h"
#include "program/validate.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

std::string validity(const Case& generated, const Capabilities& backend) {
  Program program = generated.program;
  validate(program);
  evaluate(program, backend.accuracy);
  if (const auto lacking = first_unsupported(program, backend)) {
    return "it uses " + *lacking;
  }
  return fit_stress(program, backend) == generated.program ? "" : "it uses undeclared stress";
}

TEST(Generators, CasesAreValidAndDefined) {
  check_each_family(200,
                    [](const Case& generated) { return validity(generated, every_capability()); });
}

TEST(Generators, AValueIsStillOutputIfItsReaderIsTakenBack) {
  Random random(1);
  const GeneratorOptions options{every_capability()};
  Builder builder(random, options, {{Op::Neg}, {DType::I32}, true, false, 10});
  const Name x = builder.add_input({DType::I32, {3}});
  builder.transaction([&] { return !builder.attempt(Op::Neg, {x}); });
  EXPECT_THAT(builder.unchecked(), ElementsAre(x));
}

TEST(Generators, InputAddAndOutputAreEnough) {
  for (const DType dtype : {DType::U8, DType::I32, DType::F32}) {
    Capabilities backend{.dtypes = {dtype}};
    backend.dtypes_of(Op::Add) = {dtype};
    check_each_family(100, [&](const Case& generated) { return validity(generated, backend); },
                      {backend});
  }
}

TEST(Generators, CasesUseOnlyWhatARandomBackendDeclares) {
  Random random(1);
  for (int round = 0; round < 25; ++round) {
    Capabilities backend = every_capability();
    for (const Op op : all_of<Op>()) {
      backend.dtypes_of(op) =
          op == Op::Add || random.chance(0.85) ? backend.dtypes_of(op) : DTypes{};
    }
    backend.dtypes.erase(random.pick(all_of<DType>()));
    backend.stress.erase(random.pick(all_of<Stress>()));
    backend.accuracy.fast_math = random.chance(0.5);
    check_each_family(10, [&](const Case& generated) { return validity(generated, backend); },
                      {backend});
  }
}

TEST(Generators, ACaseDependsOnlyOnItsSeedAndIndex) {
  const CaseSource first({every_capability()}, 5);
  const CaseSource second({every_capability()}, 5);
  second(3);
  EXPECT_EQ(first(9).generated, second(9).generated);
  EXPECT_NE(first(9).generated, first(10).generated);
  EXPECT_NE(first(9).generated, CaseSource({every_capability()}, 6)(9).generated);
}

TEST(Generators, ACampaignReachesExtremeValuesAndLargeArrays) {
  const CaseSource source({basic_capabilities()}, 1);
  std::set<std::string> values;
  int64_t most_elements = 0;
  for (int i = 0; i < 3000; ++i) {
    const Program program = source(i).generated.program;
    for_each<Input>(program.statements, [&](const Input& input) {
      most_elements = std::max(most_elements, input.type.elements());
      if (const auto* literal = std::get_if<Literal>(input.data.data())) {
        for (const Number value : literal->values) {
          values.insert(name_of(input.type.dtype) + " " + format_element(value, input.type.dtype));
        }
      }
    });
  }
  EXPECT_THAT(values,
              ::testing::IsSupersetOf({"f32 nan", "f64 -inf", "f32 1e-45", "i32 -2147483648",
                                       "i32 16777217", "i64 9007199254740993", "u8 255"}));
  EXPECT_GT(most_elements, 1 << 18);
}

TEST(Generators, ACampaignReachesEveryOpTypeRankAndEdge) {
  const CaseSource source({every_capability()}, 1);
  Ops ops;
  DTypes dtypes;
  std::set<int64_t> ranks;
  std::set<int64_t> extents;
  int exact = 0;
  constexpr int kCases = 2000;
  for (int i = 0; i < kCases; ++i) {
    const Program program = source(i).generated.program;
    for_each<Compute>(program.statements, [&](const Compute& compute) {
      ops.insert(compute.op);
      dtypes.insert(compute.type.dtype);
      ranks.insert(compute.type.rank());
      extents.insert(compute.type.shape.begin(), compute.type.shape.end());
    });
    const auto is_exact = [](const NamedArray& output) { return output.array->radii.empty(); };
    exact += std::ranges::all_of(evaluate(program, default_accuracy()), is_exact) ? 1 : 0;
  }
  EXPECT_EQ(ops.names(), Ops::all().names());
  EXPECT_EQ(dtypes, kEveryDType);
  EXPECT_THAT(ranks, ElementsAre(0, 1, 2, 3, 4));
  EXPECT_THAT(extents, ::testing::IsSupersetOf({0, 1, 31, 33, 255, 257, 1023, 1025}));
  EXPECT_GT(*extents.rbegin(), 65000);
  EXPECT_GT(exact, kCases * 2 / 3);
}

TEST(Generators, SizeFlagsFixTheSize) {
  const CaseSource source({every_capability(), {"dag", "lifetime"}, {}, 20, 4096}, 1);
  for (int i = 0; i < 100; ++i) {
    const Program program = source(i).generated.program;
    EXPECT_EQ(std::ranges::count_if(program.statements, is_value_statement), 20)
        << print_program(program);
    EXPECT_EQ(program.statements[0].as<Input>()->type.elements(), 4096);
  }
}

TEST(Generators, AnEmptyArrayIsNoLongerThanAFullOneMayBe) {
  const GeneratorOptions options{every_capability()};
  for (int seed = 0; seed < 40; ++seed) {
    Random random(seed);
    Builder builder(random, options, {{Op::Broadcast, Op::Concat, Op::Gather}, {DType::I32}});
    builder.add_input({DType::I32, {1024, 0}});
    grow_to(builder, 30);
    for (const Statement& statement : builder.out.block) {
      EXPECT_LE(nominal_count(values_defined(statement)[0].type.shape), builder.palette.largest);
    }
  }
}

TEST(Generators, NeighboursAreValidAndVaried) {
  const GeneratorOptions options{.backend = every_capability(), .from = case_of(kEarlyRelease)};
  const CaseSource source(options, 1);
  std::set<int64_t> extents;
  std::set<size_t> output_counts;
  for (int i = 0; i < 300; ++i) {
    const Case near = source(i).generated;
    EXPECT_EQ(validity(near, options.backend), "") << print_case(near);
    extents.insert(near.program.statements.empty() ? 0 : extents_in(near.program.statements)[0]);
    output_counts.insert(outputs_of(near.program).size());
  }
  EXPECT_GT(extents.size(), 10);
  EXPECT_GT(output_counts.size(), 2);
}

/// Replaces one op on which an output depends by marker bytes. Nothing if there is none.
std::optional<Program> with_poisoned_intermediate(Program program, Random& random) {
  remove_stress(program);
  remove_dead(program.statements);
  std::set<Name> outputs;
  for (const Value& output : outputs_of(program)) {
    outputs.insert(output.name);
  }
  std::vector<Compute*> intermediates;
  const std::function<void(Block&)> gather = [&](Block& block) {
    for (Statement& statement : block) {
      auto* compute = statement.as<Compute>();
      if (compute != nullptr && compute->type.elements() > 0 && !outputs.contains(compute->name)) {
        intermediates.push_back(compute);
      } else if (auto* loop = statement.as<Loop>(); loop != nullptr && loop->passes > 0) {
        gather(loop->body);
      }
    }
  };
  gather(program.statements);
  if (intermediates.empty()) {
    return std::nullopt;
  }
  Compute& victim = *random.pick(intermediates);
  const Bytes marker(8, marker_byte(random.pick(all_of<Marker>())));
  const Type type = victim.type;
  victim = {
      victim.name, Op::Fill, {}, {type.dtype, type.shape, load_element(marker.data(), type.dtype)}};
  victim.attributes.value.integer = type.dtype == DType::Bool ? 1 : victim.attributes.value.integer;
  validate(program);
  return program;
}

TEST(Oracle, PoisoningALiveIntermediateIsDetectedInEachFamily) {
  const Target target({"builtin:sim"});
  Worker worker(backend_specs("builtin:sim").front());
  Random random(1);
  uint64_t id = 0;
  for (const Family& family : families()) {
    if (family.opt_in) {
      continue;  // builtin has no huge arrays; see the next test.
    }
    const CaseSource source({target.capabilities(), {std::string(family.name)}, {}}, 1);
    const int cases = affordable_cases(family, 600);
    int poisoned = 0;
    int detected = 0;
    double undetermined = 0;
    for (int i = 0; i < cases; ++i) {
      Case calm = source(i).generated;
      remove_stress(calm.program);
      remove_dead(calm.program.statements);
      const Trial trial(calm, target.capabilities());
      undetermined += undetermined_share(trial.expected(0));
      if (const auto program = with_poisoned_intermediate(calm.program, random)) {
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
    EXPECT_LT(undetermined / cases, 0.01) << family.name;
  }
}

TEST(Oracle, PoisoningAHugeIntermediateIsDetectedAtTheProbes) {
  constexpr int kCases = 600;
  const CaseSource source({every_capability(), {"huge"}, {}}, 1);
  Random random(1);
  int detected = 0;
  for (int i = 0; i < kCases; ++i) {
    const Program program = source(i).generated.program;
    try {
      Bytes outputs;
      for (const NamedArray& output :
           evaluate(with_poisoned_intermediate(program, random).value(), {})) {
        std::ranges::copy(array_to_bytes(*output.array), std::back_inserter(outputs));
      }
      detected += compare_outputs(evaluate(program, {}), outputs) ? 1 : 0;
    } catch (const InvalidProgram&) {
      ++detected;  // The markers overflow, which a device would show as a wrong value.
    }
  }
  std::cout << "huge: " << detected << " of " << kCases << " detected\n";
  EXPECT_GE(detected, 0.95 * kCases);
}

TEST(Generators, HugeCasesAreOptInAndFitTheBackend) {
  GeneratorOptions options{every_capability()};
  options.backend.huge_bytes = uint64_t{9} << 30;
  for (int i = 0; i < 100; ++i) {
    EXPECT_EQ(huge_bytes_of(CaseSource(options, 1)(i).generated.program.statements), 0);
  }
  options.families = {"huge"};
  for (int i = 0; i < 100; ++i) {
    const uint64_t bytes = huge_bytes_of(CaseSource(options, 1)(i).generated.program.statements);
    EXPECT_GT(bytes, uint64_t{1} << 31);
    EXPECT_LE(bytes, options.backend.huge_bytes);
  }
}

TEST(Generators, PackedCasesAreValidAndKeepTheirOutputsLast) {
  GeneratorOptions options{every_capability(), {}, {}};
  options.backend.pack = 60;
  size_t most_outputs = 0;
  check_each_family(
      30,
      [&](const Case& generated) {
        const Block& block = generated.program.statements;
        const auto outputs = std::ranges::find_if(block, &Statement::is<Output>);
        most_outputs = std::max<size_t>(most_outputs, block.end() - outputs);
        return std::any_of(outputs, block.end(), is_value_statement)
                   ? "a value follows an output"
                   : validity(generated, options.backend);
      },
      options);
  EXPECT_GT(most_outputs, 3);
}

TEST(Generators, PackSaysHowManyProgramsACaseHolds) {
  const CaseSource source({.backend = every_capability(),
                           .families = {"lifetime"},
                           .stress = {},
                           .statements = 10,
                           .pack = 3},
                          1);
  for (uint64_t index = 0; index < 20; ++index) {
    const Case generated = source(index).generated;
    EXPECT_EQ(std::ranges::count_if(generated.program.statements, is_value_statement), 30);
    EXPECT_EQ(validity(generated, every_capability()), "");
  }
}

}  // namespace
}  // namespace gpufuzz::testing
