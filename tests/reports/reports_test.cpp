#include "program/files.h"
#include "reports/escape.h"
#include "reports/html/pictures.h"
#include "reports/summary.h"
#include "tests/support/cases.h"
#include "tests/support/running.h"

namespace gpufuzz::testing {
namespace {

using ::testing::Contains;

constexpr const char* kHostile =
    "=1+1 <script>alert(1)<b> ]]> $(touch pwned) 'a' \"b\" | ``` &amp;";

nlohmann::json parsed_reports(const Scratch& folder, const std::string& out) {
  const Finished read =
      run_command(folder, {"python3", source_file("tests/reports/read_reports.py"), out});
  EXPECT_EQ(read.err, "");
  return nlohmann::json::parse(read.out);
}

/// Replays a corpus with that text in a case's name, a comment, a note, a link, the worker's
/// command, version, error and log, and the result folder's name. Returns that name.
std::string replay_hostile_corpus(const Scratch& folder) {
  std::string text = kHostile;
  const std::string name = text + ".case";
  folder.write("c/" + name,
               "gpufuzz 1\n# " + text + "\nx = input i32[2] seed=1\ny = neg x\noutput y\n");
  folder.write(
      "c/manifest.csv",
      "case,expect,link,note\n" + format_csv_row({name, "pass", "javascript:" + text, text}, ','));
  const std::string worker = altered_example(folder, "            try:\n", R"(            try:
                os.write(2, os.fsencode(os.environ["TEXT"]) + b"\n```\n<script>\x00\x1b[2J\xff\n")
                raise KeyError(os.environ["TEXT"])
)");
  const Finished replay =
      run_gpufuzz(folder, {"replay", "c", "--out", text, "--worker",
                           "env " + shell_quote("TEXT=" + text) + " " + worker});
  EXPECT_EQ(replay.status, 1) << replay.out << replay.err;
  return text;
}

TEST(Reports, HostileTextStaysTextInEachOfThemAndInEveryCommand) {
  const Scratch folder;
  const std::string text = replay_hostile_corpus(folder);
  ASSERT_EQ(run_gpufuzz(folder, {"merge", text, "--out", text + " merged"}).status, 1);
  for (const std::string& out : {text, text + " merged"}) {
    const auto reports = parsed_reports(folder, out);
    EXPECT_THAT(reports["tags"], Not(Contains("script")));
    for (const std::string link : reports["links"]) {
      EXPECT_THAT(link, ::testing::MatchesRegex("[-#%./A-Za-z0-9]+"));
    }
    const std::string page = reports["page"];
    for (const std::string& shown : {"Note" + text, "Casec/" + text, "# " + text, "log" + text}) {
      EXPECT_THAT(page, HasSubstr(shown));
    }
    EXPECT_THAT(reports["tests"][0]["name"].get<std::string>(), HasSubstr(text));
    EXPECT_THAT(reports["tests"][0]["text"].get<std::string>(), HasSubstr("log:\n" + text));
    EXPECT_EQ(reports["rows"][0]["note"], "'" + text);
    EXPECT_THAT(reports["prose"].get<std::string>(), Not(HasSubstr("<")));
    EXPECT_THAT(reports["prose"].get<std::string>(), HasSubstr(R"(\]\]&gt; \$(touch pwned))"));

    ASSERT_EQ(reports["commands"].size(), 4);
    EXPECT_EQ(reports["commands"][0], reports["rows"][0]["replay"]);
    EXPECT_EQ(run_command(folder, {"sh", "-c", reports["commands"][0]}).status, 1);
    for (const std::string command : reports["commands"]) {
      EXPECT_THAT(run_command(folder, {"sh", "-c", "printf '[%s]' " + command}).out,
                  HasSubstr("[" + out + "/"));
    }
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "pwned"));
}

TEST(Reports, DrawNoTimelineForARuntimeThatPicksItsOwnOrder) {
  const Scratch folder;
  const std::string worker = altered_example(
      folder, "\nif __name__", "\nHELLO['lazy'] = True\nELEMENTWISE['neg'] = abs\nif __name__");
  folder.write("t.case", "gpufuzz 1\nx = input i32[2] seed=1\ny = neg x\ncollect\noutput y\n");
  ASSERT_EQ(run_gpufuzz(folder, {"replay", "t.case", "--worker", worker, "--out", "a"}).status, 1);
  ASSERT_EQ(run_gpufuzz(folder, {"merge", "a", "--out", "b"}).status, 1);
  for (const char* out : {"a", "b"}) {
    const std::string page = parsed_reports(folder, out)["page"];
    EXPECT_THAT(page, HasSubstr("picks its own order"));
    EXPECT_THAT(page, Not(HasSubstr("Timeline")));
  }
}

TEST(Reports, ShowTheScriptAndATimelineOnlyWhereOrderMatters) {
  const Scratch folder;
  const auto page_for = [&](const std::string& lines) {
    folder.write("f.case", "gpufuzz 1\n" + lines);
    folder.write("repro.py", "y = x < 1\n");
    write_summary(
        {.findings = {{.reduced = "f.case", .files = {{std::string(kScriptLabel), "repro.py"}}}}},
        folder.path());
    return read_text_file(folder / "report.html");
  };
  const std::string plain = page_for("x = iota i32[2]\ny = neg x inplace\noutput y");
  EXPECT_THAT(plain, HasSubstr("<pre>y = x &lt; 1\n</pre>"));
  EXPECT_THAT(plain, Not(HasSubstr("Timeline")));
  EXPECT_THAT(page_for("x = iota i32[2]\ny = neg x on s1\noutput y"), HasSubstr("Timeline"));
  EXPECT_THAT(page_for(kEarlyRelease), HasSubstr("Timeline"));
}

TEST(Reports, TheMarkerBetweenRunsIsRecognised) {
  const Scratch folder;
  const std::string worker = altered_example(folder, "operator.neg", "lambda x: 0x5A5A5A5A");
  folder.write("t.case", "gpufuzz 1\nx = input i32[2] seed=1\ny = neg x\noutput y\n");
  run_gpufuzz(folder, {"reduce", "t.case", "--worker", worker, "-o", "small.case"});
  EXPECT_THAT(read_text_file(folder / "small.case"), HasSubstr("look like the marker 0x5a"));
}

TEST(Reports, AgreeOnWhatIsNewAndWhatIsKnown) {
  const Scratch folder;
  folder.write("c/race.case", std::string("gpufuzz 1\nbackend builtin:sim\n") + kEarlyRelease);
  folder.write("c/manifest.csv",
               "case,backend,fault,expect\nrace.case,,early-release,mismatch\nrace.case,,early-"
               "release,pass\n"
               "race.case,,none,mismatch\nrace.case,builtin:cuda,,pass\n");
  run_gpufuzz(folder, {"replay", "c", "--out", "o"}, {{"CUDA_VISIBLE_DEVICES", ""}});
  const auto reports = parsed_reports(folder, "o");
  Names results;
  for (const auto& test : reports["tests"]) {
    results.push_back(test["result"]);
  }
  EXPECT_THAT(results, ElementsAre("failure", "skipped", "system-out", "skipped", "system-out"));
  EXPECT_EQ(reports["suite"]["tests"], "5");
  EXPECT_EQ(reports["suite"]["failures"], "1");
  EXPECT_EQ(reports["rows"][0]["known"], "false");
  EXPECT_EQ(reports["rows"][1]["known"], "true");
  EXPECT_THAT(reports["page"].get<std::string>(), HasSubstr("was expected to fail on builtin:sim"));
  EXPECT_THAT(reports["prose"].get<std::string>(),
              ::testing::StartsWith("# gpufuzz: 1 new finding\n"));
}

TEST(Reports, ASummaryReadsBackAsItWasWritten) {
  const Scratch folder;
  run_command(folder, gpufuzz_command("--backend builtin:sim --fault device-heap-leak,missing-wait "
                                      "--seed 1 --max-findings 2 --out o"));
  write_progress(load_summary(folder / "o"), folder.path());
  auto [written, again] = std::pair(read_summary(folder / "o"), read_summary(folder.path()));
  for (auto* json : {&written, &again}) {
    json->erase("undetermined_share");  // Shares are rounded on the way to sums and back.
    json->erase("families");
  }
  EXPECT_EQ(written, again);
  EXPECT_THAT(written.dump(), HasSubstr(R"("memory":[[0,)"));
  EXPECT_THAT(written.dump(), HasSubstr(R"("closeup":[[)"));
}

TEST(Reports, MarkdownFitsAStepSummaryHoweverMuchWasFound) {
  const Scratch folder;
  folder.write("f.case", std::string("gpufuzz 1\n") + kEarlyRelease);
  Summary summary;
  summary.findings.assign(300, {.id = "id", .reduced = "f.case", .detail = std::string(1000, '<')});
  write_summary(summary, folder.path());
  EXPECT_LT(std::filesystem::file_size(folder / "summary.md"), 1 << 20);
  EXPECT_THAT(read_text_file(folder / "summary.md"),
              ::testing::ContainsRegex("report.html has [0-9]+ more"));
}

TEST(Escape, OnlyValidPrintableCharactersSurvive) {
  EXPECT_EQ(printable("a\tb\r\n\xc3\xa9\xf0\x9f\x99\x82"), "a\tb\n\xc3\xa9\xf0\x9f\x99\x82");
  for (const char* bad :
       {"\x1b", "\xff", "\xc3", "\xc0\xaf", "\xc2\x9b", "\xed\xa0\x80", "\xef\xbf\xbf"}) {
    EXPECT_THAT(printable(bad), ::testing::MatchesRegex("(\xef\xbf\xbd)+"));
  }
}

TEST(Coverage, KeepsCaseNumbersAsRunsAndInterleavesRaggedShards) {
  Coverage coverage;
  for (const uint64_t index : {4, 1, 10, 7, 16}) {
    coverage.add_case({}, index, 3);
  }
  EXPECT_EQ(describe_indices(coverage.indices), "1 to 10 in steps of 3, 16");
  EXPECT_EQ(describe_indices(interleave({{0, 30, 3}, {1, 10, 3}, {16, 16, 3}, {2, 14, 3}})),
            "0 to 12, 14, 15 to 30 in steps of 3, 16");
  EXPECT_EQ(describe_indices(interleave({{0, 9, 3}, {2, 8, 3}})),
            "0, 2 to 8 in steps of 3, 3 to 9 in steps of 3");
}

TEST(Pictures, OneWrongElementInManyIsInTheOverview) {
  const Expected expected = evaluate(case_of("x = iota f32[100000]\noutput x").program, {});
  Bytes bytes = array_to_bytes(*expected[0].array);
  store_element({.real = NAN}, DType::F32, &bytes[size_t{4} * 77'777]);
  const WrongValues values = sample_values(*compare_outputs(expected, bytes));
  EXPECT_EQ(std::ranges::count(values.overview, true, &SampledElement::wrong), 1);
  EXPECT_EQ(std::ranges::find(values.overview, true, &SampledElement::wrong)->index, 77'777);
  EXPECT_THAT(values_figure(values).html(), HasSubstr("<td class=\"wrong\">nan</td>"));
  EXPECT_THAT(values_figure(values).html(), Not(HasSubstr("\"nan\"")));
}

TEST(Pictures, AFreeIsRedOnlyIfHeldWorkNeedsTheArray) {
  const auto figure = [](const std::string& stall) {
    return streams_figure(case_of("x = iota i32[2]\n" + stall +
                                  "\ny = neg x on s1\ndrop x\nz = iota i32[2]\noutput y")
                              .program)
        .html();
  };
  EXPECT_THAT(figure("stall 1ms"), HasSubstr("cut alarm"));
  EXPECT_THAT(figure("stall 1ms launch=1"), Not(HasSubstr("cut alarm")));
  EXPECT_THAT(figure(""), Not(HasSubstr("class=\"stall\"")));
}

TEST(Console, HasColourOnATerminalUnlessItIsTurnedOff) {
  const Scratch folder;
  folder.write("\x1b[2J.case", "gpufuzz 1\nbackend builtin:sim\nx = iota i32[2]\noutput x\n");
  const auto on_terminal = [&](const char* no_colour) {
    return run_command(
               folder,
               {"sh", "-c",
                "python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' \"$0\" replay . </dev/null",
                companion_file("gpufuzz")},
               {{"TERM", "xterm"}, {"NO_COLOR", no_colour}})
        .out;
  };
  EXPECT_THAT(on_terminal(""), ::testing::StartsWith("\x1b[1;32mpassed\x1b[0m"));
  EXPECT_THAT(on_terminal("1"), ::testing::AllOf(HasSubstr("passed"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(run_gpufuzz(folder, {"replay", "."}).out, ::testing::StartsWith("passed"));
}

/// What Chromium makes of a report, in a frame of each of two widths. Null without Chromium.
nlohmann::json seen_in_browser(const Scratch& folder, const std::string& out) {
  if (run_command(folder, {"sh", "-c", "command -v chromium"}).status != 0) {
    return nullptr;
  }
  folder.write("frame.html", "<iframe width=1200 height=700 src=\"" + escape_path(out) +
                                 R"(/report.html"></iframe>
<script>onload = () => {
  const frame = document.querySelector("iframe"), page = frame.contentDocument;
  const all = (selector) => [...page.querySelectorAll(selector)];
  const outside = (shape, box = shape.getBBox(), svg = shape.closest("svg")) =>
      box.x < -1 || box.y < -1 || box.x + box.width > svg.width.baseVal.value + 1 ||
      box.y + box.height > svg.height.baseVal.value + 1;
  const seen = {first: page.body.innerText.split("\n")[0], text: page.body.innerText,
      pictures: all("details[open] svg").map((svg) => svg.ariaLabel),
      clipped: all("details[open] svg *").filter((shape) => outside(shape)).length,
      scripts: page.scripts.length,
      loaded: frame.contentWindow.performance.getEntriesByType("resource").length};
  frame.width = 380;
  seen.overflow = page.documentElement.scrollWidth - page.documentElement.clientWidth;
  document.body.textContent = "SEEN" + JSON.stringify(seen).replace(/[<>&\u00a0]/g,
      (letter) => "\\u" + letter.charCodeAt(0).toString(16).padStart(4, "0"));
}</script>)");
  // With no name resolving, the browser cannot call home.
  const Finished browser = run_command(
      folder,
      {"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
       "--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files",
       "--user-data-dir=" + folder / "profile", "--dump-dom", "file://" + folder / "frame.html"});
  const size_t start = browser.out.find("SEEN{") + 4;
  return nlohmann::json::parse(browser.out.substr(start, browser.out.find("</body>") - start));
}

TEST(Browser, ShowsTheVerdictFirstAndEachPictureWhole) {
  const Scratch folder;
  run_command(
      folder,
      gpufuzz_command(
          "--backend builtin:sim --fault early-release --seed 1 --max-findings 1 --out r/a"));
  run_gpufuzz(folder, {"replay", source_file("corpus/device-heap-leak.case"),
                       source_file("corpus/no-eviction.case"), "--out", "r/b"});
  run_gpufuzz(folder, {"merge", "r", "--out", "m"});
  const auto seen = seen_in_browser(folder, "m");
  if (seen.is_null()) {
    GTEST_SKIP() << "Chromium is not installed; ci/checks/browser installs it";
  }
  EXPECT_EQ(seen["first"], "3 new findings");
  EXPECT_THAT(seen["pictures"],
              ElementsAre("Expected and actual values", "Streams, stalls and frees",
                          "Memory in use after each pass", "Memory of the live arrays",
                          "Memory of the live arrays"));
  for (const char* shown : {"fails 20/20", "gpufuzz replay m/runs/a/", "Stress that took effect",
                            "Elements in an array", "Ops"}) {
    EXPECT_THAT(seen["text"].get<std::string>(), HasSubstr(shown));
  }
  for (const char* none : {"clipped", "overflow", "scripts", "loaded"}) {
    EXPECT_EQ(seen[none], 0) << none;
  }
}

TEST(Browser, ShowsHostileTextAsText) {
  const Scratch folder;
  const auto seen = seen_in_browser(folder, replay_hostile_corpus(folder));
  if (seen.is_null()) {
    GTEST_SKIP() << "Chromium is not installed; ci/checks/browser installs it";
  }
  EXPECT_EQ(seen["scripts"], 0);
  EXPECT_EQ(seen["overflow"], 0);
  EXPECT_THAT(seen["text"].get<std::string>(), HasSubstr(std::string("Note\n") + kHostile));
}

}  // namespace
}  // namespace gpufuzz::testing
