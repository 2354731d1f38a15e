#include "backends/export/exporters.h"
#include "generators/case_source.h"
#include "program/edit.h"
#include "program/print.h"
#include "tests/support/cases.h"

// The standalone programs for SYCL and Julia.
namespace gpufuzz::testing {
namespace {

class Exports : public ::testing::Test {
 protected:
  std::string export_lines(const std::string& lines, const std::string& to) const {
    const Finished exported =
        run_gpufuzz(folder, {"export", folder.write("t.case", "gpufuzz 1\n" + lines), "--to", to});
    EXPECT_EQ(exported.status, 0) << exported.err;
    return exported.out;
  }

  bool has_program(const std::string& name) const {
    return run_command(folder, {"sh", "-c", "command -v " + name}).status == 0;
  }

  /// Generated programs side by side, which have each op, loops, streams and drops between them.
  static Program every_op(const std::string& runtime) {
    const Capabilities backend = exporter_for(runtime).declared(runtime, "cpu");
    const CaseSource source({.backend = backend, .families = {"dag", "alias"}, .statements = 6}, 1);
    Program all;
    Ops missing;
    for (const Op op : all_of<Op>()) {
      if (!backend.ops[static_cast<size_t>(op)].empty()) {
        missing.insert(op);
      }
    }
    for (uint64_t index = 0; !missing.empty(); ++index) {
      Block block = source(index).generated.program.statements;
      const Ops before = missing;
      for_each<Compute>(block, [&](const Compute& compute) { missing.erase(compute.op); });
      if (missing != before || (index < 40 && std::ranges::any_of(block, &Statement::is<Loop>))) {
        for_each_name(block, [&](Name& name) { name += "_" + std::to_string(index); });
        all.statements.insert(all.statements.end(), block.begin(), block.end());
      }
    }
    return all;
  }

  Finished run_julia(const std::string& text) const {
    return run_command(folder, {"julia", "--startup-file=no", folder.write("repro.jl", text)});
  }

  std::string sycl_compiler() const {
    return has_program("acpp")   ? "acpp --acpp-targets=omp"
           : has_program("icpx") ? "icpx -fsycl -fp-model=precise"
                                 : "";
  }

  Finished run_sycl(const std::string& text) const {
    folder.write("repro.cpp", text);
    return run_command(folder,
                       {"sh", "-c", sycl_compiler() + " -O0 repro.cpp -o repro && ./repro"});
  }

  Scratch folder;
};

constexpr const char* kTwoDataSets =
    "# \\\nend = input i32[1] values=[5] | values=[6]\nrun = add end end\noutput run";

constexpr const char* kStressed =
    "cap 1MiB\npoison nan\nx = input i32[2] values=[3,4] pinned via=usm\nstall 70ms launch=1\n"
    "y = neg x on s1 boxed\ndrop x\noutput y\n";

TEST_F(Exports, DoctorSaysWhatIsMissing) {
  const Environment nowhere{{"GPUFUZZ_SYCL", folder / "nothing"},
                            {"GPUFUZZ_JULIA", folder / "nothing"}};
  expect_refusal(run_gpufuzz(folder, {"doctor", "--backend", "sycl"}, nowhere), 3, "docs/sycl.md");
  expect_refusal(run_gpufuzz(folder, {"--backend", "julia:cpu"}, nowhere), 3, "docs/julia.md");
}

TEST_F(Exports, SyclHoldsTheStressAndOrdersWorkOnUsm) {
  const std::string text = export_lines(kStressed, "sycl");
  for (const char* part :
       {"LD_PRELOAD=", "(\"gpufuzz_memory\", 1048576, 0x7ffa5a5a)", "(\"gpufuzz_stall\", 1, 70000)",
        "q1(context, device, report, sycl::prop", "h.depends_on(v_x->written)", "out[i] = -a[i];",
        "v_x.reset()"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  EXPECT_THAT(export_lines(std::string("careless\n") + kStressed, "sycl"),
              Not(HasSubstr("depends_on")));
  EXPECT_THAT(export_lines(kStressed, "sycl:cpu"), Not(HasSubstr("gpufuzz_stall")));
}

TEST_F(Exports, JuliaHoldsTheStressAndOnlyTheFunctionsThatItNeeds) {
  const std::string text = export_lines(kStressed, "julia");
  for (const char* part :
       {"LD_PRELOAD=", "1048576, 0x7ffa5a5a)", "stall(1, 70000)", "pinned = true", "free!(v_x)",
        "v_y = on(() -> box_if_first.(.-v_x, eachindex(v_x)), 1)", "mutable struct Box"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  EXPECT_THAT(text, Not(HasSubstr("op_fold")));
  EXPECT_THAT(export_lines(kStressed, "julia:cpu"), Not(HasSubstr("CUDA")));
}

TEST_F(Exports, ALongArrayStaysShortAndIsCheckedWhereItWasWrong) {
  const std::string text = export_lines(
      "# mismatch: x[7,13] is 0, expected 1\nx = input f32[100,100] seed=1\noutput x", "julia");
  EXPECT_LT(text.size(), 3000);
  EXPECT_THAT(text, HasSubstr(", 713, "));
}

TEST_F(Exports, JuliaProgramsPassAndNoticeAWrongValue) {
  if (!has_program("julia")) {
    GTEST_SKIP() << "there is no julia";
  }
  const Finished ran = run_julia(export_lines(print_program(every_op("julia")), "julia:cpu"));
  EXPECT_EQ(ran.status, 0) << ran.out << ran.err;
  std::string text = export_lines(kTwoDataSets, "julia:cpu");
  const Finished wrong = run_julia(text.replace(text.find(" .+ "), 4, " .* "));
  EXPECT_EQ(wrong.status, 1);
  EXPECT_THAT(wrong.out, HasSubstr("run[0] is 36, expected 12\n6 of 6 runs are wrong"));
}

TEST_F(Exports, SyclProgramsPassAndNoticeAWrongValue) {
  if (sycl_compiler().empty()) {
    GTEST_SKIP() << "there is neither acpp nor icpx";
  }
  Program program = every_op("sycl");
  for (const std::string via : {"usm", "copy"}) {
    for_each<Input>(program.statements, [&](Input& input) {
      input.placement.via = input.placement.via.empty() ? "" : via;
    });
    const Finished ran = run_sycl(export_lines(print_program(program), "sycl:cpu"));
    EXPECT_EQ(ran.status, 0) << ran.out << ran.err;
  }
  std::string text = export_lines(kTwoDataSets, "sycl:cpu");
  const Finished wrong = run_sycl(text.replace(text.find("a[i] + b[i]"), 11, "a[i] * b[i]"));
  EXPECT_EQ(wrong.status, 1);
  EXPECT_THAT(wrong.out, HasSubstr("run[0] is 36, expected 12\n6 of 6 runs are wrong"));
}

}  // namespace
}  // namespace gpufuzz::testing
