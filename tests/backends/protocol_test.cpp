#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

TEST(Protocol, AProgramIsValidJsonAndDecodesToItself) {
  check_each_family(60, [](const Case& generated) -> std::string {
    const std::string message = encode_prepare(7, encode_program(generated.program));
    const auto json = nlohmann::json::parse(message);
    Program decoded = std::get<Prepare>(decode_request(message)).program;
    if (json["id"] != 7 || json["statements"].size() != generated.program.statements.size()) {
      return "the JSON lacks something: " + message;
    }
    return encode_program(decoded) == encode_program(generated.program) ? ""
                                                                        : "it came back changed";
  });
}

TEST(Protocol, AShortHelloDeclaresTheLeast) {
  const auto declared = std::get<Capabilities>(
      decode_reply(R"({"type":"hello","protocol":1,"name":"n","dtypes":["i32"],)"
                   R"("ops":{"add":["i32","f32"],"exp":["i32"]},"new":1})"));
  EXPECT_TRUE(declared.has(Op::Add, DType::I32));
  EXPECT_FALSE(declared.has(Op::Add, DType::F32));
  EXPECT_FALSE(declared.has(Op::Exp, DType::I32));
  EXPECT_TRUE(declared.stress.empty());
  EXPECT_EQ(declared.memory.contract, Contract::FailsCleanly);
}

TEST(Protocol, AListOfOpsGivesEachTheTypesThatItAppliesTo) {
  const auto declared = std::get<Capabilities>(decode_reply(
      R"({"type":"hello","protocol":1,"name":"n","dtypes":["i32","f32"],"ops":["add","exp"]})"));
  EXPECT_EQ(declared.ops[static_cast<size_t>(Op::Add)], (DTypes{DType::I32, DType::F32}));
  EXPECT_EQ(declared.ops[static_cast<size_t>(Op::Exp)], DTypes{DType::F32});
  EXPECT_FALSE(declared.has(Op::Sub, DType::I32));
}

TEST(Protocol, WholeNumbersMayBeWrittenAsFloats) {
  const auto report = std::get<Report>(decode_reply(R"({"type":"done","id":7.0,"memory":[1e3]})"));
  EXPECT_EQ(report.id, 7);
  EXPECT_EQ(report.memory, std::vector<uint64_t>{1000});
}

TEST(Protocol, MalformedRepliesAreRefused) {
  for (const std::string& message :
       Names{"", "[]", R"({"type":"done"})", R"({"type":"what","id":1})",
             R"({"type":"hello","protocol":2,"name":"n","ops":{}})",
             R"({"type":"hello","protocol":1,"name":"n","ops":{},"granule":0})",
             R"({"type":"done","id":1e300})", R"({"type":"done","id":1,"memory":[-1e30]})",
             R"({"type":"hello","protocol":1,"name":"n","ops":{},"gpu_jobs":1e99})",
             std::string(100'000, '[')}) {
    EXPECT_THROW(decode_reply(message), ProtocolError) << one_line(message);
  }
}

TEST(Channel, CarriesFramesAndKeepsToItsLimitsAndDeadlines) {
  Pipe pipe = make_pipe();
  Channel loop(std::move(pipe.read_end), std::move(pipe.write_end));
  loop.send("one", Bytes{1, 2, 3});
  loop.send("two", Bytes(40'000, 7));
  EXPECT_THAT(loop.receive(3).payload, ElementsAre(1, 2, 3));
  EXPECT_EQ(loop.receive(40'000).payload, Bytes(40'000, 7));
  EXPECT_THROW(loop.receive(0, Clock::now()), ChannelTimeout);
  loop.send("three", Bytes(4));
  EXPECT_THROW(loop.receive(3), ProtocolError);
  EXPECT_THROW(loop.send("four", Bytes(8 << 20), Clock::now()), ChannelTimeout);
}

TEST(Process, TellsASignalFromAnExitStatus) {
  const auto ending = [](const char* script) {
    return *Process({{"sh", "-c", script}}).wait_until(Clock::time_point::max());
  };
  EXPECT_EQ(ending("exit 11"), (Ending{false, 11}));
  EXPECT_EQ(ending("ulimit -c 0; kill -SEGV $$"), (Ending{true, 11}));
}

}  // namespace
}  // namespace gpufuzz::testing
