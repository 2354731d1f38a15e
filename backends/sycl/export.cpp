#include "backends/sycl/export.h"

#include <fmt/format.h>

#include <set>

#include "backends/export/export_data.h"
#include "backends/kernels/lowering.h"
#include "backends/sycl/declared.h"

namespace gpufuzz::sycl_backend {
namespace {

constexpr const char* kStart = R"(#include <algorithm>
#include <cmath>
#include <iostream>
#include <memory>
#include <sycl/sycl.hpp>
#include <vector>

bool wrong;

// A radius is how far rounding can move a value.
template <class T>
void check(const char* name, const std::vector<T>& actual, std::vector<size_t> places,
           std::vector<T> expected, std::vector<double> radii) {
  radii.resize(places.size());
  for (size_t k = 0; k < places.size() && !wrong; ++k) {
    const T a = actual[places[k]], b = expected[k];
    wrong = a != b && (a == a || b == b) && !std::isinf(radii[k]) &&
            !(radii[k] > 0 && std::fabs(double(a) - double(b)) <= radii[k]);
    if (wrong)
      std::cout << name << "[" << places[k] << "] is " << +a << ", expected " << +b << "\n";
  }
}
)";

constexpr const char* kDrawn = R"(
// Draws low + step * k from SplitMix64, with k below `points`, or a fraction if that is 0.
template <class T>
std::vector<T> drawn(uint64_t seed, size_t count, double low, double step, uint64_t points) {
  std::vector<T> values(count);
  for (T& value : values) {
    uint64_t z = seed += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    z ^= z >> 31;
    const volatile double k =
        step * (points ? uint64_t(__uint128_t(z) * points >> 64) : (z >> 11) * 0x1p-53);
    value = T(low + k);
  }
  return values;
}
)";

constexpr const char* kPreload = R"(
#include <dlfcn.h>
#include <thread>

// gpufuzz_stall makes a launch or copy, counted from now, start some microseconds late.
// gpufuzz_memory caps the device's memory, and fills fresh blocks with a marker.
template <class First>
void preloaded(const char* name, First first, uint32_t second) {
  if (void* found = dlsym(RTLD_DEFAULT, name))
    reinterpret_cast<void (*)(First, uint32_t)>(found)(first, second);
  else
    std::cout << "This needs the LD_PRELOAD from the top of this file.\n";
}
)";

constexpr const char* kScrub = R"(
// Overwrites the blocks that the last run has left, whose correct data would hide the bug.
void scrub(sycl::queue& queue, std::vector<size_t> sizes) {
  std::vector<void*> blocks;
  for (size_t size : sizes)
    queue.memset(blocks.emplace_back(sycl::malloc_device(size, queue)), 0x5a, size).wait();
  for (void* block : blocks) sycl::free(block, queue);
}
)";

constexpr const char* kUsm = R"(
// Device memory that is freed once all the work that uses it has finished.
template <class T>
struct Usm {
  Usm(size_t count, sycl::queue& any) : queue(any), data(sycl::malloc_device<T>(count, any)) {
    if (!data) throw std::bad_alloc();
  }
  ~Usm() { sycl::event::wait(users), sycl::free(data, queue); }
  sycl::queue queue;
  T* data;
  std::vector<sycl::event> written, users;
};
)";

constexpr const char* kMain = R"(
int main() {{
  const sycl::async_handler report = [](sycl::exception_list errors) {{
    for (const std::exception_ptr& error : errors) {{
      try {{
        std::rethrow_exception(error);
      }} catch (const std::exception& caught) {{
        std::cout << "asynchronous error: " << caught.what() << "\n";
        wrong = true;
      }}
    }}
  }};
  const sycl::device device(sycl::{device}_selector_v);
  const sycl::context context(device, report);
  std::cout << device.get_platform().get_info<sycl::info::platform::version>() << "\n";
{queues}  int wrong_runs = 0;
  for (int run = 0; run < {runs}; ++run, wrong_runs += wrong) {{
    wrong = false;
{host}    try {{
{body}    }} catch (const std::exception& error) {{
      std::cout << "error: " << error.what() << "\n";
      wrong = true;
    }}
{checks}  }}
  std::cout << wrong_runs << " of {runs} runs are wrong\n";
  return wrong_runs > 0;
}}
)";

/// No name of a case can then be a keyword, or another name of the program.
std::string variable(const Name& name) { return "v_" + name; }

class ProgramText {
 public:
  explicit ProgramText(const Exported& exported)
      : exported_(exported),
        program_(exported.source.program),
        types_(types_in(program_)),
        usm_(uses_usm(program_)) {}

  std::string write() {
    if (const auto sizes = sizes_to_scrub(program_)) {
      const std::string list = format_list(*sizes);
      host_ = fmt::format("    scrub({}, {{{}}});\n", queue(0), list.substr(1, list.size() - 2));
    }
    write(program_.statements);
    std::string queues;
    std::string waits;
    for (const int queue : queues_) {
      queues += fmt::format("  sycl::queue q{}(context, device, report{});\n", queue,
                            is_in_order(queue) ? ", sycl::property::queue::in_order()" : "");
      waits += fmt::format("    q{}.wait_and_throw();\n", queue);
    }
    if (const std::string memory = memory_arguments(program_.settings); !memory.empty()) {
      queues += fmt::format("  preloaded<uint64_t>(\"gpufuzz_memory\", {});\n", memory);
    }
    const bool preloads = needs_preload(program_);
    const bool cpu = exported_.device == "cpu";
    // A note that ends in a backslash only continues into the next comment.
    return comment_on(exported_, "// ") +
           fmt::format(
               "//\n//   acpp -O2 repro.cpp -o repro    (or: icpx -fsycl -fp-model=precise)\n"
               "//   {}./repro\n\n",
               preloads ? preload_command() + " " : "") +
           kStart + (draws_ ? kDrawn : "") + (preloads ? kPreload : "") + (usm_ ? kUsm : "") +
           (sizes_to_scrub(program_) ? kScrub : "") +
           fmt::format(kMain, fmt::arg("device", cpu ? "cpu" : "gpu"), fmt::arg("queues", queues),
                       fmt::arg("runs", (cpu ? 3 : 20) * exported_.expected.size()),
                       fmt::arg("host", host_), fmt::arg("body", body_),
                       fmt::arg("checks", waits + checks_));
  }

 private:
  void line(const std::string& text) { body_ += std::string(2 * depth_, ' ') + text + "\n"; }

  std::string queue(int number) {
    queues_.insert(number);
    return fmt::format("q{}", number);
  }

  static int64_t count_of(const Type& type) { return std::max<int64_t>(type.elements(), 1); }

  void allocate(const std::string& name, const Type& type, int on, const std::string& host = "") {
    line(usm_ ? fmt::format("auto {} = std::make_shared<Usm<{}>>({}, {});", name,
                            type_name(type.dtype), count_of(type), queue(on))
              : fmt::format("auto {} = std::make_shared<sycl::buffer<{}>>({}sycl::range<1>({}));",
                            name, type_name(type.dtype), host, count_of(type)));
  }

  /// A command group. On USM it waits for `arrays`, and writes the last of them if `writes`.
  void submit(int on, const Names& arrays, bool writes, const Names& lines) {
    line(fmt::format("{}{}.submit([&](sycl::handler& h) {{", usm_ ? "done = " : "", queue(on)));
    for (const std::string& array : usm_ && !exported_.source.header.careless ? arrays : Names()) {
      line(fmt::format("  h.depends_on({}->written);", array));
    }
    for (const std::string& text : lines) {
      line("  " + text);
    }
    line("});");
    for (const std::string& array : usm_ ? arrays : Names()) {
      line(fmt::format("{}->users.push_back(done);", array));
    }
    if (usm_ && writes) {
      line(fmt::format("{}->written = {{done}};", arrays.back()));
    }
  }

  void write(const Block& block) {
    if (usm_ && body_.empty()) {
      line("sycl::event done;");
    }
    for (const Statement& statement : block) {
      std::visit([&](const auto& form) { write(form); }, statement.body);
    }
  }

  void write(const Input& input) {
    const std::string type = type_name(input.type.dtype);
    const Names choices = per_data_set(exported_, [&](size_t data_set) {
      const InputText text = input_text(input, data_set, literal);
      draws_ |= !text.drawn.empty();
      return text.drawn.empty() ? fmt::format("{{{}}}", text.elements.empty() ? "0" : text.elements)
                                : fmt::format("drawn<{}>({})", type, text.drawn);
    });
    const std::string host = "in_" + input.name;
    const std::string name = variable(input.name);
    host_ += fmt::format("    std::vector<{}> {} = {};\n", type, host, choices.back());
    for (size_t i = 0; i + 1 < choices.size(); ++i) {
      host_ +=
          fmt::format("    if (run % {} == {}) {} = {};\n", choices.size(), i, host, choices[i]);
    }
    const int on = queue_of_[input.name] = input.placement.stream;
    const bool copies = usm_ || input.placement.via == "copy";
    allocate(name, input.type, on, copies ? "" : host + ".data(), ");
    if (copies) {
      submit(on, {name}, true,
             {usm_ ? fmt::format("h.copy({0}.data(), {1}->data, {0}.size());", host, name)
                   : fmt::format("h.copy({}.data(), sycl::accessor(*{}, h, sycl::write_only, "
                                 "sycl::no_init));",
                                 host, name)});
    }
  }

  void write(const kernels::Step& step, const Names& slots, int on) {
    const auto bind = [&](const std::string& local, kernels::Slot slot, const char* mode) {
      return usm_ ? fmt::format("auto* {} = {}->data;", local, slots[slot])
                  : fmt::format("sycl::accessor {}(*{}, h, {});", local, slots[slot], mode);
    };
    Names arrays;
    Names lines;
    for (const kernels::Slot slot : step.reads) {
      lines.push_back(bind({"abc"[arrays.size()]}, slot, "sycl::read_only"));
      arrays.push_back(slots[slot]);
    }
    arrays.push_back(slots[step.writes]);
    lines.push_back(bind("out", step.writes,
                         kernels::writes_part(step.kernel) ? "sycl::read_write"
                                                           : "sycl::read_write, sycl::no_init"));
    lines.push_back(fmt::format("h.parallel_for(sycl::range<1>({}), [=](sycl::item<1> item) {{",
                                step.kernel.items));
    lines.emplace_back("  const int64_t i = item[0];");
    for (const std::string& text : kernel_lines(step.kernel, step.reads.size())) {
      lines.push_back("  " + text);
    }
    lines.emplace_back("});");
    submit(on, arrays, true, lines);
  }

  void write(const Compute& compute) {
    Names slots(kernels::kResult);
    std::vector<Type> types;
    for (const Name& name : compute.operands) {
      slots[types.size()] = variable(name);
      types.push_back(types_.at(name));
    }
    const kernels::Plan plan = kernels::lower(compute, types);
    const int on = queue_of_[compute.name] = compute.placement.stream;
    allocate(slots.emplace_back(variable(compute.name)), compute.type, on);
    for (const Type& workspace : plan.workspaces) {
      const std::string name =
          fmt::format("work{}_{}", slots.size() - kernels::kResult, compute.name);
      allocate(slots.emplace_back(name), workspace, on);
    }
    for (const kernels::Step& step : plan.steps) {
      if (step.kernel.items > 0) {
        write(step, slots, on);
      }
    }
    for (size_t slot = kernels::kFirstWorkspace; slot < slots.size(); ++slot) {
      line(slots[slot] + ".reset();");
    }
  }

  void write(const Loop& loop) {
    for (const Carried& carried : loop.carried) {
      line(fmt::format("auto {} = {};", variable(carried.result), variable(carried.initial)));
    }
    line(fmt::format("for (int64_t pass = 0; pass < {}; ++pass) {{", loop.passes));
    ++depth_;
    for (const Carried& carried : loop.carried) {
      line(fmt::format("auto {} = std::move({});", variable(carried.parameter),
                       variable(carried.result)));
    }
    write(loop.body);
    for (const Carried& carried : loop.carried) {
      line(fmt::format("{} = {};", variable(carried.result), variable(carried.next)));
      queue_of_[carried.result] = queue_of_[carried.next];
    }
    --depth_;
    line("}");
  }

  void download(const Name& name, const std::string& via) {
    const std::string array = variable(name);
    const std::string host = "out_" + name;
    const std::string source = fmt::format("sycl::accessor(*{}, h, sycl::read_only)", array);
    const int on = queue_of_[name];
    if (usm_) {
      submit(on, {array}, false,
             {fmt::format("h.copy({0}->data, {1}.data(), {1}.size());", array, host)});
      if (via != "copy") {
        line("done.wait();");
      }
    } else if (via == "copy") {
      submit(on, {}, false, {fmt::format("h.copy({}, {}.data());", source, host)});
    } else if (via == "write_back") {
      allocate("back_" + name, types_.at(name), on, host + ".data(), ");
      submit(
          on, {}, false,
          {fmt::format("h.copy({}, sycl::accessor(*back_{}, h, sycl::write_only, sycl::no_init));",
                       source, name)});
      line(fmt::format("back_{}.reset();", name));
    } else {
      line(
          fmt::format("std::copy_n(&sycl::host_accessor(*{0}, sycl::read_only)[0], {1}.size(), "
                      "{1}.begin());",
                      array, host));
    }
  }

  void write(const Output& output) {
    for (const Name& name : output.names) {
      const Type& type = types_.at(name);
      const size_t number = outputs_++;
      if (type.elements() == 0) {
        continue;
      }
      host_ += fmt::format("    std::vector<{}> out_{}({});\n", type_name(type.dtype), name,
                           type.elements());
      download(name, output.via);
      const Names checks = per_data_set(exported_, [&](size_t data_set) {
        const CheckText text =
            check_text(exported_.expected[data_set][number], exported_.source.header, literal);
        return fmt::format("check(\"{0}\", out_{0}, {{{1}}}, {{{2}}}, {{{3}}});\n", name,
                           text.places, text.values, text.radii);
      });
      for (size_t i = 0; i < checks.size(); ++i) {
        checks_ +=
            "    " +
            (checks.size() > 1 ? fmt::format("if (run % {} == {}) ", checks.size(), i) : "") +
            checks[i];
      }
    }
  }

  void write(const Stall& stall) {
    line(
        "std::this_thread::sleep_for(std::chrono::milliseconds(2));  // Lets the runtime catch "
        "up.");
    line(fmt::format("preloaded<uint32_t>(\"gpufuzz_stall\", {}, {});", stall.launch,
                     stall.length.count()));
  }
  void write(const Drop& drop) { line(variable(drop.name) + ".reset();"); }
  void write(const Evict& evict) {
    if (!usm_ && types_.at(evict.name).elements() > 0) {
      line(fmt::format("{{ sycl::host_accessor claimed(*{}, sycl::read_write); }}",
                       variable(evict.name)));
    }
  }
  static void write(const Collect& /*unused*/) {}
  static void write(const FailAlloc& /*unused*/) {}
  static void write(const Measure& /*unused*/) {}

  const Exported& exported_;
  const Program& program_;
  std::map<Name, Type> types_;
  bool usm_;
  std::set<int> queues_;
  std::map<Name, int> queue_of_;
  std::string host_;  ///< What has to outlive the work.
  std::string body_;
  std::string checks_;
  size_t depth_ = 3;
  size_t outputs_ = 0;
  bool draws_ = false;
};

}  // namespace

Script write_program(const Exported& exported) {
  const Program& program = exported.source.program;
  Script script{ProgramText(exported).write(), "repro.cpp", "cpp"};
  script.product = "SYCL";
  script.calls = op_names(program);
  script.types = notable_types(program, [](DType dtype) { return std::string(type_name(dtype)); });
  const bool intel = std::ranges::any_of(exported.source.header.seen, [](const auto& seen) {
    return seen.first == "sycl" && seen.second.starts_with("Intel");
  });
  script.commands = [intel, preloads = needs_preload(program)](const std::filesystem::path& file) {
    const std::string executable = file.parent_path() / "repro";
    return std::vector<Launch>{
        {tool_command("GPUFUZZ_SYCL_CXX", intel ? "icpx -fsycl -fp-model=precise" : "acpp -O2",
                      {file, "-o", executable})},
        {{executable}, preloads ? with_preload({}) : Environment()}};
  };
  return script;
}

}  // namespace gpufuzz::sycl_backend
