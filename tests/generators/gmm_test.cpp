#include "program/files.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

/// The input of accelerate-llvm#111's test: D=2, K=5, N=1000, gamma=1, m=0, and all else -1.
std::string founding_gmm(const Scratch& folder) {
  std::string text = "2 5 1000\n";
  for (int i = 0; i < 5 + 10 + 15 + 2000; ++i) {
    text += "-1\n";
  }
  EXPECT_EQ(
      run_gpufuzz(folder, {"import", "gmm", folder.write("in.txt", text + "1 0\n"), "-o", "g.case"})
          .status,
      0);
  return folder / "g.case";
}

TEST(Gmm, CheckAcceptsRoundingAndRejectsTheFoundingBug) {
  const Scratch folder;
  const std::string path = founding_gmm(folder);
  const auto check = [&](double alpha, double icf, double mean) {
    nlohmann::json outputs{{"d_alphas", std::vector(5, alpha)}, {"d_means", std::vector(10, 0.0)}};
    outputs["d_means"][3] = mean;
    outputs["d_icf"] = std::vector(5, std::vector{icf, icf, -1.0});
    return run_gpufuzz(folder,
                       {"check", path, "--outputs", folder.write("o.json", outputs.dump())});
  };
  EXPECT_EQ(check(-1.9073486e-3, 200.13342, 0).status, 0);
  EXPECT_EQ(check(-4.5776367e-5, 200.13528, 0).status, 0);
  EXPECT_EQ(check(0, 200.3, 0).status, 1);
  const Finished bug = check(0, 200.135335, 6.770671);
  EXPECT_EQ(bug.status, 1);
  EXPECT_THAT(bug.out, HasSubstr("d_means[1,1] is 6.770671, expected"));
}

TEST(Gmm, AFailingFullGradientReducesToAFewStatements) {
  const Scratch folder;
  ASSERT_EQ(
      run_gpufuzz(folder, {"--from", founding_gmm(folder), "--backend", "builtin:sim", "--fault",
                           "early-release", "--seed", "1", "--no-reduce", "--max-findings", "1"})
          .status,
      1);
  const auto finding = read_summary(folder / "gpufuzz-out")["findings"][0];
  EXPECT_GT(finding["statements"], 100);
  const std::string original = folder / ("gpufuzz-out/" + finding["original"].get<std::string>());
  const Finished reduced = run_gpufuzz(folder, {"--reduce", original, "-o", "small.case"});
  EXPECT_EQ(reduced.status, 0);
  EXPECT_THAT(reduced.out, ::testing::ContainsRegex(" ([1-9]|10) statements, fails 20/20"));
  EXPECT_EQ(run_gpufuzz(folder, {"replay", "small.case", "--fault", "none"}).status, 0);
}

TEST(Gmm, ABrokenFileIsRefusedWithItsLine) {
  const Scratch folder;
  const auto import = [&](const std::string& text) {
    return run_gpufuzz(folder, {"import", "gmm", folder.write("in.txt", text), "-o", "g.case"});
  };
  expect_refusal(import("1 1 1\n0\n0\n"), 2, "in.txt:3: the file ends before the end of the icf");
  expect_refusal(import("1 1 1\n0\nx\n0\n0\n1 0\n"), 2, "in.txt:3: 'x' is not a value");
  expect_refusal(import("1 1 1\n0\n0\n0\n0\n1 0\n7\n"), 2, "in.txt:7: there are more numbers");
  expect_refusal(import("9999 9999 9999\n"), 2, "in.txt:1: K x N x D is past the limit");
  EXPECT_FALSE(std::filesystem::exists(folder / "g.case"));
}

/// The folder's README lists each file's results as indented lines that start with an output's
/// name.
TEST(Gmm, AdBenchFilesGiveTheirPublishedResults) {
  const std::string data = source_file("../shared/adbench/");
  if (!std::filesystem::exists(data)) {
    GTEST_SKIP() << "the ADBench files are not in " << data;
  }
  const Scratch folder;
  const std::string readme = read_text_file(data + "README.md");
  nlohmann::json outputs;
  std::string name;
  size_t index = 0;
  int compared = 0;
  for (const std::string_view line : split(readme, '\n')) {
    if (line.starts_with('`') && line.find(".txt`") != std::string::npos) {
      const std::string file = data + std::string(split(line, '`')[1]);
      ASSERT_EQ(
          run_gpufuzz(folder, {"import", "gmm", file, "--dtype", "f64", "-o", "g.case"}).status, 0);
      outputs = nlohmann::json::parse(run_gpufuzz(folder, {"eval", "g.case", "--json"}).out);
    }
    for (const std::string& word : line.starts_with("    ") ? split_command(line) : Names()) {
      if (const auto published = parse_number<double>(word)) {
        EXPECT_NEAR(outputs[name]["values"][index].get<double>(), *published, 1e-8)
            << name << index;
        EXPECT_LT(outputs[name]["radii"][index++].get<double>(), 1e-7);
        ++compared;
      } else {
        name = word;
        index = 0;
      }
    }
  }
  EXPECT_EQ(compared, 25);
}

}  // namespace
}  // namespace gpufuzz::testing
