#include "backends/accelerate/export.h"
#include "generators/case_source.h"
#include "program/print.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

class Accelerate : public ::testing::Test {
 protected:
  Finished export_lines(const std::string& lines, const std::string& to = "accelerate") const {
    return run_gpufuzz(folder,
                       {"export", folder.write("t.case", "gpufuzz 1\n" + lines), "--to", to});
  }

  /// Whether this machine's GHC has the module.
  bool ghc_has(const std::string& module) const {
    folder.write("Probe.hs", "import " + module + " ()\nmain = pure ()\n");
    return run_command(folder, {"sh", "-c", "ghc -fno-code Probe.hs"}).status == 0;
  }

  Finished run_exported(const std::string& text) const {
    return run_command(folder, {"runghc", folder.write("Main.hs", text)});
  }

  Scratch folder;
};

constexpr const char* kStressedLines =
    "nursery 64KiB\ncap 1MiB\npoison nan\nx = input i32[2] values=[3,4] external\n"
    "y = input f32[2] seed=1 | seed=2\nunused = neg x\nsum = add y y fused\nz = sqrt sum\n"
    "collect launch=2\nstall 70ms launch=1\noutput z\n";

TEST_F(Accelerate, DoctorSaysWhatIsMissing) {
  const Environment nowhere{{"GPUFUZZ_ACCELERATE", folder / "nothing"},
                            {"GPUFUZZ_PYTHON", folder / "nothing"}};
  EXPECT_THAT(run_gpufuzz(folder, {"doctor"}, nowhere).out, HasSubstr("with GHC and cabal"));
  expect_refusal(run_gpufuzz(folder, {"--backend", "accelerate"}, nowhere), 3,
                 "docs/accelerate.md");
}

TEST_F(Accelerate, AnExportHoldsTheCasesStressAndItsCommand) {
  const std::string text = export_lines(kStressedLines).out;
  for (const char* part : {"stall 1 70000", "(`P.elem` [2])", "stressMemory 1048576 0x7ffa5a5a",
                           "v_x <- lent ptx early", "unwanted v_x = v_unused", "A.map sqrt v_sum",
                           "(compute v_y) (compute v_y)", "./Main +RTS -A65536"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  EXPECT_THAT(export_lines(kStressedLines, "accelerate:interpreter").out, Not(HasSubstr("stall")));
}

TEST_F(Accelerate, ANoteStaysAComment) {
  const std::string text =
      export_lines("# {-# OPTIONS_GHC -F #-}\nx = input i32[1] seed=1\noutput x\n").out;
  EXPECT_THAT(text, HasSubstr("\n-- > {-# OPTIONS_GHC -F #-}\n"));
}

TEST_F(Accelerate, ExportRefusesWhatItCannotWrite) {
  expect_refusal(export_lines("x = input i32[1] seed=1\noutput x\n", "builtin"), 2, "choose from");
  expect_refusal(export_lines("x = input u8[2000000] seed=1\noutput x\n"), 2, "reduce it first");
  const std::string path = folder.write("kept.case", "gpufuzz 1\nx = iota i32[1]\noutput x\n");
  expect_refusal(run_gpufuzz(folder, {"export", path, "--to", "accelerate", "-o", path}), 2,
                 "another name");
}

TEST_F(Accelerate, ExportsForTheGpuCompile) {
  if (!ghc_has("Data.Array.Accelerate.LLVM.PTX")) {
    GTEST_SKIP() << "there is no ghc with accelerate-llvm-ptx";
  }
  for (const char* lines : {kStressedLines, "x = iota u8[2]\ncollect\noutput x\n"}) {
    const Finished compiled =
        run_command(folder, {"ghc", "-fno-code", folder.write("Main.hs", export_lines(lines).out)});
    EXPECT_EQ(compiled.status, 0) << compiled.err;
  }
}

TEST_F(Accelerate, ExportsPassOnTheInterpreterAndNoticeAWrongValue) {
  if (!ghc_has("Data.Array.Accelerate")) {
    GTEST_SKIP() << "there is no ghc with accelerate";
  }
  const Capabilities backend = accelerate::declared("accelerate", "interpreter");
  Ops declared = Ops::all();
  for (const Op op : all_of<Op>()) {
    if (backend.ops[static_cast<size_t>(op)].empty()) {
      declared.erase(op);
    }
  }
  const CaseSource source({.backend = backend, .stress = {}, .statements = 60, .elements = 12}, 1);
  Ops seen;
  for (uint64_t index = 0; seen != declared; ++index) {
    const Program program = source(index).generated.program;
    const Ops before = seen;
    for_each<Compute>(program.statements, [&](const Compute& compute) { seen.insert(compute.op); });
    if (seen != before || index < 10) {
      const Finished ran =
          run_exported(export_lines(print_program(program), "accelerate:interpreter").out);
      ASSERT_EQ(ran.status, 0) << print_program(program) << ran.out << ran.err;
    }
  }
  std::string text =
      export_lines("x = input i32[1] values=[5]\ny = add x x\noutput y\n", "accelerate:interpreter")
          .out;
  const Finished wrong = run_exported(text.replace(text.find("zipWith (+)"), 11, "zipWith (*)"));
  EXPECT_EQ(wrong.status, 1);
  EXPECT_THAT(wrong.out, HasSubstr("y[0] is 25, expected 10"));
}

}  // namespace
}  // namespace gpufuzz::testing
