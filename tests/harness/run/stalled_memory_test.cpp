#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

/// A worker that returns its input, and runs out of memory where a Python expression says so.
constexpr std::string_view kWorker = R"(import json, os, struct, sys
requests, replies = os.fdopen(3, "rb"), os.fdopen(4, "wb")
while header := requests.read(12):
    sizes = struct.unpack("<IQ", header)
    request, payload = json.loads(requests.read(sizes[0])), requests.read(sizes[1])
    reply = {"type": "prepared", "id": request.get("id")}
    if request["type"] == "start":
        reply = {"type": "hello", "protocol": 1, "name": "pool", "dtypes": ["u8"], "ops": {},
                 "stress": ["stall", "evict"], "overhead": 4096, "lingers": "lingers" in sys.argv}
    elif request["type"] == "prepare":
        stalled = any(s["op"] == "stall" for s in request["statements"])
    elif eval(sys.argv[1]):
        reply, payload = reply | {"type": "out-of-memory", "message": "no block"}, b""
    else:
        reply["type"] = "done"
    text = json.dumps(reply).encode()
    replies.write(struct.pack("<IQ", len(text), len(payload)) + text + payload)
    replies.flush()
)";

Finished replay_on(const std::string& arguments) {
  const Scratch folder;
  const std::string worker = shell_quote(folder.write("worker.py", std::string(kWorker)));
  const std::string tight = folder.write(
      "tight.case", "gpufuzz 1\ncap 1KiB\nstall 1ms\nx = input u8[9] seed=1\noutput x\n");
  return run_gpufuzz(
      folder, {"replay", tight, "--runs", "2", "--worker", "python3 " + worker + " " + arguments});
}

TEST(StalledMemory, WhatFitsWithoutStallsMustFitWithThem) {
  const Finished replay = replay_on("stalled");
  EXPECT_EQ(replay.status, 1) << replay.out << replay.err;
  EXPECT_THAT(replay.out, HasSubstr("oom: out of memory only when stalled, under a cap of 1KiB"));
}

TEST(StalledMemory, ACapThatIsTooTightAnywayOrARuntimeThatFreesLazilyIsExcused) {
  for (const char* arguments : {"True", "stalled lingers"}) {
    const Finished replay = replay_on(arguments);
    EXPECT_NE(replay.status, 1) << replay.out << replay.err;
    EXPECT_THAT(replay.out, HasSubstr("ran out of memory cleanly")) << arguments;
  }
}

}  // namespace
}  // namespace gpufuzz::testing
