#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

/// Runs a campaign on the example, which claims to be on a GPU and notes the one of each case.
/// GPU "old" is another model, and "busy" is unavailable.
Finished on_mock_gpus(const Scratch& folder, const std::string& before, const std::string& flags) {
  const std::string worker =
      altered_example(folder, R"(        if request["type"] == "start":
            send(replies, HELLO)
)",
                      R"(        gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "all")
        if request["type"] == "run":
            open("ran-on-" + gpu, "w").close()
        if request["type"] == "start" and gpu == "busy":
            send(replies, {"type": "unavailable", "message": "it is taken"})
        elif request["type"] == "start":
            card = {"versions": {"gpu": str(gpu == "old")}, "footprint": 1, "gpu_jobs": 1}
            send(replies, HELLO | card)
)");
  return run_command(
      folder,
      {"sh", "-c", before + " \"$0\" --cases 200 --elements 8 --out o --worker \"$1\" " + flags,
       companion_file("gpufuzz"), worker});
}

Names gpus_used(const Scratch& folder) {
  Names gpus;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    if (const std::string name = entry.path().filename(); name.starts_with("ran-on-")) {
      gpus.push_back(name.substr(7));
    }
  }
  std::ranges::sort(gpus);
  return gpus;
}

TEST(Gpus, EachVisibleOneGetsAWorkerUnlessItIsUnfit) {
  const Scratch folder;
  const Finished run = on_mock_gpus(folder, "CUDA_VISIBLE_DEVICES=3,old,GPU-5,busy,-1,7", "");
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(gpus_used(folder), ElementsAre("3", "GPU-5"));
  EXPECT_THAT(run.out, HasSubstr("2 jobs on 2 GPUs"));
  EXPECT_THAT(run.out, HasSubstr("GPU old is passed over: it is unlike the first"));
  EXPECT_THAT(run.out, ::testing::ContainsRegex("GPU busy is passed over: .* it is taken"));
}

TEST(Gpus, WithoutTheVariableTheDriverListsThemAndJobsBoundThem) {
  const Scratch folder;
  permissions(std::filesystem::path(
                  folder.write("nvidia-smi", "#!/bin/sh\nprintf 'GPU %s: A card\\n' 0 1 2\n")),
              std::filesystem::perms::owner_all);
  on_mock_gpus(folder, "unset CUDA_VISIBLE_DEVICES; PATH=$PWD:$PATH", "--jobs 2");
  EXPECT_THAT(gpus_used(folder), ElementsAre("0", "1"));
  EXPECT_EQ(read_summary(folder / "o")["gpus"], (Names{"0", "1"}));
}

TEST(Gpus, AWorkerOnOneIsNotRunUncheckedWhereTheRaceCheckerIsMissing) {
  const Scratch folder;
  const Finished run =
      on_mock_gpus(folder, "CUDA_VISIBLE_DEVICES=0 GPUFUZZ_SANITIZER=none.so", "--races");
  EXPECT_EQ(run.status, 3);
  EXPECT_THAT(run.err, HasSubstr("cannot be checked"));
  EXPECT_THAT(gpus_used(folder), ElementsAre());
}

TEST(Gpus, WorkersGetHalfOfTheCoresUnlessTheyCompile) {
  const auto jobs = [](const std::string& declared) {
    const Scratch folder;
    const std::string card = R"("footprint": 1, "free_memory": 1 << 30, "gpu_jobs": 64, )";
    const std::string worker = altered_example(folder, "send(replies, HELLO)",
                                               "send(replies, HELLO | {" + card + declared + "})");
    run_gpufuzz(folder, {"--worker", worker, "--cases", "1", "--elements", "8", "--out", "o"},
                {{"CUDA_VISIBLE_DEVICES", "0"}});
    return read_summary(folder / "o")["jobs"];
  };
  EXPECT_EQ(jobs(""), std::clamp<size_t>(usable_cores() / 2, 1, 64));
  EXPECT_EQ(jobs(R"("pack": 20)"), std::min<size_t>(usable_cores(), 64));
  EXPECT_EQ(jobs(R"("rounds": 2)"), std::min<size_t>(usable_cores(), 64));
}

TEST(Gpus, MigInstancesTakeThePlaceOfTheirCard) {
  const Scratch folder;
  permissions(std::filesystem::path(folder.write("nvidia-smi", R"sh(#!/bin/sh
echo 'GPU 0: A card (UUID: GPU-a)'
echo '  MIG 1g.10gb     Device  0: (UUID: MIG-b)'
echo '  MIG 1g.10gb     Device  1: (UUID: MIG-c)'
echo 'GPU 1: A card (UUID: GPU-d)'
)sh")),
              std::filesystem::perms::owner_all);
  on_mock_gpus(folder, "unset CUDA_VISIBLE_DEVICES; PATH=$PWD:$PATH", "--jobs 3");
  EXPECT_EQ(read_summary(folder / "o")["gpus"], (Names{"MIG-b", "MIG-c", "1"}));
}

}  // namespace
}  // namespace gpufuzz::testing
