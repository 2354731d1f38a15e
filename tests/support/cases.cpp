#include "tests/support/cases.h"

#include <rapidcheck.h>

#include <regex>

#include "generators/family_generator.h"
#include "program/files.h"
#include "program/parse.h"
#include "program/print.h"

namespace gpufuzz::testing {

namespace {

struct Unheard final : rc::detail::TestListener {
  void onTestCaseFinished(const rc::detail::CaseDescription& /*unused*/) override {}
  void onShrinkTried(const rc::detail::CaseDescription& /*unused*/, bool /*unused*/) override {}
  void onTestFinished(const rc::detail::TestMetadata& /*unused*/,
                      const rc::detail::TestResult& /*unused*/) override {}
};

}  // namespace

Case case_of(const std::string& lines) { return parse_case("gpufuzz 1\n" + lines, "t.case"); }

std::string input_error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

Array first_output(const std::string& lines) {
  return *evaluate(case_of(lines).program, default_accuracy()).front().array;
}

int affordable_cases(const Family& family, int wanted) {
  return family.name == "large" ? wanted / 50 + 1 : wanted;
}

void check_each_family(int count, const std::function<std::string(const Case&)>& property,
                       const GeneratorOptions& options) {
  for (const Family& family : families()) {
    if (!family.runs_on(options.backend)) {
      continue;
    }
    // Every case has the size that campaigns use.
    const rc::Gen<Case> generator =
        rc::gen::resize(options.size, family_generator(family, options));
    rc::detail::TestParams parameters;
    parameters.seed = 1;
    parameters.maxSuccess = affordable_cases(family, count);
    Unheard unheard;
    const auto result = rc::detail::checkTestable(
        [&] {
          const Case generated = *generator;
          if (const std::string wrong = property(generated); !wrong.empty()) {
            RC_FAIL(wrong);
          }
        },
        rc::detail::TestMetadata(), parameters, unheard);
    std::ostringstream message;
    rc::detail::printResultMessage(result, message);
    EXPECT_TRUE(result.template is<rc::detail::SuccessResult>())
        << family.name << ": " << message.str();
  }
}

Sim::Sim(const Names& faults)
    : target({"builtin:sim", "", faults}), runner(std::move(target.make_runners(1).front())) {}

Verdict Sim::run(const Case& tried) { return runner->run(Trial(tried, target.capabilities()), {}); }

nlohmann::json read_summary(const std::string& folder) {
  return nlohmann::json::parse(read_text_file(folder + "/summary.json"));
}

std::string altered_example(const Scratch& folder, const std::string& from, const std::string& to) {
  std::string source = read_text_file(source_file("backends/example/worker.py"));
  source.replace(source.find(from), from.size(), to);
  return "python3 " + shell_quote(folder.write("altered worker.py", source));
}

std::string why_missing(const std::string& backend) {
  try {
    const Target target({backend});
  } catch (const BackendMissing& missing) {
    return missing.what();
  }
  return "";
}

void expect_refusal(const Finished& finished, int status, const std::string& cause) {
  EXPECT_EQ(finished.status, status) << finished.out << finished.err;
  EXPECT_THAT(finished.err, HasSubstr(cause));
  // A campaign that lasts long enough, as on a busy machine, also reports its progress there.
  const std::string messages =
      std::regex_replace(finished.err, std::regex(R"(\d+s  \d+ cases?  \d+/s  .*\n)"), "");
  EXPECT_EQ(std::ranges::count(messages, '\n'), 1) << finished.err;
}

}  // namespace gpufuzz::testing
