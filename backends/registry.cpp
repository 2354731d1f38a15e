#include "backends/registry.h"

#include <algorithm>
#include <cstdlib>

#include "backends/process.h"

namespace gpufuzz {
namespace {

std::vector<std::string> builtin_command() { return {companion_file("gpufuzz-builtin")}; }

std::vector<std::string> python_command(const char* script) {
  const char* python = std::getenv("GPUFUZZ_PYTHON");
  return {python != nullptr && *python != '\0' ? python : "python3", companion_file(script)};
}

struct BackendRow {
  std::string_view name;
  std::string_view device;
  std::vector<std::string> (*command)();
};

// A bare name takes the first of its devices that is there.
constexpr auto kBackends = std::to_array<BackendRow>({
    {"builtin", "cuda", builtin_command},
    {"builtin", "sim", builtin_command},
    {"torch", "cuda", [] { return python_command("workers/torch/worker.py"); }},
    {"torch", "cpu", [] { return python_command("workers/torch/worker.py"); }},
});

std::string full_name(const BackendRow& row) {
  return std::string(row.name).append(":").append(row.device);
}

bool is_named(const BackendRow& row, const std::string& backend) {
  return backend == row.name || backend == full_name(row);
}

}  // namespace

std::vector<std::string> backend_names() {
  std::vector<std::string> names;
  std::ranges::transform(kBackends, std::back_inserter(names), full_name);
  return names;
}

std::string canonical_backend(const std::string& backend) {
  std::string name = lower_case(trim(backend));
  if (std::ranges::none_of(kBackends, [&](const BackendRow& row) { return is_named(row, name); })) {
    throw InputError("unknown backend " + in_quotes(backend) + "; choose from " +
                     join(backend_names()));
  }
  return name;
}

std::vector<WorkerSpec> backend_specs(const std::string& backend) {
  const std::string name = canonical_backend(backend);
  std::vector<WorkerSpec> specs;
  for (const BackendRow& row : kBackends) {
    if (is_named(row, name)) {
      specs.push_back(
          {full_name(row), row.command(), {std::string(row.device)}, row.device == "cuda"});
    }
  }
  return specs;
}

WorkerSpec own_worker_spec(const std::string& command) {
  std::vector<std::string> words = split_command(command);
  if (words.empty()) {
    throw InputError("--worker needs a command");
  }
  return {std::string(kOwnWorker), std::move(words), {}, true};
}

}  // namespace gpufuzz
