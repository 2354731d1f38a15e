#include "harness/reduce/reducer.h"

#include <fmt/format.h>

#include <cmath>

#include "generators/case_source.h"
#include "generators/passes/features.h"
#include "generators/passes/passes.h"
#include "harness/reduce/reduction.h"
#include "program/data.h"
#include "program/edit.h"
#include "program/parse.h"
#include "program/print.h"
#include "program/validate.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

/// A runtime whose verdicts are made up.
class Double final : public Runner {
 public:
  explicit Double(std::function<std::optional<Kind>(const Program&)> verdict)
      : verdict_(std::move(verdict)) {}

  Verdict run(const Trial& trial, const Attempt& /*attempt*/) override {
    ++executions;
    longest_seen = std::max(longest_seen, trial.program().statements.size());
    return {verdict_(trial.program())};
  }
  void restart() override {
    ++restarts;
    longest_seen = 0;
  }

  int64_t executions = 0;
  int64_t restarts = 0;
  size_t longest_seen = 0;  ///< Of the programs since the last restart.

 private:
  std::function<std::optional<Kind>(const Program&)> verdict_;
};

/// A reducer of `start`, with all that it needs.
struct Rig {
  Rig(Runner& runner, const Capabilities& backend, Case start, Kind kind = Kind::Mismatch)
      : subject({&runner}, backend),
        tester(subject, {kind}),
        candidates(subject, kind),
        reducer(start, tester.estimate(*subject.prepare(start)), candidates, tester) {}

  CaseSubject subject;
  Tester tester;
  CaseCandidates candidates;
  Reducer<Case> reducer;
};

bool has_op(const Program& program, Op op) {
  return std::ranges::any_of(program.statements, [&](const Statement& statement) {
    return statement.is<Compute>() && statement.as<Compute>()->op == op;
  });
}

/// 64 statements, among which are one `reverse` and one `not`.
Case haystack(Random& random) {
  const int64_t reverse = random.between(4, 30);
  const int64_t flip = random.between(31, 54);
  std::string lines;
  for (int64_t i = 0; i < 55; ++i) {
    const auto earlier = [&] { return random.between(0, i - 1); };
    lines += i % 7 == 6 && i < 54 ? "stall 1ms\n" : i == 30 ? "collect\n" : "";
    lines += i < 4          ? fmt::format("v{} = input u8[8] seed={}\n", i, i)
             : i == reverse ? fmt::format("v{} = reverse v{}\n", i, earlier())
             : i == flip    ? fmt::format("v{} = not v{}\n", i, earlier())
                            : fmt::format("v{} = {} v{} v{} on s{}\n", i,
                                          random.pick(std::array{"add", "sub", "mul", "xor"}),
                                          earlier(), earlier(), random.below(3));
  }
  return case_of(lines + "output v54 v53 v52");
}

/// Reduces against a runtime that fails 5% of the time if there is a `reverse`, whatever the
/// stress. With `crashes` it also dies, more often than that, if there is a `not`.
void expect_flaky_reductions(bool crashes) {
  const Capabilities backend = every_capability();
  int minimal = 0;
  int64_t most_executions = 0;
  for (int seed = 0; seed < 100; ++seed) {
    Random random(seed);
    Case start = haystack(random);
    ASSERT_EQ(statement_count(start), 64);
    Double runtime([&](const Program& program) -> std::optional<Kind> {
      if (crashes && has_op(program, Op::Not) && random.chance(0.2)) {
        return Kind::Crash;
      }
      return has_op(program, Op::Reverse) && random.chance(0.05) ? std::optional(Kind::Mismatch)
                                                                 : std::nullopt;
    });
    Rig rig(runtime, backend, start);
    auto& reducer = rig.reducer;
    reducer.raise_rate();
    reducer.shrink();
    reducer.measure();
    EXPECT_TRUE(has_op(reducer.best().program, Op::Reverse)) << print_case(reducer.best());
    minimal += statement_count(reducer.best()) == 3 ? 1 : 0;
    most_executions = std::max(most_executions, runtime.executions);
  }
  std::cout << minimal << " of 100 minimal, in at most " << most_executions << " executions\n";
  EXPECT_GE(minimal, 95);
  EXPECT_LE(most_executions, 20'000);
}

TEST(Reducer, AnAxisShrinksTogetherWithTheSlicesAtItsEnds) {
  // It fails where x[2:-1] is set to x[1:-2], and that has at least 3 elements.
  Double runtime([](const Program& program) -> std::optional<Kind> {
    const Compute* slice = nullptr;
    bool fails = false;
    for_each<Compute>(program.statements, [&](const Compute& it) {
      slice = it.op == Op::Slice ? &it : slice;
      fails |= it.op == Op::Update && slice != nullptr && it.operands[1] == slice->name &&
               it.attributes.start == 2 && slice->attributes.start == 1 &&
               slice->attributes.stop == it.type.shape[0] - 2 && slice->type.elements() >= 3;
    });
    return fails ? std::optional(Kind::Mismatch) : std::nullopt;
  });
  const Capabilities backend = every_capability();
  Rig rig(runtime, backend,
          case_of("x = input i32[1025] seed=1\ns = slice x start=1 stop=1023\ny = update x s "
                  "start=2\noutput y"));
  rig.reducer.shrink();
  EXPECT_LE(extents_in(rig.reducer.best().program.statements).front(), 8)
      << print_case(rig.reducer.best());
}

TEST(Reducer, LongSlicesThatHaveToOverlapShrinkTogether) {
  // It fails where a slice is written to a later place that it overlaps.
  Double runtime([](const Program& program) -> std::optional<Kind> {
    Interpreter values({}, 0);
    values.run(program.statements);
    const Compute* slice = nullptr;
    bool fails = false;
    for_each<Compute>(program.statements, [&](const Compute& it) {
      slice = it.op == Op::Slice ? &it : slice;
      if (it.op == Op::UpdateAt && slice != nullptr && it.operands[1] == slice->name) {
        const int64_t start =
            std::min(values[it.operands[2]]->integers[0], it.type.shape[0] - slice->type.shape[0]);
        fails |= slice->attributes.start > 0 && start > slice->attributes.start &&
                 start < slice->attributes.stop;
      }
    });
    return fails ? std::optional(Kind::Mismatch) : std::nullopt;
  });
  const Capabilities backend = every_capability();
  Rig rig(runtime, backend,
          case_of("x = input i32[16186] seed=1\ns = slice x start=2798 stop=14037\n"
                  "at = input i32[] values=[4400]\ny = update_at x s at\noutput y"));
  int steps = 0;
  rig.reducer.on_progress = [&](const auto&, std::string_view) { ++steps; };
  rig.reducer.shrink();
  EXPECT_LE(extents_in(rig.reducer.best().program.statements).front(), 16);
  EXPECT_LE(steps, 20);
}

TEST(Reducer, ACompositeIsOpenedOnlyIfItsBodyFailsToo) {
  const Capabilities backend = every_capability();
  const Op sigmoid = parse_named<Op>("sigmoid");
  for (const bool in_exp : {false, true}) {
    Double runtime([&](const Program& program) {
      const bool fails = has_op(program, sigmoid) || (in_exp && has_op(program, Op::Exp));
      return fails ? std::optional(Kind::Mismatch) : std::nullopt;
    });
    Rig rig(runtime, backend,
            case_of("x = input f32[4] seed=1 range=1..3\ny = sigmoid x\noutput y\n"));
    rig.reducer.shrink();
    EXPECT_TRUE(has_op(rig.reducer.best().program, in_exp ? Op::Exp : sigmoid));
    EXPECT_EQ(statement_count(rig.reducer.best()), 3);
  }
}

TEST(Reducer, AFlakyCaseReachesItsEssentialStatements) { expect_flaky_reductions(false); }

TEST(Reducer, ItNeverSlipsToAnUnrelatedCrash) { expect_flaky_reductions(true); }

TEST(Reducer, ItRaisesTheRateByAimingAStall) {
  const Capabilities backend = every_capability();
  Random random(1);
  Double runtime([&](const Program& program) {
    const Block& block = program.statements;
    const auto aimed =
        std::ranges::adjacent_find(block, [](const Statement& first, const Statement& next) {
          return first.is<Stall>() && next.is<Compute>() && next.as<Compute>()->op == Op::Reverse;
        });
    const bool fails =
        aimed != block.end() || (has_op(program, Op::Reverse) && random.chance(0.05));
    return fails ? std::optional(Kind::Mismatch) : std::nullopt;
  });
  Case start = case_of("x = input i32[8] seed=1\ny = neg x\nz = reverse y\nw = neg z\noutput w");
  Rig rig(runtime, backend, start);
  auto& reducer = rig.reducer;
  EXPECT_LT(reducer.rate(), 0.2);
  reducer.raise_rate();
  reducer.shrink();
  EXPECT_EQ(reducer.measure().tally.fails, 20);
  EXPECT_EQ(statement_count(reducer.best()), 4);
}

TEST(Reducer, ARaceThatLuckOftenWinsKeepsAStallThatAlwaysDoes) {
  const Capabilities backend = every_capability();
  for (int seed = 0; seed < 20; ++seed) {
    Random random(seed);
    // The race needs a `reverse` on another stream. Each further statement makes luck likelier.
    Double runtime([&](const Program& program) -> std::optional<Kind> {
      const Block& block = program.statements;
      const auto racer = std::ranges::find_if(block, [](const Statement& each) {
        return each.is<Compute>() && each.as<Compute>()->op == Op::Reverse &&
               each.as<Compute>()->placement.stream != 0;
      });
      const bool won = racer != block.end() &&
                       ((racer - 1)->is<Stall>() || !random.chance(std::pow(0.6, block.size())));
      return won ? std::optional(Kind::Mismatch) : std::nullopt;
    });
    Case start = haystack(random);
    for_each<Compute>(start.program.statements, [](Compute& each) { each.placement.stream = 1; });
    Rig rig(runtime, backend, start);
    auto& reducer = rig.reducer;
    const Repro repro = reducer.reduce();
    EXPECT_THAT(print_program(repro.candidate.program),
                ::testing::ContainsRegex("stall 100ms\n[a-z0-9]+ = reverse"));
    EXPECT_EQ(statement_count(repro.candidate), 4);
  }
}

TEST(Reducer, AStallOnAnOutputReplacesStatementsThatOnlyPassTime) {
  const Capabilities backend = every_capability();
  for (int seed = 0; seed < 4; ++seed) {
    Random random(seed);
    // A stall just before the output wins the race. So does luck, if the program is long.
    Double runtime([&](const Program& program) -> std::optional<Kind> {
      const Block& block = program.statements;
      const auto output = std::ranges::find_if(block, &Statement::is<Output>);
      const bool won = features_of(program).has(Feature::Streams) &&
                       ((output - 1)->is<Stall>() || block.size() > 80 || random.chance(0.5));
      return won ? std::optional(Kind::Mismatch) : std::nullopt;
    });
    Case start = case_of("x = input u8[1] seed=1 on s1\noutput x\nstall 1ms");
    start.program.statements.resize(150, {Collect{}});
    Rig rig(runtime, backend, start);
    auto& reducer = rig.reducer;
    reducer.shrink();
    EXPECT_THAT(print_program(reducer.best().program), HasSubstr("stall 100ms\noutput x"));
    EXPECT_LE(statement_count(reducer.best()), 4);
  }
}

TEST(Reducer, ItBacksOutOfACaseThatFailsOnlyOnAUsedWorker) {
  const Capabilities backend = every_capability();
  for (int seed = 0; seed < 4; ++seed) {
    Random random(seed);
    // The bug needs both ops, but once a worker has run a longer program the `reverse` will do.
    Double runtime([&](const Program& program) {
      const bool used = runtime.longest_seen > program.statements.size();
      const bool fails = has_op(program, Op::Reverse) && (has_op(program, Op::Not) || used);
      return fails ? std::optional(Kind::Mismatch) : std::nullopt;
    });
    Case start = haystack(random);
    Rig rig(runtime, backend, start);
    std::ostringstream unread;
    Console console(unread);
    const Scratch folder;
    const Repro repro = CaseReduction{rig.subject, rig.tester, {}, folder / "t.case"}.reduce(
        start, {1, 1}, console);
    EXPECT_EQ(repro.tally.rate(), 1);
    EXPECT_LE(statement_count(repro.candidate), 5) << print_case(repro.candidate);
    EXPECT_EQ(read_case(folder / "t.case").program, repro.candidate.program);
  }
}

TEST(Reducer, ItStartsFewWorkersWhereTheirPastDoesNotMatter) {
  const Capabilities backend = every_capability();
  Random random(1);
  Double runtime([](const Program& program) {
    return has_op(program, Op::Reverse) ? std::optional(Kind::Mismatch) : std::nullopt;
  });
  Case start = haystack(random);
  Rig rig(runtime, backend, start);
  auto& reducer = rig.reducer;
  reducer.reduce();
  EXPECT_EQ(runtime.restarts, 2);
}

TEST(Reducer, SeveralWorkersShareTheWorkOfShortPassesAndReachTheSameCase) {
  const Capabilities backend = every_capability();
  const auto verdict = [](const Program& program) {
    const bool fails = has_op(program, Op::Reverse) && has_op(program, Op::Not);
    return fails ? std::optional(Kind::Mismatch) : std::nullopt;
  };
  for (int seed = 0; seed < 5; ++seed) {
    Random random(seed);
    const Case start = haystack(random);
    Double only(verdict);
    Rig alone(only, backend, start);
    alone.reducer.shrink();

    std::array workers{Double(verdict), Double(verdict), Double(verdict)};
    CaseSubject subject({workers.data(), &workers[1], &workers[2]}, backend);
    const Tester tester(subject, {Kind::Mismatch});
    const CaseCandidates candidates(subject, Kind::Mismatch);
    Reducer<Case> together(start, {1, 1}, candidates, tester);
    together.shrink();
    EXPECT_EQ(print_case(together.best()), print_case(alone.reducer.best()));

    // Every candidate is refused from here on, and no pass has more than a few.
    for (Double& worker : workers) {
      worker.executions = 0;
    }
    together.shrink();
    EXPECT_GT(workers[2].executions, 0);
    EXPECT_LE(workers[0].executions, workers[2].executions + 1);
  }
}

TEST(Reducer, AnErrorInAPackedCaseIsTracedToItsOwnProgramFirst) {
  Capabilities backend = every_capability();
  backend.pack = 40;
  Double runtime([](const Program& program) {
    return has_op(program, Op::Reverse) ? std::optional(Kind::Error) : std::nullopt;
  });
  Rig rig(runtime, backend,
          case_of("a = input i32[4] seed=1\nb = neg a\nc = input i32[5] seed=2\nd = reverse c\n"
                  "e = neg c\nf = input i32[6] seed=3\ng = neg f\noutput b d\noutput e g"),
          Kind::Error);
  rig.reducer.raise_rate();
  EXPECT_EQ(print_program(rig.reducer.best().program),
            "c = input i32[5] seed=2\nd = reverse c axis=0\ne = neg c\noutput d\noutput e\n");
}

TEST(Reducer, ItFindsASizeWhereFailureIsNotMonotone) {
  Sim sim({"scan-boundary"});
  Case start = case_of(
      "x = input f64[3,1025] seed=9\ny = neg x\nz = scan y axis=1\nw = mul z x\noutput w y");
  Rig rig(*sim.runner, sim.target.capabilities(), start);
  auto& reducer = rig.reducer;
  reducer.shrink();
  EXPECT_THAT(print_program(reducer.best().program),
              ::testing::MatchesRegex(
                  ". = input i32\\[33\\] seed=1\nz = scan . axis=0 with=add\noutput z\n"));
}

TEST(Reducer, ItFindsTheLeastSizeThatFailsInFewCandidates) {
  const Capabilities backend = every_capability();
  for (const int64_t least : {40, 117, 700, 3000}) {
    std::set<std::string> tried;
    Double runtime([&](const Program& program) {
      tried.insert(print_program(program));
      const bool fails = has_op(program, Op::Reverse) && extents_in(program.statements)[0] >= least;
      return fails ? std::optional(Kind::Mismatch) : std::nullopt;
    });
    Rig rig(runtime, backend, case_of("x = input i32[5000] seed=1\ny = reverse x\noutput y"));
    rig.reducer.shrink();
    EXPECT_EQ(extents_in(rig.reducer.best().program.statements)[0], least);
    EXPECT_LT(tried.size(), 80) << least;
  }
}

TEST(Reducer, ANurseryOrACapThatOnlyCausesACollectionIsSpelledOut) {
  Sim sim({"early-release"});
  for (const std::string setting : {"nursery 8KiB\n", "cap 8KiB\n"}) {
    Case start = case_of(setting +
                         "x = input i32[1024] seed=1\nstall 1ms\ny = add x x on s1\ndrop x\n"
                         "z = fill i32[1024] 7\noutput y");
    Rig rig(*sim.runner, sim.target.capabilities(), start);
    auto& reducer = rig.reducer;
    reducer.shrink();
    EXPECT_THAT(features_of(reducer.best().program).names(),
                ElementsAre("early-release", "streams", "stall"));
  }
}

TEST(Reducer, AnOomIsNotReducedToOneThatTheContractAllows) {
  Sim sim({"no-eviction"});
  Case start =
      case_of("cap 20KiB\nx = input i32[2000] seed=1\ny = neg x\nz = neg y\nw = neg z\noutput w");
  Rig rig(*sim.runner, sim.target.capabilities(), start, Kind::Oom);
  auto& reducer = rig.reducer;
  reducer.shrink();
  EXPECT_LE(statement_count(reducer.best()), 5);
  EXPECT_EQ(sim.run(reducer.best()).kind, Kind::Oom);
  const Verdict correct = Sim().run(reducer.best());
  EXPECT_FALSE(correct.kind || correct.excused);
}

TEST(Reducer, KeepsOnlyTheValueThatMattersWhereverItStands) {
  Double runtime([](const Program& program) {
    const bool has_it = print_case({.program = program}).find("77") != std::string::npos;
    return has_it ? std::optional(Kind::Mismatch) : std::nullopt;
  });
  const Capabilities backend = every_capability();
  for (const std::string values : {"77,2,3,4,5,6,7", "1,2,3,4,77,6,7", "1,2,3,4,5,6,77"}) {
    Rig rig(runtime, backend, case_of("x = input i32[7] values=[" + values + "]\noutput x"));
    rig.reducer.shrink();
    EXPECT_THAT(print_case(rig.reducer.best()), HasSubstr("values=[77]")) << values;
  }
}

TEST(Passes, EachGivesAProgramThatIsValidOrRefusedAndSometimesNew) {
  Capabilities backend = every_capability();
  backend.calls["input"] = {"set"};
  const CaseSource source({backend}, 1);
  Random random(1);
  std::map<std::string_view, int> useful;
  for (int i = 0; i < 300; ++i) {
    const Program start = source(i).generated.program;
    backend.lazy = i % 2 == 0;
    for (const ProgramPass& pass : program_passes()) {
      const auto count = static_cast<int64_t>(pass.count(start));
      const int64_t first = count == 0 ? 0 : random.between(0, count - 1);
      Program edited = start;
      try {
        if (count > 0) {
          pass.apply(
              {edited, static_cast<size_t>(first),
               static_cast<size_t>(pass.chunked ? random.between(first + 1, count) : first + 1),
               backend});
        }
        validate(edited);
        useful[pass.name] += edited != start ? 1 : 0;
      } catch (const InvalidProgram&) {
        continue;
      }
    }
  }
  for (const ProgramPass& pass : program_passes()) {
    EXPECT_GT(useful[pass.name], 0) << pass.name;
  }
}

TEST(Outline, AnIdIgnoresNamesSizesAndSeeds) {
  const auto id = [](const std::string& lines, const char* backend = "b") {
    return finding_id(backend, outline_of(case_of(lines).program, {Kind::Mismatch}, false));
  };
  const std::string scan = "x = input i32[33] seed=1\ny = scan x\noutput y";
  EXPECT_EQ(id(scan), id("p = input i32[1025] seed=9\nq = scan p\noutput q"));
  EXPECT_NE(id(scan), id("x = input i32[33] seed=1\ny = fold x\noutput y"));
  EXPECT_NE(id(scan), id("poison\n" + scan));
  EXPECT_NE(id(scan), id(scan, "another"));
}

TEST(Reducer, AComputedNanBecomesTheInputThatItsTextDescribes) {
  for (const std::string type : {"f32", "f64"}) {
    Case edited = case_of("x = input " + type + "[2] values=[nan,-1]\nv = neg x\noutput v");
    replace_by_values(edited.program.statements, {}, &Statement::is<Compute>);
    const auto bytes_of = [](const Case& each) {
      Bytes bytes;
      for_each<Input>(each.program.statements,
                      [&](const Input& input) { append_data(input.data[0], input.type, bytes); });
      return bytes;
    };
    const std::string text = print_case(edited);
    EXPECT_THAT(text, HasSubstr("values=[nan,1]"));
    EXPECT_EQ(bytes_of(edited), bytes_of(case_of(text.substr(text.find('\n'))))) << text;
  }
}

TEST(Reducer, ItFollowsTheLaunchThatALazyRuntimeHasToHold) {
  Capabilities backend = every_capability();
  backend.lazy = true;
  backend.streams = 1;
  // It launches each value in turn, and fails if the one that is held is the `reverse`.
  Double runtime([](const Program& program) -> std::optional<Kind> {
    Block values = program.statements;
    std::erase_if(values, std::not_fn(is_value_statement));
    bool held = false;
    for_each<Stall>(program.statements, [&](const Stall& stall) {
      held |=
          stall.launch < std::ssize(values) && has_op({{}, {values[stall.launch]}}, Op::Reverse);
    });
    const bool collects = std::ranges::any_of(program.statements, &Statement::is<Collect>);
    return held && collects ? std::optional(Kind::Mismatch) : std::nullopt;
  });
  std::string lines = "v0 = input u8[8] seed=1\n";
  for (int i = 1; i < 30; ++i) {
    lines += fmt::format("v{} = {} v{}\n", i, i == 20 ? "reverse" : "not", i - 1);
  }
  Rig rig(runtime, backend, case_of(lines + "collect launch=21\nstall 1ms launch=20\noutput v29"));
  auto& reducer = rig.reducer;
  reducer.raise_rate();
  reducer.shrink();
  EXPECT_EQ(statement_count(reducer.best()), 5) << print_case(reducer.best());
  EXPECT_THAT(print_case(reducer.best()), HasSubstr("stall 100ms launch=1\n"));
}

}  // namespace
}  // namespace gpufuzz::testing
