#include "harness/target.h"

#include <algorithm>
#include <cerrno>

namespace gpufuzz {
namespace {

std::vector<WorkerSpec> specs_for(const TargetChoice& choice) {
  if (!choice.worker.empty()) {
    return {own_worker_spec(choice.worker)};
  }
  if (choice.backend == kOwnWorker) {
    throw BackendMissing("this case was found with --worker; give that flag again, or --backend");
  }
  return backend_specs(choice.backend.empty() ? "builtin" : choice.backend);
}

}  // namespace

std::string runtime_of(const std::string& backend) {
  return lower_case(trim(std::string_view(backend).substr(0, backend.find(':'))));
}

TargetChoice TargetChoice::of(const Header& header) {
  return {header.backend, "", header.faults, header.careless, header.require_eviction};
}

TargetChoice TargetChoice::over(const TargetChoice& weaker) const {
  TargetChoice merged = *this;
  merged.require_eviction |= weaker.require_eviction;
  if (backend.empty() && worker.empty()) {
    merged.backend = weaker.backend;
    merged.worker = weaker.worker;
  }
  const auto runtime = [](const TargetChoice& choice) {
    return !choice.worker.empty()   ? std::string(kOwnWorker)
           : choice.backend.empty() ? "builtin"
                                    : runtime_of(choice.backend);
  };
  if (runtime(merged) == runtime(weaker)) {
    merged.faults = faults ? faults : weaker.faults;
    merged.careless |= weaker.careless;
  }
  return merged;
}

Target::Target(const TargetChoice& choice) : choice_(choice) {
  std::vector<WorkerSpec> specs = specs_for(choice);
  for (size_t i = 0; !started_; ++i) {
    spec_ = std::move(specs[i]);
    spec_.start.faults = choice.faults.value_or(std::vector<std::string>());
    spec_.start.careless = choice.careless;
    try {
      started_ = std::make_unique<Worker>(spec_);
    } catch (const BackendMissing& missing) {
      if (i + 1 == specs.size()) {
        throw;
      }
      passed_over_ = missing.what();
    }
  }
  capabilities_ = started_->capabilities();
  if (choice.require_eviction) {
    capabilities_.memory.contract = Contract::Evicts;
  }
}

std::string Target::label() const {
  return name() +
         (spec_.start.faults.empty() ? "" : " with the fault " + join(spec_.start.faults, ",")) +
         (choice_.careless
              ? " as a positive control (careless: not " + one_line(capabilities_.careless) + ")"
              : "");
}

Header Target::header() const {
  Header header{{}, spec_.backend, spec_.start.faults, choice_.careless, choice_.require_eviction};
  for (const auto& [what, version] : capabilities_.versions) {
    std::string word = one_line(what);
    std::ranges::replace_if(
        word, [](char letter) { return letter == ' ' || letter == '='; }, '-');
    header.seen[word.empty() ? "version" : word] = one_line(version);
  }
  return header;
}

std::string Target::replay_command(const std::filesystem::path& file) const {
  const std::string path = file.string().starts_with('-') ? "./" + file.string() : file.string();
  return shell_quote(program_invocation_name) + " replay " + shell_quote(path) +
         (choice_.worker.empty() ? "" : " --worker " + shell_quote(choice_.worker));
}

size_t Target::default_jobs() const {
  if (capabilities_.footprint == 0) {
    return usable_cores();
  }
  // Half of the cores generate cases, and half of the free memory is left to the card's other
  // users.
  const size_t fitting = 1 + capabilities_.free_memory / 2 / capabilities_.footprint;
  return std::max<size_t>(std::min({usable_cores() / 2, fitting, capabilities_.gpu_jobs}), 1);
}

std::vector<std::unique_ptr<WorkerRunner>> Target::make_runners(size_t count) {
  std::vector<std::unique_ptr<WorkerRunner>> runners(count);
  for (auto& runner : runners) {
    runner = std::make_unique<WorkerRunner>(spec_, capabilities_, std::exchange(started_, nullptr));
  }
  return runners;
}

}  // namespace gpufuzz
