#include "program/parse.h"

#include "program/case_limits.h"
#include "program/edit.h"
#include "program/memory_needs.h"
#include "program/print.h"
#include "program/validate.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

TEST(Format, PrintingThenParsingIsTheIdentity) {
  check_each_family(150, [](const Case& generated) {
    return parse_case(print_case(generated), "t.case") == generated ? "" : "it came back changed";
  });
}

// Every form of format 1. Later releases must go on reading this.
constexpr const char* kEveryForm = R"(gpufuzz 1
# A note
backend builtin:sim
fault early-release,hang
careless
require-eviction
seen gpu Some # GPU
warmup 2
fails 19/20 early-free

warmup {
  cap 1KiB
  x = input u8[] seed=1
  output x
}
nursery 4KiB
lazy-gc
cap 1MiB
poison nan
heap 1KiB
x = input f32[3] values=[0.1,nan,-inf] | seed=7 range=-1..1 step=0 pinned on s1
k = input i64[2] values=[-9223372036854775808,1] external
stall 20ms launch=2
fail-alloc skip=1
a b = loop 8 p=x q=k {
  n = neg p boxed on s7
  drop p
  collect
  measure
  yield n q
}
evict a
c = cast k to=f64
drop = fill bool[0,2] 1
output a b c drop
)";

TEST(Format, EveryFormPrintsAsItWasWritten) {
  const Case parsed = parse_case(kEveryForm, "t.case");
  EXPECT_EQ(print_case(parsed), kEveryForm);
  EXPECT_EQ(statement_count(parsed), 21);
}

TEST(Format, SeededDataNeverChange) {
  EXPECT_THAT(first_output("x = input i32[4] seed=1\noutput x").integers,
              ElementsAre(57, 75, 98, 45));
  EXPECT_THAT(first_output("x = input f32[3] seed=1 range=0..2 step=0.5\noutput x").reals,
              ElementsAre(1, 1.5, 2));
}

TEST(Format, ACaseReadsTheSameHoweverItWasSaved) {
  const Scratch folder;
  const std::string messy = folder.write(
      "messy.case",
      "\xef\xbb\xbfGPUFUZZ 1\r\n\r\n\tx=INPUT F32[ 2 ]  Values=[1; 2] ON S1 # two\r\nOutput x");
  EXPECT_EQ(read_case(messy), case_of("x = input f32[2] values=[1,2] on s1\noutput x"));
}

TEST(Format, AVersionUnderAnyNameLeavesTheCaseReadable) {
  for (const char* name : {"", " ", "\x18\x7f", "=", "\x01=x"}) {
    Case written = case_of("x = iota i32[1]\noutput x");
    written.header.seen[name] = "";
    const Case read = parse_case(print_case(written), "t.case");
    EXPECT_EQ(read.program, written.program);
    EXPECT_EQ(read.header.seen.size(), 1);
  }
}

TEST(Format, AListPastTheLimitIsRefusedBeforeItsItemsAreRead) {
  const std::string list = "what" + std::string(limits::kArrayElements, ',');
  EXPECT_THAT(input_error_of([&] { case_of("x = input u8[2] values=[" + list + "]\noutput x"); }),
              HasSubstr(":2: the list is past the limit"));
}

TEST(Format, CsvInputsReadAsSpreadsheetsSaveThem) {
  const Scratch folder;
  const std::string path =
      folder.write("t.case", "gpufuzz 1\nx = input f64[2,2] csv=\"my data.csv\"\noutput x");
  for (const char* csv :
       {"1.5,2\n3,-4\n", "\xef\xbb\xbfMy title;\r\na;b\r\n1,5;2;\r\n;\r\n3;-4\r\n", "1,5\t2\r3\t-4",
        "\"1,5\",\"2\"\n\n3, -4,\n"}) {
    folder.write("my data.csv", csv);
    EXPECT_EQ(read_case(path), case_of("x = input f64[2,2] values=[1.5,2,3,-4]\noutput x")) << csv;
  }
  folder.write("my data.csv", "1,2\n3,four\n");
  EXPECT_THAT(input_error_of([&] { read_case(path); }), HasSubstr("my data.csv:2: 'four' is not"));
  folder.write("my data.csv", "1,\"2,000\"\n3,4\n");
  EXPECT_THAT(input_error_of([&] { read_case(path); }),
              HasSubstr("my data.csv:1: the comma in '2,000'"));
  folder.write("my data.csv", "n/a,2\n3,4\n");
  EXPECT_THAT(input_error_of([&] { read_case(path); }),
              HasSubstr("my data.csv:2: there are 2 numbers"));
  folder.write("my data.csv", "1,,2\n3,4\n");
  EXPECT_THAT(input_error_of([&] { read_case(path); }), HasSubstr("my data.csv:1: a cell between"));
}

TEST(Format, AnErrorNamesTheLineAndTheCause) {
  const std::string x = "x = input i32[4] seed=1\n";
  for (const auto& [lines, message] : std::vector<std::pair<std::string, std::string>>{
           {x + "y = frob x", ":3: unknown op 'frob'"},
           {x + "y = add x z\noutput y", ":3: 'z' is not defined"},
           {x + "y = add x", ":3: add takes 2 operand"},
           {x + x + "output x", ":3: 'x' is defined twice"},
           {x + "drop x\noutput x", ":4: 'x' is used after it was dropped"},
           {x + "y = exp x\noutput y", ":3: exp i32[4]: it applies only to f16, bf16, f32, f64"},
           {x + "y = fold x axis=1\noutput y", ":3: fold i32[4]: there is no axis 1"},
           {x + "y = fold x axes=[0]", ":3: fold has no 'axes='"},
           {x + "y = loop 2 p=x {\nyield p", ":3: this block is never closed"},
           {x + "y = loop 2 p=x {\ndrop x\nyield p\n}\noutput y", ":4: 'x' comes from outside"},
           {x + "stall 9s\noutput x", ":3: a stall must last from 1us to 500ms"},
           {x, ":2: the case has no output"},
           {"x = input u8[1] values=[256]", ":2: '256' is not a value of type u8"},
           {"x = input i32[2] values=[1]", ":2: i32[2] needs 2 values, and 1 are given"},
           {"x = input i32[99999999999,99999999999] seed=1", ":2: the array is past the limit"},
           {x + "y = loop 999999999999 p=x {\nyield p\n}\noutput y",
            ": the case is past the limit"}}) {
    const std::string text = lines;
    EXPECT_THAT(input_error_of([&] { case_of(text); }), HasSubstr("t.case" + message));
  }
  EXPECT_THAT(input_error_of([] { parse_case("gpufuzz 2", "t.case"); }),
              HasSubstr("a newer gpufuzz"));
}

TEST(Edits, UnrollingALoopAndRemovingStressKeepTheOutputs) {
  check_each_family(60, [](const Case& generated) {
    Program changed = generated.program;
    remove_stress(changed);
    NameSource names(changed.statements);
    for (size_t i = 0; i < changed.statements.size(); ++i) {
      const auto* loop = changed.statements[i].as<Loop>();
      if (loop != nullptr && loop->passes > 0) {
        unroll_loop(changed.statements, i, names);
      }
    }
    validate(changed);
    const auto same = [](const NamedArray& left, const NamedArray& right) {
      return array_to_bytes(*left.array) == array_to_bytes(*right.array);
    };
    return std::ranges::equal(evaluate(changed, {}), evaluate(generated.program, {}), same)
               ? ""
               : "changed";
  });
}

TEST(MemoryNeeds, FollowDropsAndTheContract) {
  const std::string lines =
      "x = input u8[100] seed=1\ny = add x x\ndrop x\nz = add y y\ndrop y\nw = add z z\noutput w";
  EXPECT_EQ(sufficient_cap(case_of(lines).program, {Contract::Evicts, 7, 64}), 256 + 7);
  EXPECT_EQ(sufficient_cap(case_of(lines).program, {Contract::FailsCleanly}), 2 * 200);
  EXPECT_EQ(sufficient_cap(case_of("lazy-gc\n" + lines).program, {Contract::Collects}), 2 * 200);
  EXPECT_EQ(sufficient_cap(case_of("lazy-gc\n" + lines).program, {Contract::FailsCleanly}),
            2 * 400);
}

}  // namespace
}  // namespace gpufuzz::testing
