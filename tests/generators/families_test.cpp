#include <set>

#include "generators/builder.h"
#include "generators/case_source.h"
#include "generators/gradients.h"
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
  constexpr int kCases = 3000;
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
  EXPECT_THAT((Ops::all() - ops).names(), ::testing::IsEmpty());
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

TEST(Generators, InterleavedProgramsAreAllUnderWayInTheMiddleOfTheirCase) {
  GeneratorOptions options{every_capability(), {"lifetime"}, {}};
  options.backend.interleave = 8;
  const CaseSource source(options, 1);
  std::set<size_t> sizes;
  for (uint64_t index = 0; index < 60; ++index) {
    const Case generated = source(index).generated;
    ASSERT_EQ(validity(generated, options.backend), "");
    std::string programs;  // A name ends with its program's letter, except in the first.
    for (const Statement& statement : generated.program.statements) {
      for (const Value& value : values_defined(statement)) {
        programs += std::max(value.name.back(), '9');
      }
    }
    const std::set all(programs.begin(), programs.end());
    const auto middle = programs.begin() + std::ssize(programs) / 2;
    EXPECT_EQ(std::set(programs.begin(), middle), all) << programs;
    EXPECT_EQ(std::set(middle, programs.end()), all) << programs;
    sizes.insert(all.size());
  }
  EXPECT_THAT(sizes, ::testing::ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
}

TEST(Generators, StallsAreSpreadOverTheBackwardPassOfInterleavedPrograms) {
  const CaseSource source(
      {.backend = every_capability(), .families = {"grad"}, .stress = {Stress::Stall}, .pack = 8},
      1);
  int stalled_cases = 0;
  for (uint64_t index = 0; index < 20; ++index) {
    const Block block = source(index).generated.program.statements;
    if (!has_stall({{}, block})) {
      continue;
    }
    ++stalled_cases;
    std::set<int64_t> launches;
    for (auto at = std::prev(std::ranges::find_if(block, is_gradient)); at->is<Stall>(); --at) {
      launches.insert(at->as<Stall>()->launch);
    }
    ASSERT_GE(launches.size(), 3) << index;
    EXPECT_GT(*launches.rbegin(), 10) << index;
  }
  EXPECT_GT(stalled_cases, 10);
}

TEST(Generators, ARuntimeWithStreamsGetsMoreBackwardPassesByItsUsualCall) {
  const auto usual_passes = [](int streams) {
    GeneratorOptions options{.backend = every_capability(), .stress = {}, .size = 20};
    options.backend.streams = streams;
    options.backend.calls = {{"gradient", {"accumulate"}}};
    const CaseSource source(options, 1);
    int count = 0;
    for (uint64_t index = 0; index < 500; ++index) {
      const GeneratedCase made = source(index);
      const Block& block = made.generated.program.statements;
      const auto first = std::ranges::find_if(block, is_gradient);
      if (made.family == "grad" && first != block.end()) {
        count += first->as<Compute>()->placement.via.empty() ? 1 : 0;
      }
    }
    return count;
  };
  const int on_one_stream = usual_passes(1);
  EXPECT_GT(on_one_stream, 0);
  EXPECT_GT(usual_passes(4), 3 * on_one_stream);
}

TEST(Generators, DeepStacksOfLayersAreNotInterleaved) {
  GeneratorOptions options{every_capability(), {"layers"}, {}};
  const CaseSource alone(options, 1);
  options.backend.interleave = 8;
  const CaseSource interleaving(options, 1);
  for (uint64_t index = 0; index < 10; ++index) {
    EXPECT_EQ(interleaving(index).generated, alone(index).generated);
  }
}

TEST(Generators, RecipesCanBeLeftOut) {
  for (const bool recipes : {true, false}) {
    const CaseSource source({.backend = basic_capabilities(), .recipes = recipes}, 1);
    std::set<std::string_view> seen;
    for (int i = 0; i < 200; ++i) {
      seen.insert(source(i).family);
    }
    EXPECT_EQ(seen.contains("recipes"), recipes);
  }
}

TEST(Generators, ACompilersCampaignReachesEveryCallingHint) {
  GeneratorOptions options{every_capability()};
  options.backend.pack = 20;
  const CaseSource source(options, 1);
  Hints hints;
  for (int i = 0; i < 200; ++i) {
    const Program program = source(i).generated.program;
    for_each_statement(program.statements, [&](const Statement& statement) {
      const Placement* placement = placement_of(statement);
      hints = hints | (placement != nullptr ? placement->hints : Hints{});
    });
  }
  EXPECT_THAT((kCallingHints - hints).names(), ::testing::IsEmpty());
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
