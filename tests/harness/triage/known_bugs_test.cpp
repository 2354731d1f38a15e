#include "harness/triage/known/manifest.h"
#include "program/files.h"
#include "program/parse.h"
#include "tests/support/nights.h"

namespace gpufuzz::testing {
namespace {

using ::testing::IsEmpty;

constexpr const char* kSecondNight = "--corpus known --seed 2 --cases 2000 --max-findings 1";
constexpr const char* kNegation = "x = input i32[3] seed=1; y = neg x; output y";

class KnownBugs : public Nights {
 protected:
  /// With the first bug accepted, a night with the bugs `tonight` has to find the last of those.
  void expect_found(const std::string& accepted, const std::string& tonight) {
    SCOPED_TRACE(accepted + " and then " + tonight);
    std::filesystem::remove_all(folder / "known");
    accept_first_finding(buggy(accepted));
    const Night second = night(kSecondNight + buggy(tonight));
    ASSERT_EQ(second.status, 1) << second.out << second.err;
    const std::string found =
        second.folder + "/" + second.findings(false)[0]["case"].get<std::string>();
    const std::string last(split(tonight, ' ').back());
    EXPECT_EQ(gpufuzz("replay " + found + buggy(last)).status, 1) << read_text_file(found);
  }
};

TEST_F(KnownBugs, OneDoesNotHideAnotherThatDiffersInOneAspect) {
  for (const auto& [known, other] : {std::pair{"mul,i32:wrong", "mul,f64:wrong"},
                                     {"fold,with=min:wrong", "fold,with=add:wrong"},
                                     {"sub,long:wrong", "sub,short:wrong"},
                                     {"sub,short:wrong", "sub,long:wrong"},
                                     {"add,inplace,scalar:wrong", "mul,inplace:wrong"},
                                     {"mul,f64:slight", "mul,f64,long:wrong"},
                                     {"abs:error-2", "abs,f64:error-700"}}) {
    expect_found(known, std::string(known) + " " + other);
  }
}

TEST_F(KnownBugs, ARowThatFailsNoMoreOrFailsOtherwiseExcusesNothing) {
  expect_found("mul,i32,long:wrong", "mul,f64:wrong");
  expect_found("mul,f64:slight", "mul,f64:wrong");
  expect_found("abs:error-2", "any:error-700");
  const Night fixed = night("--corpus known --seed 1 --cases 20" + buggy(""));
  EXPECT_EQ(fixed.status, 0);
  EXPECT_THAT(fixed.summary["findings"], IsEmpty());
  EXPECT_EQ(fixed.summary["avoided_cases"], 0);
  EXPECT_THAT(read_text_file(fixed.folder + "/summary.md"), HasSubstr("was expected to fail"));
}

TEST_F(KnownBugs, APlantedFaultDoesNotHideOneWithTheSameSymptomOrMoreStress) {
  for (const auto& [known, other] : {std::pair{"no-eviction", "late-collect"},
                                     {"late-collect", "no-eviction"},
                                     {"stale-eviction", "evict-in-flight"},
                                     {"crash", "uninitialised"}}) {
    std::filesystem::remove_all(folder / "known");
    accept_first_finding(planted(known));
    const std::string both = std::string(known) + "," + other;
    EXPECT_EQ(night("--corpus known --seed 3 --cases 5000 --max-findings 1" + planted(both)).status,
              1)
        << both;
  }
}

TEST_F(KnownBugs, AnAcceptedOneStaysKnownAndCostsLittle) {
  for (const std::string& target :
       {planted("crash"), planted("missing-wait"), planted("late-collect"), planted("pinned-reuse"),
        planted("scan-boundary"), buggy("mul,f64:slight"), buggy("sub,matrix:error-2")}) {
    std::filesystem::remove_all(folder / "known");
    const auto first = accept_first_finding(target);
    const Night second = night("--corpus known --seed 3 --cases 600" + target);
    EXPECT_EQ(second.status, 0) << second.out << second.err;
    EXPECT_EQ(second.summary["findings"][0]["id"], first["id"]);
    EXPECT_LE(second.summary["executions"], 2 * 600) << target;
    EXPECT_GT(second.summary["findings"][0]["avoided"], 0) << target;
    EXPECT_THAT(second.out, HasSubstr("steered around known bugs: "));
  }
}

TEST_F(KnownBugs, AKnownFindingShowsTonightsValuesAndRate) {
  folder.write("known/old.case",
               "gpufuzz 1\n# mismatch: y[0] is 1, expected 2; long ago\nbackend worker\nfails 3/20 "
               "mismatch\n"
               "x = input i32[1] values=[5]\ny = neg x\noutput y\n");
  folder.write("known/manifest.csv",
               "case,backend,fault,expect,link,note\nold.case,worker,,mismatch,,\n");
  const Night second = night("--corpus known --seed 1 --cases 100" + buggy("neg:wrong"));
  EXPECT_EQ(second.status, 0) << second.out;
  const auto finding = second.findings(true).at(0);
  EXPECT_EQ(finding["fails"], finding["runs"]);
  EXPECT_THAT(finding["detail"], HasSubstr("is 42, expected -5"));
  EXPECT_THAT(read_text_file(second.folder + "/report.html"),
              Not(::testing::AnyOf(HasSubstr("long ago"), HasSubstr("3/20"))));
}

TEST_F(KnownBugs, ARowIsForTheWorkerThatItNames) {
  accept(kNegation, buggy("neg:wrong"));
  EXPECT_EQ(read_manifest(folder / "known").at(0).worker_name, "buggy");
  EXPECT_EQ(night("--corpus known --seed 1 --cases 100" + buggy("neg:wrong")).status, 0);
  EXPECT_EQ(night(kSecondNight + buggy("neg:wrong renamed")).status, 1);
}

TEST_F(KnownBugs, AddTakesAnIdAndListPrintsIt) {
  const std::string target = buggy("fold,with=min:wrong");
  const std::string id = night("--seed 1 --max-findings 1" + target).summary["findings"][0]["id"];
  EXPECT_EQ(gpufuzz("corpus add " + id + " --link https://example.org/1" + target).status, 0);
  EXPECT_EQ(gpufuzz("corpus list").out,
            id + "  fold-min-mismatch.case  worker:buggy\n  signature: mismatch gross { op=fold "
                 "with=min }\n  link: https://example.org/1\n");
  expect_refusal(gpufuzz("corpus add mismatch-00000000"), 2, "has the finding mismatch-00000000");
}

TEST_F(KnownBugs, ABugOfSeveralOpsIsNamedAfterTheOneInItsCase) {
  const std::string target = " --backend builtin:sim --fault scan-boundary";
  const auto summary = night("--seed 1 --family dag --jobs 1 --max-findings 1" + target).summary;
  const std::string id = summary["findings"][0]["id"];
  EXPECT_EQ(gpufuzz("corpus add " + id).status, 0);
  EXPECT_THAT(gpufuzz("corpus list").out,
              ::testing::ContainsRegex("  (scan|scan_segments|fold_segments)-mismatch.case"));
}

TEST_F(KnownBugs, AddingAListedCaseAgainStoresItsSignatureAndKeepsItsComments) {
  write_case("x = input i32[3] seed=1; y = neg x  # ours; output y", "known/sub/a.case");
  folder.write("known/manifest.csv", "case,backend,expect\nsub/a.case,worker:buggy,mismatch\n");
  EXPECT_THAT(gpufuzz("corpus list --corpus known").out, HasSubstr("an outline"));
  EXPECT_THAT(gpufuzz("corpus add known/sub/a.case --corpus known" + buggy("neg:wrong")).out,
              HasSubstr("listed already"));
  EXPECT_THAT(
      read_text_file(folder / "known/sub/a.case"),
      ::testing::AllOf(HasSubstr("# ours"), HasSubstr("# Signature: mismatch gross { op=neg }\n")));
}

TEST_F(KnownBugs, WithABaselineOnlyARegressionIsRed) {
  const std::string flags =
      "--seed 1 --cases 300 --baseline OTHER=a=b --baseline BUGS=fold,with=min:wrong" + buggy("");
  const Night same = night(flags, {{"BUGS", "fold,with=min:wrong"}});
  EXPECT_EQ(same.status, 0) << same.out << same.err;
  EXPECT_GT(same.findings(true).at(0)["baseline"]["fails"], 0);

  const Night worse = night(flags, {{"BUGS", "fold,with=min:wrong fold,with=max:wrong"}});
  ASSERT_EQ(worse.status, 1) << worse.out << worse.err;
  EXPECT_THAT(worse.findings(false)[0]["signature"], HasSubstr("with=max"));
  EXPECT_EQ(worse.findings(false)[0]["baseline"]["fails"], 0);
  EXPECT_THAT(read_text_file(worse.folder + "/report.html"),
              HasSubstr("a regression: there it fails 0 of"));

  expect_refusal(gpufuzz("--baseline BUGS"), 2, "--baseline: 'BUGS' is not VAR=VALUE");
  expect_refusal(gpufuzz("--baseline PATH=/nowhere" + buggy("")), 3, "the baseline does not start");
}

TEST_F(KnownBugs, MergeSaysWhatIsNewStillThereAndGone) {
  const Night first = night("--seed 1 --cases 200" + buggy("neg:wrong mul,f64:slight"));
  const Night second = night("--seed 2 --cases 200" + buggy("neg:wrong abs:error-2"));
  const Night merged = night("merge " + second.folder + " --previous " + first.folder);
  for (const auto& [key, detail] :
       {std::pair{"new", "CUDA error 2"}, {"still_there", "is 42"}, {"gone", " is "}}) {
    ASSERT_EQ(merged.summary["previous"][key].size(), 1) << merged.out;
    EXPECT_THAT(merged.summary["previous"][key][0]["detail"], HasSubstr(detail));
  }
  EXPECT_THAT(merged.out, HasSubstr("1 new, 1 still there, 1 gone"));
  EXPECT_THAT(read_text_file(merged.folder + "/report.html"), HasSubstr("<td>still there</td>"));
  expect_refusal(gpufuzz("merge " + second.folder + " --previous nowhere"), 2, "nowhere");
}

TEST_F(KnownBugs, AFailureThatNeverGetsItsTurnIsKeptAndShown) {
  const Night hurried =
      night("--seed 1 --time 1s --reduce-time 0s --elements 8" + buggy("any:wrong"));
  EXPECT_EQ(hurried.status, 1);
  ASSERT_GT(hurried.summary["unsorted_cases"], 0) << hurried.out;
  const std::string kept = hurried.summary["unsorted"][0];
  EXPECT_EQ(gpufuzz("replay " + hurried.folder + "/" + kept + buggy("any:wrong")).status, 1);
  EXPECT_THAT(read_text_file(hurried.folder + "/summary.md"), HasSubstr("has no verdict on"));
}

TEST_F(KnownBugs, TheTimeSpentAddsUpToTheWorkersTime) {
  const auto summary =
      night("--seed 1 --cases 500 --jobs 2 --backend builtin:sim --fault scan-boundary").summary;
  double total = 0;
  for (const char* activity : {"start", "compile", "search", "match", "reduce", "idle"}) {
    EXPECT_GT(summary["time_spent"].at(activity), 0) << activity;
    total += summary["time_spent"][activity].get<double>();
  }
  EXPECT_GE(total, 2 * summary["seconds"].get<double>());
}

TEST_F(KnownBugs, AFailureThatNeedsALongHistoryIsReportedAsThat) {
  const Night tired = night("--seed 1 --cases 70 --elements 8 --max-findings 1" + buggy("tires"));
  ASSERT_EQ(tired.status, 1) << tired.out << tired.err;
  const auto finding = tired.summary["findings"][0];
  EXPECT_EQ(finding["id"], "error-long-history");
  EXPECT_THAT(finding["detail"], HasSubstr("earlier cases on the same worker"));
  EXPECT_LE(
      finding["statements"],
      statement_count(read_case(tired.folder + "/" + finding["original"].get<std::string>())));
  EXPECT_EQ(run_command(folder, {"sh", "-c", finding["replay"]}).status, 1);
}

}  // namespace
}  // namespace gpufuzz::testing
