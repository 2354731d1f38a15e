#include "backends/registry.h"

#include <algorithm>

namespace gpufuzz {
namespace {

std::vector<std::string> builtin_command(const Environment& /*environment*/) {
  return {companion_file("gpufuzz-builtin")};
}

/// The program that the variable names, or else `usual`. `advice` says how to get it.
std::string required_program(const Environment& environment, const char* variable,
                             const std::string& usual, const char* advice) {
  const std::string given = variable_in(environment, variable);
  std::string program = given.empty() ? usual : given;
  if (!find_program(program, environment)) {
    throw BackendMissing("there is no program " + in_quotes(program) + "; " + advice +
                         ", and put it on the PATH or in $" + variable);
  }
  return program;
}

std::vector<std::string> accelerate_command(const Environment& environment) {
  return {
      required_program(environment, "GPUFUZZ_ACCELERATE", "gpufuzz-accelerate",
                       "build backends/accelerate with GHC and cabal (see docs/accelerate.md)")};
}

std::vector<std::string> sycl_command(const Environment& environment) {
  return {required_program(environment, "GPUFUZZ_SYCL",
                           find_companion("gpufuzz-sycl").value_or("gpufuzz-sycl"),
                           "build it with AdaptiveCpp or DPC++ (see docs/sycl.md)")};
}

std::vector<std::string> julia_command(const Environment& environment) {
  return {julia_program(environment), "--startup-file=no",
          companion_file("workers/julia/worker.jl")};
}

struct BackendRow {
  std::string_view name;
  std::string_view device;
  std::vector<std::string> (*command)(const Environment&) = nullptr;  ///< Null for Python's.
  std::string_view eager = name;      ///< The same runtime without its compiler.
  std::string_view without_driver{};  ///< What to do if the worker needs a driver that is missing.
  std::string_view cpu = "cpu";  ///< The device that stands in for a GPU, if the runtime has it.
};

constexpr BackendRow accelerate_on(std::string_view device) {
  return {.name = "accelerate",
          .device = device,
          .command = accelerate_command,
          .without_driver =
              "to run without a driver, build the worker with the cabal flag -ptx (see "
              "docs/accelerate.md)",
          .cpu = "native"};
}

// A bare name takes the first of its devices that is there.
constexpr auto kBackends = std::to_array<BackendRow>({
    {.name = "builtin", .device = "cuda", .command = builtin_command, .cpu = "sim"},
    {"builtin", "sim", builtin_command},
    {"torch", "cuda"},
    {"torch", "cpu"},
    {"torch-compile", "cuda", nullptr, "torch"},
    {"torch-compile", "cpu", nullptr, "torch"},
    {"cupy", "cuda"},
    {"jax", "cuda"},
    {"jax", "cpu"},
    {"tinygrad", "cpu"},
    {"numpy", "cpu"},
    accelerate_on("ptx"),
    accelerate_on("native"),
    accelerate_on("interpreter"),
    {"sycl", "cuda", sycl_command},
    {"sycl", "cpu", sycl_command},
    {"julia", "cuda", julia_command},
    {"julia", "cpu", julia_command},
});

/// A worker for any other device runs under the preloaded library.
constexpr auto kHostDevices =
    std::to_array<std::string_view>({"cpu", "sim", "native", "interpreter"});

bool is_on_gpu(const BackendRow& row) { return std::ranges::count(kHostDevices, row.device) == 0; }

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

std::vector<WorkerSpec> backend_specs(const std::string& backend, const Environment& environment) {
  const std::string name = canonical_backend(backend);
  std::vector<WorkerSpec> specs;
  for (const BackendRow& row : kBackends) {
    if (is_named(row, name)) {
      auto command = row.command != nullptr ? row.command(environment)
                                            : python_worker(std::string(row.name), environment);
      specs.push_back(
          {full_name(row), std::move(command), {std::string(row.device)}, is_on_gpu(row)});
      specs.back().without_driver = row.without_driver;
    }
  }
  return specs;
}

std::string eager_backend(const std::string& backend) {
  const auto* row = std::ranges::find(kBackends, backend, full_name);
  return row == kBackends.end() ? backend : full_name({row->eager, row->device});
}

std::string cpu_backend(const std::string& backend) {
  const auto* row = std::ranges::find(kBackends, backend, full_name);
  if (row == kBackends.end() || !is_on_gpu(*row)) {
    return backend;
  }
  const std::string on_cpu = full_name({row->name, row->cpu});
  return std::ranges::count(kBackends, on_cpu, full_name) > 0 ? on_cpu : backend;
}

std::string python_program(const Environment& environment) {
  const std::string python = variable_in(environment, "GPUFUZZ_PYTHON");
  return python.empty() ? "python3" : python;
}

std::string julia_program(const Environment& environment) {
  return required_program(environment, "GPUFUZZ_JULIA", "julia",
                          "install Julia 1.10 or later (see docs/julia.md)");
}

std::vector<std::string> python_worker(const std::string& runtime, const Environment& environment) {
  return {python_program(environment), companion_file("python/gpufuzz_worker.py"), runtime};
}

Environment with_python_kit(Environment environment) {
  const std::string others = variable_in(environment, "PYTHONPATH");
  const std::string kit = find_companion("python").value_or("");
  // PYTHONPATH has no way to quote its separator.
  if (!kit.empty() && kit.find(':') == std::string::npos) {
    environment["PYTHONPATH"] = others.empty() ? kit : others + ":" + kit;
  }
  return environment;
}

WorkerSpec own_worker_spec(const std::string& command) {
  std::vector<std::string> words = split_command(command);
  if (words.empty()) {
    throw InputError("--worker needs a command");
  }
  return {std::string(kOwnWorker), std::move(words), {}, true};
}

}  // namespace gpufuzz
