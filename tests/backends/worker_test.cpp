#include "backends/protocol/outputs.h"
#include "tests/support/cases.h"

// Several cases in flight, and the memory that their arrays travel through.
namespace gpufuzz::testing {
namespace {

Trial negation(const Sim& sim, int elements) {
  return {case_of("x = input i64[" + std::to_string(elements) +
                  "] seed=" + std::to_string(elements) + "\ny = neg x\noutput y"),
          sim.target.capabilities()};
}

TEST(InFlight, EachCaseGetsItsOwnOutputs) {
  const Sim sim;
  std::deque<Trial> trials;
  while (sim.runner->has_room_for(trials.emplace_back(negation(sim, 1000 + trials.size())))) {
    sim.runner->submit(trials.back());
  }
  trials.pop_back();
  EXPECT_EQ(trials.size(), sim.target.capabilities().in_flight);
  for (const Trial& trial : trials) {
    const Execution execution = sim.runner->collect();
    EXPECT_EQ(execution.report.shared, trial.output_bytes());
    EXPECT_EQ(judge(trial, 0, execution, sim.target.capabilities()).detail, "");
  }
}

TEST(InFlight, ACaseTooLargeForTheSharedMemoryGoesAloneThroughThePipe) {
  const Sim sim;
  const Trial small = negation(sim, 5);
  const Trial large = negation(sim, 1'100'000);
  sim.runner->submit(small);
  EXPECT_FALSE(sim.runner->has_room_for(large));
  sim.runner->collect();
  sim.runner->submit(large);
  EXPECT_FALSE(sim.runner->has_room_for(small));
  const Execution execution = sim.runner->collect();
  EXPECT_FALSE(execution.report.shared);
  EXPECT_EQ(judge(large, 0, execution, sim.target.capabilities()).detail, "");
}

TEST(InFlight, CasesGoTogetherIfTheLibraryPoisonsThemAlike) {
  const Scratch folder;
  const std::string script = folder.write("silent.py", R"(import json, os, struct
hello = json.dumps({"type": "hello", "protocol": 1, "name": "n", "dtypes": ["i32"], "ops": {},
                    "shared_memory": True, "in_flight": 8, "stress": ["poison", "evict"],
                    "driver_stress": ["poison", "evict"]}).encode()
os.write(4, struct.pack("<IQ", len(hello), 0) + hello)
while os.read(3, 4096):
    pass
)");
  const Job plain{.id = 1};
  const Job nan{.id = 2, .settings = {.poison = Marker::Nan}};
  const Job finite{.id = 3, .settings = {.poison = Marker::Finite}};
  const Job capped{.id = 4, .settings = {.cap = 1 << 20}};
  for (const Job* first : {&plain, &nan, &finite, &capped}) {
    Worker worker({.backend = std::string(kOwnWorker), .command = {"python3", script}});
    worker.submit(*first);
    for (const Job* second : {&plain, &nan, &finite, &capped}) {
      EXPECT_EQ(worker.has_room_for(*second), first == second && first != &capped)
          << first->id << " and " << second->id;
    }
  }
}

TEST(InFlight, CasesBehindACrashRunOnTheNextWorker) {
  const Scratch folder;
  const Finished campaign = run_gpufuzz(
      folder, split_command("--backend builtin:sim --fault crash --seed 1 --cases 400 --jobs 1"));
  const auto summary = read_summary(folder / "gpufuzz-out");
  EXPECT_EQ(summary["cases"], 400);
  EXPECT_EQ(summary["lost_cases"], 0);
  EXPECT_EQ(campaign.status, 1) << campaign.out;
  for (const auto& finding : summary["findings"]) {
    EXPECT_EQ(finding["fails"], 20);
  }
}

TEST(Worker, OneThatSleepsIsSuspectedLongBeforeItsDeadline) {
  const Scratch folder;
  const std::string script = folder.write("asleep.py", R"(import json, os, struct, time
hello = json.dumps({"type": "hello", "protocol": 1, "name": "n", "dtypes": ["i32"], "ops": {},
                    "idle_seconds": 0.05, "prepare_seconds": 9000}).encode()
os.write(4, struct.pack("<IQ", len(hello), 0) + hello)
time.sleep(9000))");
  Target target({.worker = "python3 " + script});
  const auto runner = std::move(target.make_runners(1).front());
  runner->submit(Trial(case_of("x = input i32[1] seed=1\noutput x"), target.capabilities()));
  EXPECT_EQ(runner->collect().fate, Execution::Fate::TimedOut);
}

TEST(Worker, OneThatIsSpentIsReplacedAndCostsNoCase) {
  const Scratch folder;
  const std::string worker = altered_example(folder, R"("stress": stress}, outputs))", R"(
                    "spent": len(served := globals().setdefault("SERVED", [])) == 9}, outputs)
                served.append(request["id"])
                assert len(served) <= 10)");
  const Finished campaign =
      run_gpufuzz(folder, {"--worker", worker, "--seed", "1", "--cases", "23", "--jobs", "1"});
  EXPECT_EQ(campaign.status, 0) << campaign.out << campaign.err;
  EXPECT_EQ(read_summary(folder / "gpufuzz-out")["lost_cases"], 0);
}

TEST(Outputs, AllGoToThePayloadOnceTheSharedMemoryIsFull) {
  Bytes memory(3);
  Outputs outputs(memory);
  outputs.append(Bytes{1, 2});
  EXPECT_EQ(outputs.shared_bytes(), 2);
  outputs.append(Bytes{3, 4});
  outputs.append(Bytes{5});
  EXPECT_EQ(outputs.shared_bytes(), 0);
  EXPECT_THAT(outputs.payload(), ElementsAre(1, 2, 3, 4, 5));
}

}  // namespace
}  // namespace gpufuzz::testing
