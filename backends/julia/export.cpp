#include "backends/julia/export.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "backends/export/export_data.h"
#include "backends/export/quoting.h"
#include "backends/registry.h"

namespace gpufuzz::julia {
namespace {

/// What only exports need, in the form of ops.jl.
constexpr const char* kHelpers = R"(const ADD = +

"Draws low + step * k from SplitMix64, with k below `points`, or a fraction if that is 0."
function drawn(T, seed, count, low, step, points)
    map(UInt64(1):UInt64(count)) do i
        z = i * 0x9e3779b97f4a7c15 + seed
        z = (z ⊻ z >> 30) * 0xbf58476d1ce4e5b9
        z = (z ⊻ z >> 27) * 0x94d049bb133111eb
        z ⊻= z >> 31
        T(low + step * (points > 0 ? (UInt128(z) * points) >> 64 : (z >> 11) / 2^53))
    end
end

"A radius is how far rounding can move a value."
function is_right(name, actual, places, expected, radii)
    for (k, place) in enumerate(places)
        a, b, radius = actual[place+1], expected[k], get(radii, k, 0.0)
        a == b || isequal(a, b) || isinf(radius) || (radius > 0 && abs(Float64(a) - b) <= radius) ||
            return (println("$name[$place] is $a, expected $b"); false)
    end
    return true
end

function is_steady(bytes)
    grows = bytes[end] > bytes[end÷2+1] > bytes[end÷4+1]
    grows && println("bytes in use after each pass: ", bytes)
    return !grows
end
)";

constexpr Paragraphs kParagraphs{
    R"((?:^|\n)(?:function |const |mutable struct |@noinline )?(\w+!?)[ ({])", "^\".*\"\n"};

constexpr const char* kMain = R"(
println(versions())
{memory}wrong = count(!is_run_right, 0:{last})
println("$wrong of {runs} runs are wrong")
exit(wrong > 0 ? 1 : 0)
)";

std::string type_name(DType dtype) {
  static const std::map<DType, std::string> names{{DType::Bool, "Bool"},  {DType::U8, "UInt8"},
                                                  {DType::I32, "Int32"},  {DType::U32, "UInt32"},
                                                  {DType::I64, "Int64"},  {DType::F32, "Float32"},
                                                  {DType::F64, "Float64"}};
  return names.at(dtype);
}

/// For a list that has the element type in front, which converts it.
std::string literal(Number number, DType dtype) {
  if (!is_float(dtype)) {
    return std::to_string(number.integer);
  }
  if (!std::isfinite(number.real)) {
    return std::isnan(number.real) ? "NaN" : number.real > 0 ? "Inf" : "-Inf";
  }
  const std::string text = format_element(number, DType::F64);
  return text + (text.find_first_of(".e") == std::string::npos ? ".0" : "");
}

/// Nothing unless the op is a function of one or two elements.
std::optional<std::string> broadcast_text(const Compute& compute, const Names& operands) {
  const std::map<Op, std::string_view> special{
      {Op::Neg, ".-{}"},
      {Op::Not, ".~{}"},
      {Op::Sqrt, "nan_sqrt.({})"},
      {Op::Log, "nan_log.({})"},
      {Op::Sin, "nan_sin.({})"},
      {Op::Cos, "nan_cos.({})"},
      {Op::Add, "{} .+ {}"},
      {Op::Sub, "{} .- {}"},
      {Op::Mul, "{} .* {}"},
      {Op::And, "{} .& {}"},
      {Op::Or, "{} .| {}"},
      {Op::Eq, "{} .== {}"},
      {Op::Ne, "{} .!= {}"},
      {Op::Lt, "{} .< {}"},
      {Op::Le, "{} .<= {}"},
      {Op::Gt, "{} .> {}"},
      {Op::Ge, "{} .>= {}"},
      {Op::Div, is_float(compute.subject) ? "{} ./ {}" : "div.({}, {})"}};
  if (!is_elementwise(compute.op) ||
      Ops{Op::Select, Op::Cast, Op::StopGradient, Op::Alias}.has(compute.op)) {
    return std::nullopt;
  }
  const auto found = special.find(compute.op);
  return found == special.end()
             ? fmt::format("{}.({})", name_of(compute.op), join(operands))
             : fmt::format(fmt::runtime(found->second), operands.front(), operands.back());
}

/// No name of a case can then be a keyword, or another name of the program.
std::string variable(const Name& name) { return "v_" + name; }

class ScriptText {
 public:
  explicit ScriptText(const Exported& exported)
      : exported_(exported),
        program_(exported.source.program),
        types_(types_in(program_)),
        gpu_(exported.device != "cpu"),
        frees_(gpu_ && !program_.settings.lazy_gc && !program_.settings.nursery) {
    for_each_statement(program_.statements, [&](const Statement& statement) {
      const Placement* placement = placement_of(statement);
      streamed_ |= placement != nullptr && placement->stream != 0;
      boxes_ |= placement != nullptr && placement->hints.has(Hint::Boxed);
      measures_ |= statement.is<Measure>();
    });
  }

  std::string write() {
    if (const auto sizes = sizes_to_scrub(program_)) {
      line("# The last run's correct data would hide the bug.");
      line(fmt::format("foreach(free!, [fill!(Device{{UInt8}}(undef, size), 0x5a) for size in {}])",
                       format_list(*sizes)));
      line("finish()");
    }
    write(program_.statements);
    const std::string memory = memory_arguments(program_.settings);
    const size_t runs = (gpu_ && !measures_ ? 20 : 3) * exported_.expected.size();
    const std::string text =
        fmt::format("function is_run_right(run)\n    right = true\n{}{}    return right{}\nend\n",
                    measures_ ? "    pool, memory = typemax(Int), Int[]\n" : "", body_,
                    measures_ ? " && is_steady(memory)" : "") +
        fmt::format(
            kMain, fmt::arg("last", runs - 1), fmt::arg("runs", runs),
            fmt::arg("memory", memory.empty() ? ""
                                              : "ccall(:gpufuzz_memory, Cvoid, (UInt64, UInt32), " +
                                                    memory + ")\n"));
    const std::string library = worker_source("julia", gpu_ ? "cuda.jl" : "cpu.jl") + "\n" +
                                worker_source("julia", "ops.jl") + "\n" + kHelpers;
    return comment_on(exported_, "# ") +
           fmt::format("#\n#   {}julia repro.jl\n\n{}",
                       needs_preload(program_) ? preload_command() + " " : "",
                       gpu_ ? "import CUDA\n\n" : "") +
           needed_from(library, text, kParagraphs) + text;
  }

 private:
  void line(const std::string& text) { body_ += std::string(4 * depth_, ' ') + text + "\n"; }

  static std::string by_data_set(const Names& choices) {
    return choices.size() == 1 ? choices[0]
                               : fmt::format("({})[run%{}+1]", join(choices), choices.size());
  }

  void write(const Block& block) {
    for (const Statement& statement : block) {
      std::visit([&](const auto& form) { write(form); }, statement.body);
    }
  }

  void define(const Name& name, const Placement& where, const std::string& expression) {
    if (program_.settings.nursery && garbage_ && allocated_ > *program_.settings.nursery) {
      write(Collect{});
    }
    allocated_ += types_.at(name).bytes();
    line(streamed_ ? fmt::format("{} = on(() -> {}, {})", variable(name), expression, where.stream)
                   : fmt::format("{} = {}", variable(name), expression));
    if (exported_.source.header.careless && gpu_) {
      line(fmt::format("CUDA.enable_synchronization!({}, false)", variable(name)));
    }
    live_.push_back(name);
  }

  void write(const Input& input) {
    const std::string type = type_name(input.type.dtype);
    std::string arguments = by_data_set(per_data_set(exported_, [&](size_t data_set) {
      const InputText text = input_text(input, data_set, literal);
      return text.drawn.empty() ? fmt::format("{}[{}]", type, text.elements)
                                : fmt::format("drawn({}, {})", type, text.drawn);
    }));
    for (const std::string& hint : input.placement.hints.names()) {
      arguments += ", " + hint + " = true";
    }
    const bool plain = input.placement.hints.empty();
    define(input.name, input.placement,
           fmt::format("{}({})", plain ? "Device" : "upload", arguments));
  }

  std::string call_text(const Compute& compute, const Names& operands) const {
    if (compute.op == Op::Reshape || compute.op == Op::StopGradient || compute.op == Op::Alias) {
      return "share(" + operands[0] + ")";
    }
    Names keys{"to = " + type_name(compute.type.dtype),
               "shape = Int" + format_list(compute.type.shape)};
    if (!operands.empty()) {
      keys.push_back("from = Int" + format_list(types_.at(compute.operands[0]).shape));
    }
    if (compute.op == Op::Fill) {
      keys.push_back("value = " + literal(compute.attributes.value, compute.type.dtype));
    }
    const Overloaded text_of{
        [](int64_t number) { return std::to_string(number); },
        [](const std::vector<int64_t>& list) { return "Int" + format_list(list); },
        [](Combiner with) { return with == Combiner::Add ? "+" : name_of(with); },
        [](auto word) { return '"' + name_of(word) + '"'; }};
    visit_attributes(compute.op, compute.attributes, [&](std::string_view key, const auto& value) {
      if (key != "shape" && key != "to") {
        keys.push_back(fmt::format("{} = {}", key, text_of(value)));
      }
    });
    return fmt::format("op_{}({}; {})", name_of(compute.op), join(operands), join(keys));
  }

  void write(const Compute& compute) {
    Names operands;
    std::ranges::transform(compute.operands, std::back_inserter(operands), variable);
    const auto broadcast = broadcast_text(compute, operands);
    const std::string text =
        !broadcast ? call_text(compute, operands)
        : compute.placement.hints.has(Hint::Boxed)
            ? fmt::format("box_if_first.({}, eachindex({}))", *broadcast, operands[0])
            : *broadcast;
    // On the CPU, a broadcast packs truth values into bits.
    define(compute.name, compute.placement,
           !gpu_ && compute.type.dtype == DType::Bool ? "Array(" + text + ")" : text);
  }

  void write(const Loop& loop) {
    const auto list = [&](Name Carried::*member, const char* pattern) {
      Names names;
      for (const Carried& carried : loop.carried) {
        names.push_back(fmt::format(fmt::runtime(pattern), variable(carried.*member)));
      }
      return join(names);
    };
    const std::string results = list(&Carried::result, "{}");
    line(results + " = " + list(&Carried::initial, "share({})"));
    line(fmt::format("for _ in 1:{}", loop.passes));
    ++depth_;
    Names outside = std::exchange(live_, {});
    line(list(&Carried::parameter, "{}") + " = " + results);
    std::ranges::transform(loop.carried, std::back_inserter(live_), &Carried::parameter);
    write(loop.body);
    line(results + " = " + list(&Carried::next, "share({})"));
    if (frees_) {
      std::ranges::transform(live_, live_.begin(), variable);
      line(fmt::format("foreach(free!, [{}])", join(live_)));
    }
    --depth_;
    line("end");
    live_ = std::move(outside);
    std::ranges::transform(loop.carried, std::back_inserter(live_), &Carried::result);
  }

  void write(const Output& output) {
    for (const Name& name : output.names) {
      const size_t number = outputs_++;
      const Names checks = per_data_set(exported_, [&](size_t data_set) {
        const CheckText text =
            check_text(exported_.expected[data_set][number], exported_.source.header, literal);
        return fmt::format("([{}], {}[{}], [{}])", text.places, type_name(types_.at(name).dtype),
                           text.values, text.radii);
      });
      line(fmt::format("right &= is_right(\"{}\", Array({}), {}...)", name, variable(name),
                       by_data_set(checks)));
    }
  }

  void write(const Drop& drop) {
    std::erase(live_, drop.name);
    garbage_ |= !frees_;
    line(frees_ ? fmt::format("free!({})", variable(drop.name))
                : variable(drop.name) + " = nothing");
  }

  void write(const Collect& /*unused*/) {
    if (std::exchange(garbage_, false)) {
      line("GC.gc(false)");
    }
    allocated_ = 0;
  }

  void write(const Evict& evict) {
    line(fmt::format("{0} = let host = Array({0}); free!({0}); Device(host) end",
                     variable(evict.name)));
  }

  void write(const Measure& /*unused*/) {
    line("finish()");
    line("pool = pool_in_use(pool)");
    line(fmt::format("push!(memory, pool{})", boxes_ ? " + heap_in_use()" : ""));
  }

  void write(const Stall& stall) {
    line(fmt::format("stall({}, {})", stall.launch, stall.length.count()));
  }
  static void write(const FailAlloc& /*unused*/) {}

  const Exported& exported_;
  const Program& program_;
  std::map<Name, Type> types_;
  bool gpu_;
  bool frees_;  ///< A drop does, and does not leave that to the collector.
  bool streamed_ = false;
  bool boxes_ = false;
  bool measures_ = false;
  bool garbage_ = false;
  uint64_t allocated_ = 0;
  Names live_;  ///< Of the innermost block.
  std::string body_;
  size_t depth_ = 1;
  size_t outputs_ = 0;
};

}  // namespace

Capabilities declared(const std::string& runtime, const std::string& device) {
  return declared_in_file(runtime, device.empty() ? "cuda" : device);
}

Script write_program(const Exported& exported) {
  const Program& program = exported.source.program;
  Script script{ScriptText(exported).write(), "repro.jl", "julia"};
  script.product = exported.device == "cpu" ? "Julia" : "CUDA.jl";
  script.calls = op_names(program);
  script.types = notable_types(program, type_name);
  script.commands = [preloads = needs_preload(program)](const std::filesystem::path& file) {
    // The worker also falls back on its own project for CUDA.jl.
    const std::string project = companion_file("workers/julia/Project.toml").parent_path();
    const std::string own = variable_in({}, "JULIA_LOAD_PATH");
    const Environment paths{{"JULIA_LOAD_PATH", own + ":" + project}};
    return std::vector<Launch>{
        {{julia_program(), "--startup-file=no", file}, preloads ? with_preload(paths) : paths}};
  };
  return script;
}

}  // namespace gpufuzz::julia
