#include "backends/preload/race_checker.h"

#include "program/error.h"
#include "program/text.h"

namespace gpufuzz::preload {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSanitizerFile = "libsanitizer-public.so";

constexpr const char* kFindInPackage = R"(
import importlib.metadata, sys
print(next(f.locate() for f in importlib.metadata.files("nvidia-cuda-sanitizer-api")
           if f.name == sys.argv[1]))
)";

std::string in_package_of(const std::string& python) {
  try {
    // -I would hide the user's own packages, so only the current folder is kept out of the path.
    const Captured found =
        run_captured({{python, "-c", kFindInPackage, kSanitizerFile}, {}, {}, "/"}, "",
                     std::chrono::seconds(30));
    return found.ending == Ending{} ? std::string(trim(found.output)) : "";
  } catch (const EnvironmentError&) {
    return "";
  }
}

/// The package comes before the Toolkit, since it is usually the newer and so sees more.
std::string find_sanitizer(const std::string& program) {
  const bool is_python = fs::path(program).filename().string().starts_with("python");
  for (const std::string& python :
       {is_python ? program : "", variable_in({}, "GPUFUZZ_PYTHON"), std::string("python3")}) {
    const bool is_path = python.find('/') != std::string::npos;
    if (std::string found =
            python.empty() ? "" : in_package_of(is_path ? fs::absolute(python).string() : python);
        !found.empty()) {
      return found;
    }
  }
  const std::string fetched = find_companion("sanitizer/nvidia/cu13").value_or("");
  for (const std::string& root :
       {fetched, variable_in({}, "CUDA_HOME"), variable_in({}, "CUDA_PATH"),
        variable_in({}, "CONDA_PREFIX"), std::string("/usr/local/cuda")}) {
    for (const char* folder : {"compute-sanitizer", "lib"}) {
      const fs::path path = fs::path(root) / folder / kSanitizerFile;
      if (std::error_code ignored; !root.empty() && fs::exists(path, ignored)) {
        return path;
      }
    }
  }
  throw EnvironmentError(
      std::string("race checking needs NVIDIA's Sanitizer library, which is not here; run `pip "
                  "install nvidia-cuda-sanitizer-api`, or set ") +
      kSanitizerVariable + " to the " + kSanitizerFile + " of a CUDA Toolkit");
}

}  // namespace

Environment race_checker_environment(const std::string& program) {
  const auto checker = find_companion("libgpufuzz-races.so");
  if (!checker) {
    throw EnvironmentError(
        "this gpufuzz was built without its race checker; build it again with ci/install where "
        "there is nvcc, and where pip can fetch nvidia-cuda-sanitizer-api");
  }
  const std::string named = variable_in({}, kSanitizerVariable);
  if (std::error_code ignored; !named.empty() && !fs::is_regular_file(named, ignored)) {
    throw EnvironmentError(std::string(kSanitizerVariable) + " names " + in_quotes(named) +
                           ", which is not a file; set it to NVIDIA's " + kSanitizerFile +
                           ", or unset it");
  }
  return {
      {kCheckerVariable, *checker},
      {kSanitizerVariable, named.empty() ? find_sanitizer(program) : fs::absolute(named).string()}};
}

std::vector<TracedRace> races_in(const Trace& trace) {
  std::vector<TracedRace> found;
  std::map<std::pair<uint32_t, uint64_t>, size_t> indices;
  const auto add_launch = [](TracedRace& to, uint32_t process, int64_t stream, int64_t launch) {
    if (stream >= 0 && launch >= 0) {
      to.first_accesses.push_back(
          {process, static_cast<uint64_t>(stream), static_cast<uint64_t>(launch)});
    }
  };
  for (const Record& record : trace.records) {
    const std::pair key{record.process, record.amount};
    if (record.kind == RecordKind::kRace) {
      if (const auto race = races::decode_race(trace.text(record.name))) {
        indices[key] = found.size();
        add_launch(found.emplace_back(TracedRace{*race}), record.process, race->first.step.stream,
                   race->first.step.launch);
      }
    } else if (record.kind == RecordKind::kRaceAgain && indices.contains(key)) {
      TracedRace& again = found[indices[key]];
      ++again.occurrences;
      add_launch(again, record.process, static_cast<int64_t>(record.stream),
                 static_cast<int64_t>(record.index));
    }
  }
  return found;
}

UnseenWork unseen_in(const Trace& trace) {
  UnseenWork unseen;
  for (const Record& record : trace.records) {
    if (record.kind == RecordKind::kUnseen) {
      unseen[{trace.text(record.name), static_cast<Unseen>(record.amount)}] += record.index;
    }
  }
  return unseen;
}

}  // namespace gpufuzz::preload
