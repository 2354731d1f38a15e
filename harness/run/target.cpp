#include "harness/run/target.h"

#include <algorithm>
#include <cerrno>

#include "harness/run/gpus.h"
#include "harness/run/parallel.h"
#include "program/parse.h"

namespace gpufuzz {
namespace {

std::vector<WorkerSpec> specs_for(const TargetChoice& choice) {
  if (!choice.worker.empty()) {
    return {own_worker_spec(choice.worker)};
  }
  if (choice.backend == kOwnWorker) {
    throw BackendMissing("this case was found with --worker; give that flag again, or --backend");
  }
  return backend_specs(choice.name(), choice.environment);
}

}  // namespace

std::string runtime_of(const std::string& backend) {
  return lower_case(trim(std::string_view(backend).substr(0, backend.find(':'))));
}

TargetChoice TargetChoice::of(const Header& header) {
  return {header.backend,          "",          header.faults, header.careless,
          header.require_eviction, header.races};
}

std::string TargetChoice::name() const {
  return !worker.empty() ? std::string(kOwnWorker) : backend.empty() ? "builtin" : backend;
}

TargetChoice TargetChoice::over(const TargetChoice& weaker) const {
  TargetChoice merged = *this;
  merged.require_eviction |= weaker.require_eviction;
  merged.races |= weaker.races;
  if (backend.empty() && worker.empty()) {
    merged.backend = weaker.backend;
    merged.worker = weaker.worker;
  }
  if (runtime_of(merged.name()) == runtime_of(weaker.name())) {
    merged.faults = faults ? faults : weaker.faults;
    merged.careless |= weaker.careless;
  }
  return merged;
}

Target::Target(const TargetChoice& choice) : choice_(choice) {
  std::vector<WorkerSpec> specs = specs_for(choice);
  for (size_t i = 0; places_.empty(); ++i) {
    spec_ = std::move(specs[i]);
    spec_.start.faults = choice.faults.value_or(std::vector<std::string>());
    spec_.start.careless = choice.careless;
    spec_.start.races = choice.races;
    spec_.environment = choice.environment;
    const auto begun = Clock::now();
    try {
      places_.push_back({"", std::make_unique<Worker>(spec_)});
      start_time_ = std::chrono::duration_cast<Duration>(Clock::now() - begun);
    } catch (const BackendMissing& missing) {
      if (i + 1 == specs.size()) {
        throw;
      }
      passed_over_ = missing.what();
    }
  }
  capabilities_ = places_[0].started->capabilities();
  if (choice.require_eviction) {
    capabilities_.memory.contract = Contract::Evicts;
  }
}

std::string Target::label() const {
  return name() + (choice_.races ? " under the race checker" : "") +
         (spec_.start.faults.empty() ? "" : " with the fault " + join(spec_.start.faults, ",")) +
         (choice_.careless
              ? " as a positive control (careless: not " + one_line(capabilities_.careless) + ")"
              : "");
}

Header Target::header() const {
  Header header{{}, spec_.backend, spec_.start.faults, choice_.careless, choice_.require_eviction};
  header.races = choice_.races;
  for (const auto& [what, version] : capabilities_.versions) {
    std::string word = one_line(what);
    std::ranges::replace_if(
        word, [](char letter) { return letter == ' ' || letter == '='; }, '-');
    header.seen[word.empty() ? "version" : word] = one_line(version);
  }
  return header;
}

Expected evaluate_file(const std::filesystem::path& path, const TargetChoice& choice) {
  const Case read = read_case(path);
  Capabilities backend = every_capability();
  if (!choice.backend.empty() || !choice.worker.empty()) {
    backend.accuracy = Target(choice).capabilities().accuracy;
  }
  return trial_of_file(read, path, backend).expected(0);
}

std::string replay_command_for(const std::filesystem::path& file, const std::string& worker) {
  const std::string path = file.string().starts_with('-') ? "./" + file.string() : file.string();
  return shell_quote(program_invocation_name) + " replay " + shell_quote(path) +
         (worker.empty() ? "" : " --worker " + shell_quote(worker));
}

std::string Target::replay_command(const std::filesystem::path& file) const {
  return replay_command_for(file, choice_.worker);
}

std::vector<std::string> Target::spread_over_gpus(size_t most) {
  const auto visible = capabilities_.footprint > 0 && most > 1 ? visible_gpus() : Names();
  if (visible.size() < 2) {
    return {};
  }
  // The first worker sees every GPU, so it makes way for one that sees only its own.
  places_.clear();
  std::vector<Place> tried(std::min(visible.size(), most));
  std::vector<std::string> faults(tried.size());
  in_parallel(tried.size(), [&](size_t i) {
    WorkerSpec spec = spec_;
    tried[i].gpu = spec.gpu = visible[i];
    try {
      tried[i].started = std::make_unique<Worker>(spec);
      // A finding's header names one model, and a race on one card may be none on another.
      if (const Capabilities& declared = tried[i].started->capabilities();
          declared.name != name() || declared.versions != capabilities_.versions) {
        faults[i] =
            "it is unlike the first; give it a campaign of its own with CUDA_VISIBLE_DEVICES";
      }
    } catch (const EnvironmentError& error) {
      faults[i] = error.what();
    }
  });
  std::vector<std::string> remarks;
  for (size_t i = 0; i < tried.size(); ++i) {
    if (faults[i].empty()) {
      capabilities_.free_memory =
          std::min(capabilities_.free_memory, tried[i].started->capabilities().free_memory);
      places_.push_back(std::move(tried[i]));
    } else {
      remarks.push_back("GPU " + tried[i].gpu + " is passed over: " + faults[i]);
    }
  }
  return places_.empty() ? throw EnvironmentError(remarks.front()) : remarks;
}

std::vector<std::string> Target::gpus() const {
  std::vector<std::string> names;
  for (const Place& place : places_) {
    if (!place.gpu.empty()) {
      names.push_back(place.gpu);
    }
  }
  return names;
}

size_t Target::default_jobs() const {
  if (capabilities_.footprint == 0) {
    return usable_cores();
  }
  // Half of the cores generate cases, unless the workers compile, and half of the free memory is
  // left to the card's other users.
  const size_t fitting = 1 + capabilities_.free_memory / 2 / capabilities_.footprint;
  const bool compiles = capabilities_.pack > 0 || capabilities_.rounds > 1;
  const size_t cores = usable_cores() / (compiles ? 1 : 2);
  const size_t each = std::min({cores / places_.size(), fitting, capabilities_.gpu_jobs});
  return std::max<size_t>(each, 1) * places_.size();
}

std::vector<std::unique_ptr<WorkerRunner>> Target::make_runners(size_t count) {
  std::vector<std::unique_ptr<WorkerRunner>> runners(count);
  for (size_t i = 0; i < count; ++i) {
    Place& place = places_[i % places_.size()];
    WorkerSpec spec = spec_;
    spec.gpu = place.gpu;
    runners[i] = std::make_unique<WorkerRunner>(spec, capabilities_, std::move(place.started));
  }
  return runners;
}

}  // namespace gpufuzz
