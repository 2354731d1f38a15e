#include "backends/accelerate/export.h"

#include <fmt/format.h>

#include <regex>

#include "backends/accelerate/export_helpers.h"
#include "backends/accelerate/export_stages.h"
#include "backends/accelerate/export_terms.h"
#include "backends/export/export_data.h"
#include "backends/export/quoting.h"

namespace gpufuzz::accelerate {
namespace {

constexpr const char* kPragmas =
    R"({-# LANGUAGE FlexibleContexts, GADTs, RankNTypes, ScopedTypeVariables, TypeApplications, TypeOperators #-}
-- Optimisation would merge equal terms, and share inputs between the runs.
{-# OPTIONS_GHC -O0 -freduction-depth=0 #-}
)";

constexpr const char* kVerdict = R"(  let failed = P.filter (P.not . P.null) runs
  mapM_ putStrLn (P.take 5 (concat failed))
  putStrLn (show (P.length failed) P.++ " of " P.++ show (P.length runs) P.++ " runs are wrong")
  sequence_ [exitFailure | P.not (P.null failed)]
)";

/// GHC takes minutes over a long list, and no time over a long string.
std::string list_of(const std::vector<std::string>& items) {
  const std::string text = "[" + join(items, ",") + "]";
  return items.size() <= 64 || text.find('/') != std::string::npos ? text
                                                                   : "(read \"" + text + "\")";
}

std::string elements_of(const Bytes& bytes, DType dtype, DType written_as) {
  std::vector<std::string> items;
  for (size_t at = 0; at < bytes.size(); at += size_of(dtype)) {
    items.push_back(element_literal(load_element(&bytes[at], dtype), written_as));
  }
  return list_of(items);
}

std::string host_array(const Input& input, size_t data_set) {
  std::string shape = "Z";
  for (const int64_t extent : input.type.shape) {
    shape += fmt::format(" :. {}", extent);
  }
  Bytes bytes;
  append_data(input.data_in(data_set), input.type, bytes);
  return fmt::format("(fromList ({}) {} :: {})", shape,
                     elements_of(bytes, input.type.dtype, input.type.dtype), term_type(input.type));
}

std::string check_of(const NamedArray& output, const std::string& actual) {
  const DType dtype = output.array->type.dtype;
  std::vector<std::string> radii;
  for (const double radius : stored_radii(*output.array)) {
    radii.push_back(element_literal({.real = radius}, DType::F64));
  }
  const bool truth = dtype == DType::Bool;
  return fmt::format(
      "wrong \"{}\" ({}toList {}) {} {}", output.name, truth ? "P.fromEnum <$> " : "", actual,
      elements_of(array_to_bytes(*output.array), dtype, truth ? DType::U8 : dtype), list_of(radii));
}

Names variables_of(const Names& names) {
  Names variables;
  std::ranges::transform(names, std::back_inserter(variables), variable);
  return variables;
}

Names output_names(const Program& program) {
  Names names;
  std::ranges::transform(outputs_of(program), std::back_inserter(names), &Value::name);
  return names;
}

/// The first that an output names, as in src/Program.hs.
std::string call_of(const Program& program) {
  std::string call;
  for_each<Output>(program.statements,
                   [&](const Output& output) { call = call.empty() ? output.via : call; });
  return call;
}

/// A function of the export, as src/Calls.hs hands it to Accelerate.
struct Caller {
  Caller(const std::string& function, const Program& part, const std::string& call, bool uses) {
    Names passed;
    std::string body = function;
    for_each<Input>(part.statements, [&](const Input& input) {
      const std::string name = variable(input.name);
      const bool held = call == "run" || (uses && input.placement.via == "use");
      body += held ? " (use " + name + ")" : " " + name;
      holds_arrays |= held;
      if (!held) {
        passed.push_back(name);
      }
    });
    body += body == function ? " (use ())" : "";
    several = !call.empty() && !passed.empty();
    arguments = several ? join(passed, " ") : tuple(passed, false);
    const std::string parameters = several          ? arguments
                                   : passed.empty() ? "(_ :: Acc ())"
                                                    : tuple(passed, true);
    term = call == "run" ? "(" + body + ")" : fmt::format("(\\{} -> {})", parameters, body);
    if (!holds_arrays && (several || passed.size() < 2) && call != "run") {
      term = function;
    }
  }

  std::string term;
  std::string arguments;
  bool several = false;  ///< It takes its arrays one by one, and not as a tuple.
  bool holds_arrays = false;
};

class ProgramWriter {
 public:
  ProgramWriter(const Exported& exported, std::string device)
      : exported_(exported),
        program_(exported.source.program),
        device_(std::move(device)),
        gpu_(device_ == "ptx") {
    write_calls();
    for_each<Input>(program_.statements, [&](const Input& input) { lends_ |= is_lent(input); });
  }

  std::string main_module() const {
    const std::string memory = memory_arguments(program_.settings, " ");
    const std::string code = functions_ + "main :: IO ()\nmain = do\n" +
                             (gpu_ ? "  ptx <- defaultTarget\n" : "") +
                             (memory.empty() ? "" : "  stressMemory " + memory + "\n") +
                             (lends_ ? "  early <- newIORef []\n" : "") + all_runs() + kVerdict;
    return fmt::format(
        "{}--\n--   ghc -threaded -rtsopts Main.hs\n--   {}{}\n{}{}", comment_on(exported_, "-- "),
        preloads() ? "CUDA_DEVICE_MAX_CONNECTIONS=32 " + preload_command() + " " : "",
        trim("./Main " + join(runtime_options(), " ")), kPragmas, with_imports(code));
  }

  std::string test_module(const std::string& name) const {
    const std::string test = "test_" + lower_case(name.substr(0, 1)) + name.substr(1);
    const std::string code = fmt::format(
        "{0} :: RunN -> TestTree\n{0} runN = testCase \"{1}\" $ do\n{2}  concat runs @?= []\n\n{3}",
        test, name, all_runs(), functions_);
    return fmt::format("{}{}module Data.Array.Accelerate.Test.NoFib.Issues.{} ({}) where\n\n{}",
                       comment_on(exported_, "-- "), kPragmas, name, test, with_imports(code));
  }

  Names runtime_options() const {
    const Settings& settings = program_.settings;
    if (settings.nursery) {
      return {"+RTS", fmt::format("-A{}", std::max<uint64_t>(*settings.nursery, 32768))};
    }
    if (settings.cap) {
      return settings.lazy_gc ? Names{"+RTS", "-A64m"} : Names{};
    }
    return {"+RTS", "-A512m"};
  }

  bool preloads() const {
    return gpu_ && (lends_ || needs_preload(program_) || !collector().empty());
  }

 private:
  bool is_lent(const Input& input) const {
    return gpu_ && input.placement.hints.has(Hint::External) && input.type.bytes() > 0;
  }

  std::string with_imports(std::string code) const {
    code = std::string(trim(code)) + "\n\n" + helpers_for(code);
    return imports_for(code, device_) + "\n" + std::string(trim(code)) + "\n";
  }

  /// An expression for the results of a function. What holds no arrays is compiled only once.
  std::string call(const std::string& function, const Program& part, const std::string& how) {
    functions_ += define_function(function, part) + "\n";
    const Caller caller(function, part, how, how != "steps");
    std::string runner = caller.several ? "runN" : "run1";
    if (device_ == "nofib") {
      runner = "runN";
    } else if (how == "run") {
      runner = "run";
    } else if (gpu_ && !caller.several) {
      runner = "run1With ptx";
    }
    if (how == "run" || caller.holds_arrays) {
      return runner + " " + caller.term + (how == "run" ? "" : " " + caller.arguments);
    }
    compilations_ += fmt::format("  {}' <- evaluate ({} {})\n", function, runner, caller.term);
    return fmt::format("{}' {}", function, caller.arguments);
  }

  void write_stage(const std::string& function, const Stage& stage) {
    const std::string results = "evaluate (" + call(function, stage.part, "steps") + ")";
    if (!stage.repeated) {
      calls_ += fmt::format("    {} <- {}\n", tuple(variables_of(output_names(stage.part)), false),
                            results);
      return;
    }
    const auto all = [&](Name Carried::*member) {
      return tuple(variables(stage.repeated->carried, member), false);
    };
    calls_ += fmt::format("    {} <- foldM (\\{} _ -> {}) {} [1 .. {} :: Int]\n",
                          all(&Carried::result), all(&Carried::parameter), results,
                          all(&Carried::initial), stage.repeated->passes);
  }

  void write_calls() {
    Names needed = output_names(program_);
    if (const Names discarded = discarded_values(program_); gpu_ && !discarded.empty()) {
      const Program unwanted = needed_part(program_, discarded);
      const Caller caller("unwanted", unwanted, "", false);
      functions_ += define_function("unwanted", unwanted) + "\n";
      compilations_ += fmt::format("  unwanted' <- evaluate (run1AsyncWith ptx {})\n", caller.term);
      calls_ += fmt::format("    _ <- unwanted' {} >>= wait\n", caller.arguments);
      needed.insert(needed.end(), discarded.begin(), discarded.end());
    }
    used_ = needed_part(program_, needed);
    const Program wanted = needed_part(program_);
    if (const std::string how = call_of(program_); how != "steps") {
      for (size_t i = 0; i < exported_.expected[0].size(); ++i) {
        results_.push_back(fmt::format("result{}", i + 1));
      }
      const std::string results = call("program", wanted, how);
      calls_ += fmt::format("    {} <- evaluate ({})\n", tuple(results_, false), results);
      return;
    }
    results_ = variables_of(output_names(wanted));
    for (int number = 0; const Stage& stage : stages_of(wanted)) {
      write_stage(fmt::format("step{}", ++number), stage);
    }
  }

  /// The action of a thread that collects garbage during a run, if the case asks for one.
  std::string collector() const {
    Names launches;
    bool always = false;
    for_each<Collect>(program_.statements, [&](const Collect& collect) {
      always |= !collect.launch;
      launches.push_back(std::to_string(collect.launch.value_or(0)));
    });
    if (launches.empty()) {
      return "";
    }
    if (!gpu_) {
      return "forever collectAndOverwrite";
    }
    return fmt::format("collectAfter {} ptx first 0",
                       always ? "(const True)" : fmt::format("(`P.elem` [{}])", join(launches)));
  }

  /// An expression with one alternative for each data set.
  std::string by_data_set(const std::function<std::string(size_t)>& write) const {
    const Names choices = per_data_set(exported_, write);
    return choices.size() == 1 ? choices[0]
                               : fmt::format("(cycle [{}] P.!! number)", join(choices));
  }

  std::string all_runs() const {
    const bool may_vary = gpu_ || device_ == "native";
    const std::string collecting = collector();
    std::string text =
        fmt::format("{}  runs <- forM [0 .. {} :: Int] $ \\number -> do\n{}", compilations_,
                    (may_vary ? 10 : 1) * exported_.expected.size() - 1,
                    gpu_ ? "    forgetEarlierRuns ptx\n" : "");
    text += gpu_ && !collecting.empty() ? "    first <- launches\n" : "";
    for_each<Stall>(program_.statements, [&](const Stall& stall) {
      text += fmt::format("    stall {} {}\n", stall.launch, stall.length.count());
    });
    text += collecting.empty() ? "" : "    collector <- forkIO (" + collecting + ")\n";
    for_each<Input>(used_.statements, [&](const Input& input) {
      text += fmt::format("    {} <- {} {}\n", variable(input.name),
                          is_lent(input) ? "lent ptx early" : "evaluate",
                          by_data_set([&](size_t i) { return host_array(input, i); }));
    });
    Names checks;
    for (size_t output = 0; output < results_.size(); ++output) {
      checks.push_back(by_data_set(
          [&](size_t i) { return check_of(exported_.expected[i][output], results_[output]); }));
    }
    text += calls_ + fmt::format("    let errors = {}\n", join(checks, "\n          P.++ "));
    text += "    _ <- evaluate (P.length errors)\n";
    text += collecting.empty() ? "" : "    killThread collector\n";
    return text + (lends_ ? "    (errors P.++) <$> atomicModifyIORef early (\\seen -> ([], seen))\n"
                          : "    pure errors\n");
  }

  const Exported& exported_;
  const Program& program_;
  std::string device_;
  bool gpu_;
  bool lends_ = false;
  Program used_;  ///< The part of the program that runs.
  std::string functions_;
  std::string compilations_;
  std::string calls_;
  Names results_;  ///< The variable of each output.
};

std::string write_test(const Exported& exported) {
  if (!std::regex_match(exported.nofib, std::regex("[A-Z][A-Za-z0-9]{0,63}"))) {
    throw InputError("--nofib takes the name of a module, such as Issue600");
  }
  const Program& program = exported.source.program;
  bool stressed = needs_preload(program);
  for_each<Collect>(program.statements, [&](const Collect& /*unused*/) { stressed = true; });
  if (stressed) {
    throw InputError(
        "has stalls, collections, a cap or poison, which a nofib test cannot apply; "
        "--to accelerate:interpreter leaves them out");
  }
  return ProgramWriter(exported, "nofib").test_module(exported.nofib);
}

std::string device_or_gpu(const std::string& device) { return device.empty() ? "ptx" : device; }

}  // namespace

Capabilities declared(const std::string& runtime, const std::string& device) {
  return declared_in_file(runtime, device_or_gpu(device));
}

Script write_program(const Exported& exported) {
  if (!exported.nofib.empty()) {
    return {write_test(exported), exported.nofib + ".hs", "haskell"};
  }
  const ProgramWriter writer(exported, device_or_gpu(exported.device));
  Script script{writer.main_module(), "Main.hs", "haskell"};
  script.product = "Accelerate";
  script.calls = functions_called(exported.source.program);
  script.types = notable_types(exported.source.program, element_type);
  Environment environment;
  if (writer.preloads()) {
    environment = with_preload({{"CUDA_DEVICE_MAX_CONNECTIONS", "32"}});
  }
  script.commands = [options = writer.runtime_options(),
                     environment](const std::filesystem::path& file) {
    const std::string executable = file.parent_path() / "Main";
    Names run{executable};
    run.insert(run.end(), options.begin(), options.end());
    return std::vector<Launch>{
        {tool_command("GPUFUZZ_GHC", "ghc", {"-threaded", "-rtsopts", file, "-o", executable})},
        {run, environment}};
  };
  return script;
}

}  // namespace gpufuzz::accelerate
