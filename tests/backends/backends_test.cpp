#include <regex>

#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

/// Runs on each backend that this machine has, and skips the others.
class EachBackend : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (const std::string why = why_missing(GetParam()); !why.empty()) {
      GTEST_SKIP() << why;
    }
  }

  Finished gpufuzz(std::vector<std::string> arguments) const {
    arguments.insert(arguments.end(), {"--backend", GetParam()});
    return run_gpufuzz(folder, arguments);
  }

  /// Campaigns on these are meant to find something; see docs/accelerate.md and docs/sycl.md.
  bool has_real_bugs() const {
    return GetParam() == "accelerate:ptx" || GetParam() == "accelerate:native" ||
           GetParam() == "tinygrad:cpu" ||
           (GetParam() == "sycl:cuda" &&
            gpufuzz({"replay", source_file("corpus/sycl/second-reader.case")}).status == 1);
  }

  Scratch folder;
};

TEST_P(EachBackend, GetsEveryOpRight) {
  if (GetParam().starts_with("torch-compile")) {
    GTEST_SKIP() << "that takes hundreds of compilations, of the calls that torch is checked with";
  }
  if (GetParam().starts_with("tinygrad")) {
    GTEST_SKIP() << "that takes over a minute; ci/checks/tinygrad does it";
  }
  if (!has_real_bugs()) {
    const Finished doctor = gpufuzz({"doctor", "--corpus", source_file("corpus")});
    EXPECT_EQ(doctor.status, 0) << doctor.out << doctor.err;
    EXPECT_THAT(doctor.out, HasSubstr("ok     scatter_add"));
    return;
  }
  const Finished doctor = gpufuzz({"doctor"});
  EXPECT_THAT(doctor.out, HasSubstr("ok     scatter_add"));
  if (GetParam().starts_with("accelerate") &&
      gpufuzz({"replay", source_file("corpus/accelerate/half-constant.case")}).status == 1) {
    const std::regex known("WRONG  \\w+ f16|WRONG  fold .*RMWOperation");
    EXPECT_THAT(std::regex_replace(doctor.out, known, ""), Not(HasSubstr("WRONG")));
  } else {
    // Their other bugs need several statements, so they cannot show in a single op.
    const size_t end_of_ops = doctor.out.rfind('\n', doctor.out.find("whole programs"));
    EXPECT_THAT(doctor.out.substr(0, end_of_ops), Not(HasSubstr("WRONG")));
  }
}

TEST_P(EachBackend, RaisesNoFalseAlarm) {
  if (has_real_bugs()) {
    GTEST_SKIP() << "it has real bugs";
  }
  const bool slow = GetParam().starts_with("accelerate");
  const int cases = GetParam().starts_with("torch-compile")  ? 3
                    : GetParam().starts_with("jax")          ? 40
                    : slow || GetParam().starts_with("cupy") ? 100
                    : GetParam().starts_with("julia")        ? 500
                                                             : 3000;
  const Finished campaign =
      gpufuzz({"--seed", "1", "--cases", std::to_string(cases), "--corpus", source_file("corpus")});
  EXPECT_EQ(campaign.status, 0) << campaign.out << campaign.err;
  const auto summary = read_summary(folder / "gpufuzz-out");
  EXPECT_EQ(summary["cases"], cases);
  EXPECT_EQ(summary["lost_cases"], 0);
  EXPECT_GT(summary["stress"][slow ? "tiny-nursery" : "early-release"], 0);
}

TEST_P(EachBackend, AgreesOnInfinitiesNansAndSubnormalNumbers) {
  const std::string path = folder.write("edges.case", R"(gpufuzz 1
x = input f32[8] values=[nan,inf,-inf,0,-0,1e-42,3e38,-1]
y = input f32[8] values=[1,-inf,2,0,5,1e-42,3e38,nan]
a = add x y
b = mul x y
c = div x y
d = max x y
e = lt x y
f = exp x
g = log x
h = sqrt x
i = scan y
j = fold x with=min
k = cast x to=bool
output a b c d e f g h i j k
)");
  const Finished replay = gpufuzz({"replay", path, "--runs", "2"});
  EXPECT_EQ(replay.status, 0) << replay.out << replay.err;
}

INSTANTIATE_TEST_SUITE_P(Backends, EachBackend, ::testing::ValuesIn(backend_names()),
                         [](const auto& each) {
                           std::string name = each.param;
                           std::ranges::replace(name, ':', '_');
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

class Careless : public EachBackend {};
INSTANTIATE_TEST_SUITE_P(OnTheGpu, Careless,
                         ::testing::Values("torch:cuda", "cupy:cuda", "sycl:cuda", "julia:cuda"));

TEST_P(Careless, AUserIsCaught) {
  const Finished campaign =
      gpufuzz({"--careless", "--seed", "1", "--jobs", "1", "--max-findings", "1", "--no-reduce"});
  EXPECT_EQ(campaign.status, 1) << campaign.out << campaign.err;
  EXPECT_THAT(campaign.out, HasSubstr("positive control"));
}

TEST(Sim, ARunDependsOnTheTextAlone) {
  Sim fresh({"missing-wait"});
  Sim used({"missing-wait"});
  const Case racy = case_of("stall 1ms\nx = input i32[9] seed=1\ny = add x x on s1\noutput y");
  EXPECT_FALSE(used.run(case_of("x = input i32[9] seed=1\ny = add x x\noutput y")).kind);
  EXPECT_EQ(used.run(racy).detail, fresh.run(racy).detail);
  EXPECT_THAT(fresh.run(racy).detail, HasSubstr("y[0] is 0, expected 114"));
}

TEST(Sim, AStallEndsInSimulatedTime) {
  Sim sim({"early-release"});
  const auto fails_with = [&](const std::string& stall) {
    return sim
        .run(
            case_of("x = input i32[9] seed=1\n" + stall +
                    "\ny = add x x on s1\nr = loop 50 p=x {\nq = add p p\nu = sub q p\nyield u\n}\n"
                    "drop x\ndrop r\ncollect\nz = fill i32[9] 7\n"
                    "z2 = loop 150 s=z {\nw = neg s\nyield w\n}\noutput y"))
        .kind.has_value();
  };
  EXPECT_TRUE(fails_with("stall 20ms"));
  EXPECT_FALSE(fails_with("stall 100us"));
  EXPECT_FALSE(fails_with("stall 20ms launch=1"));
}

TEST(Example, IsUnder200LinesAndPassesTheDoctorAndACampaign) {
  const Scratch folder;
  const std::string path = source_file("backends/example/worker.py");
  EXPECT_LT(std::stoi(run_command(folder, {"wc", "-l", path}).out), 200);
  const std::string command = "python3 " + shell_quote(path);
  EXPECT_EQ(run_gpufuzz(folder, {"doctor", "--worker", command}).status, 0);
  EXPECT_EQ(run_gpufuzz(folder, {"--worker", command, "--seed", "1", "--cases", "300"}).status, 0);
}

TEST(Doctor, NamesTheOpThatAWorkerGetsWrong) {
  const Scratch folder;
  const Finished doctor = run_gpufuzz(
      folder, {"doctor", "--worker", altered_example(folder, "operator.sub", "operator.add")});
  EXPECT_EQ(doctor.status, 1);
  EXPECT_THAT(doctor.out, HasSubstr("WRONG  sub i32: mismatch"));
  EXPECT_THAT(doctor.out, HasSubstr("ok     mul: i32 i64 f64"));

  // The reducer would turn f64 into a simpler type that fails too.
  const size_t start = doctor.out.find("gpufuzz 1", doctor.out.find("WRONG  sub f64"));
  const std::string printed = doctor.out.substr(start, doctor.out.find("\nok ", start) - start);
  EXPECT_THAT(printed, ::testing::ContainsRegex("input f64.* = sub "));
  const Finished replay =
      run_gpufuzz(folder, {"replay", folder.write("printed.case", printed), "--worker",
                           altered_example(folder, "operator.sub", "operator.add")});
  EXPECT_EQ(replay.status, 1) << printed << replay.err;
}

TEST(Doctor, GoesOnPastAKnownBugAndStillFailsOnAnother) {
  const Scratch folder;
  const std::string worker = altered_example(folder, "operator.sub", "operator.add");
  const std::string bug = folder.write(
      "sub.case",
      "gpufuzz 1\nx = input i32[4] seed=1\ny = input i32[4] seed=2\nz = sub x y\noutput z\n");
  ASSERT_EQ(
      run_gpufuzz(folder, {"corpus", "add", bug, "--worker", worker, "--corpus", "bugs"}).status,
      0);
  const auto doctor = [&](const std::string& command) {
    return run_gpufuzz(folder, {"doctor", "--worker", command, "--corpus", "bugs"});
  };
  const Finished known = doctor(worker);
  EXPECT_EQ(known.status, 0) << known.out;
  EXPECT_THAT(known.out,
              ::testing::AllOf(HasSubstr("known  sub i32: bugs/sub.case"),
                               Not(HasSubstr("ok     sub")), HasSubstr("ok     whole programs"),
                               HasSubstr("nothing wrong apart from known bugs")));

  const Finished other = doctor(altered_example(folder, "operator.mul", "operator.add"));
  EXPECT_EQ(other.status, 1);
  EXPECT_THAT(other.out, ::testing::AllOf(HasSubstr("bugs/sub.case excuses nothing"),
                                          HasSubstr("WRONG  mul i32"), Not(HasSubstr("known  "))));
  expect_refusal(run_gpufuzz(folder, {"doctor", "--worker", worker, "--corpus", "nowhere"}), 2,
                 "nowhere");
}

TEST(Doctor, KeepsToTheOpsThatItIsGiven) {
  const Scratch folder;
  const std::string worker = altered_example(folder, "operator.sub", "operator.add");
  const auto doctor = [&](const char* flag, const char* ops) {
    return run_gpufuzz(folder, {"doctor", "--worker", worker, flag, ops});
  };
  const Finished only = doctor("--op", "Mul,neg");
  EXPECT_EQ(only.status, 0);
  EXPECT_THAT(only.out, ::testing::AllOf(HasSubstr("ok     mul"), Not(HasSubstr("ok     add"))));
  EXPECT_EQ(doctor("--op", "sub").status, 1);
  const Finished rest = doctor("--skip-op", "sub");
  EXPECT_EQ(rest.status, 0) << rest.out;
  EXPECT_THAT(rest.out, HasSubstr("ok     whole programs"));
  expect_refusal(doctor("--op", "sort"), 2, "example does not declare sort");
}

}  // namespace
}  // namespace gpufuzz::testing
