#include "harness/triage/known/signature.h"

#include "generators/case_source.h"
#include "harness/triage/issue.h"
#include "harness/triage/known/repair.h"
#include "harness/triage/known/steering.h"
#include "program/print.h"
#include "tests/support/nights.h"

namespace gpufuzz::testing {
namespace {

std::string message_for(const std::string& said) { return symptom_of(Kind::Error, said).message; }

TEST(Symptom, AMessageKeepsItsCodesAndLosesAddressesSizesAndPaths) {
  EXPECT_EQ(message_for("CUDA error 700 at 0x7f3a00, for 2.50 GiB of [3, 4] in /tmp/x1/k.cpp"),
            message_for("CUDA error 700 at 0x55, for 512 bytes of [] in /tmp/y2/k.cpp"));
  for (const char* form :
       {"CUDA error ", "failed (error code = CUDA:", "status: -", "cudaError("}) {
    EXPECT_NE(message_for(form + std::string("2")), message_for(form + std::string("700"))) << form;
  }
  EXPECT_NE(message_for("an illegal address"), message_for("an illegal instruction"));
}

TEST(Symptom, ANameIsTheSameWithAndWithoutItsCounter) {
  const auto describes = [](const std::string& wanted, const std::string& seen) {
    return symptom_of(Kind::Error, wanted).describes({Kind::Error, seen});
  };
  for (const auto& [first, later] : {std::pair{"n=copy_, of empty,", "n=copy__1, of empty_12,"},
                                     {"%cst has no type", "%cst_0 has no type"},
                                     {"bad shape in 'add'", "bad shape in 'add.3.1'"}}) {
    EXPECT_TRUE(describes(first, later)) << later;
    EXPECT_TRUE(describes(later, first)) << later;
    EXPECT_EQ(merge_messages(message_for(first), message_for(later)), message_for(first));
  }
  EXPECT_FALSE(describes("n=copy_, of empty,", "n=add__1, of empty_1,"));
  EXPECT_FALSE(describes("ERROR is set", "ERROR_NOMEM is set"));
  EXPECT_FALSE(describes("failed with error_2", "failed with error_700"));
}

TEST(Symptom, ACrashKeepsItsLastLineOnlyIfThatGivesTheCause) {
  const auto message = [](const std::string& end) {
    return symptom_of(Kind::Crash, "the worker died: " + end).message;
  };
  EXPECT_EQ(message("signal 11 (Segmentation fault): an old warning"),
            "signal 11 (Segmentation fault)");
  EXPECT_NE(message("signal 6 (Aborted): bad grid"), message("signal 6 (Aborted): double free"));
}

TEST(Symptom, MessagesMergeInAWordButNotInACode) {
  EXPECT_EQ(merge_messages("cannot convert double to a vector", "cannot convert float to a vector"),
            "cannot convert * to a vector");
  EXPECT_FALSE(merge_messages("the launch gave error 2", "the launch gave error 700"));
  EXPECT_FALSE(merge_messages("bad grid", "bad block"));
}

TEST(Export, AScriptThatDiesOfSomethingElseHasNotReproducedTheFailure) {
  const Verdict rejected{Kind::Error,
                         "a valid program was rejected: ValueError: 'R0_BLOCK' is not in list"};
  const Verdict crashed{Kind::Crash, "the worker died: signal 11 (Segmentation fault)"};
  const Verdict full{Kind::Oom, "out of memory although 1MiB suffices"};
  const Captured no_module{Ending{false, 1}, "", "ModuleNotFoundError: No module named 'torch'"};
  for (const Verdict& failure :
       {rejected, crashed, full, Verdict{Kind::Hang}, Verdict{Kind::Leak}}) {
    EXPECT_FALSE(dies_as(no_module, failure)) << failure.detail;
  }
  EXPECT_TRUE(dies_as(
      {Ending{false, 1}, "", "InductorError: ValueError: 'R0_BLOCK' is not in list"}, rejected));
  EXPECT_TRUE(dies_as({Ending{true, 11}}, crashed));
  EXPECT_FALSE(dies_as({Ending{true, 9}}, crashed));
  EXPECT_TRUE(dies_as({Ending{false, 1}, "", "torch.OutOfMemoryError: CUDA out of memory"}, full));
}

TEST(Signature, ItsTextReadsBack) {
  for (const std::string text :
       {"mismatch slight { op=fold|scan with=min size=33..1024 }",
        "oom stress=[eviction,early-release]",
        "error { op=input via=set pinned=yes } { rank=2.. } message=\"it's # = { error 2\""}) {
    EXPECT_EQ(print_signature(parse_signature(text)), text);
  }
  EXPECT_FALSE(stored_signature(Names{"Signature: mine, on every page"}));
}

TEST(Signature, TheShortestAxisTellsAColumnFromAMatrix) {
  const Signature signature = parse_signature("mismatch { op=neg shortest-axis=0..1 }");
  const auto fits = [&](const std::string& type) {
    const Case negated = case_of("x = input " + type + " seed=1\ny = neg x\noutput y");
    return has_signature(negated.program, signature, every_capability().memory);
  };
  EXPECT_TRUE(fits("i32[5,1]"));
  EXPECT_FALSE(fits("i32[5,2]"));
}

TEST(Repair, ItTakesOutEachPartAndKeepsEveryOutputsValue) {
  const Capabilities backend = every_capability();
  const CaseSource source({backend}, 1);
  for (const char* text :
       {"mismatch { op=fold with=add type=f32|f64 }", "crash { inplace=yes }",
        "mismatch { cross-stream=yes } stress=[eviction,early-release,streams]"}) {
    const Signature signature = parse_signature(text);
    int repairs = 0;
    for (int i = 0; i < 150; ++i) {
      const Program program = source(i).generated.program;
      for (const Part& part : has_signature(program, signature, backend.memory)
                                  ? parts_of(signature)
                                  : std::vector<Part>()) {
        const auto rest = repaired(program, part, backend);
        ASSERT_TRUE(rest) << print_program(program);
        EXPECT_FALSE(has_signature(*rest, signature, backend.memory)) << print_program(*rest);
        ASSERT_EQ(outputs_of(*rest).size(), outputs_of(program).size()) << print_program(program);
        const Expected before = evaluate(program, backend.accuracy);
        const Expected after = evaluate(*rest, backend.accuracy);
        // A gradient does not flow through a value that has become an input.
        for (size_t output = 0;
             output < before.size() && print_program(program).find("gradient") == std::string::npos;
             ++output) {
          EXPECT_FALSE(compare_output(before[output], array_to_bytes(*after[output].array).data()));
        }
        ++repairs;
      }
    }
    EXPECT_GT(repairs, 5) << text;
  }
}

TEST(Repair, ANurseryIsAnotherWayToAnEarlyRelease) {
  const Capabilities backend = every_capability();
  const Signature signature = parse_signature("mismatch stress=[early-release,stall]");
  const std::string plain = "x = input i32[1] seed=1\ny = add x x\nstall 1ms\noutput y";
  const Program program = case_of("nursery 16KiB\n" + plain).program;
  EXPECT_TRUE(has_signature(program, signature, backend.memory));
  EXPECT_FALSE(has_signature(case_of(plain).program, signature, backend.memory));
  EXPECT_EQ(repaired(program, Feature::Release, backend), case_of(plain).program);
}

TEST(Steering, ItRepairsMostCasesThatHaveASignatureAndNoOthers) {
  const Capabilities backend = every_capability();
  const Steering steering({{"id", parse_signature("mismatch { op=neg type=i32 }")}}, backend, 1);
  int steered = 0;
  for (int index = 0; index < 400; ++index) {
    Program with = case_of("x = input i32[2] seed=1\ny = neg x\noutput y").program;
    Program other = case_of("x = input i64[2] seed=1\ny = neg x\noutput y").program;
    steered += steering.steer(with, index) == Names{"id"} ? 1 : 0;
    EXPECT_THAT(steering.steer(other, index), ::testing::IsEmpty());
  }
  EXPECT_THAT(steered, ::testing::AllOf(::testing::Gt(320), ::testing::Lt(380)));
}

using Generalising = Nights;

TEST_F(Generalising, ASignatureNamesWhatTheBugNeedsAndNothingElse) {
  const std::vector<std::array<std::string, 3>> rows{
      {"fold,with=min:wrong", "x = input i32[3] seed=1; y = fold x with=min",
       "mismatch gross { op=fold with=min }"},
      {"mul,f64:slight", "x = input f64[3] seed=1; y = mul x x",
       "mismatch slight { op=mul type=f64 }"},
      {"neg,long:wrong", "x = input i32[200] seed=1; y = neg x",
       "mismatch gross { op=neg size=66.. }"},
      {"sub,short:wrong", "x = input i32[2] seed=1; y = sub x x",
       "mismatch gross { op=sub size=0..15 }"},
      {"add,inplace,scalar:wrong", "x = input i32[] seed=1; y = add x x inplace",
       "mismatch gross { op=add inplace=yes rank=0..0 }"},
      {"any,inplace:wrong", "x = input i32[3] seed=1; y = add x x inplace",
       "mismatch gross { inplace=yes }"},
      {"abs:error-2", "x = input i32[3] seed=1; y = abs x",
       "error { op=abs } message=\"RuntimeError('CUDA error 2 at N, for N')\""}};
  for (const auto& [bug, statements, signature] : rows) {
    EXPECT_THAT(accept(statements + "; output y", buggy(bug)),
                HasSubstr("signature: " + signature + "\n"));
  }
}

TEST_F(Generalising, StressThatOnlyTheExampleNeedsIsLeftOpen) {
  EXPECT_THAT(accept("fails 20/20 mismatch; x = input i32[1] seed=1; stall 100ms; y = input i32[1] "
                     "seed=2 pinned on s1; output x; output y",
                     planted("pinned-reuse")),
              HasSubstr("signature: mismatch { op=input pinned=yes } stress=[stall]\n"));
}

}  // namespace
}  // namespace gpufuzz::testing
