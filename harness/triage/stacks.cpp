#include "harness/triage/stacks.h"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <regex>

#include "program/error.h"
#include "program/text.h"

namespace gpufuzz::exec {
namespace {

constexpr size_t kMostPythonFrames = 8;
constexpr size_t kMostNativeFrames = 12;
/// Beside Python's frames, the native ones help only if they have names.
constexpr size_t kMostNativeFramesUnderPython = 3;

constexpr std::array<std::string_view, 5> kUnhelpfulFiles{"libcuda.so", "libcudart.so", "libc.so",
                                                          "libpython", "python"};

bool has_symbol_table(const std::string& file) {
  return find_program("readelf") &&
         run_captured({{"readelf", "--section-headers", "--", file}}, "", std::chrono::seconds(5))
                 .output.find(".symtab") != std::string::npos;
}

/// "function at file:line" from the file's own symbols, if binutils is installed and it has any.
/// libbacktrace reads only its own process. libdw would bring five further libraries into a program
/// that has to run where there are none, for a detail that a report can do without.
std::string look_up_frame(const std::string& file, const std::string& offset) {
  if (!find_program("addr2line")) {
    return "";
  }
  const Captured answer =
      run_captured({{"addr2line", "--functions", "--demangle", "--exe=" + file, offset}}, "",
                   std::chrono::seconds(5));
  const auto lines = split(trim(answer.output), '\n');
  if (lines.size() != 2 || lines[0] == "??") {
    return "";
  }
  const std::string_view place = lines[1].substr(0, lines[1].find(" (discriminator"));
  if (!place.ends_with('?') && !place.ends_with(":0")) {
    return one_line(lines[0], 160) + " at " + one_line(place);
  }
  // In a stripped file, addr2line answers with the nearest exported name, however far away it is.
  return has_symbol_table(file) ? one_line(lines[0], 160) : "";
}

std::vector<std::string> native_frames(const std::string& text, bool under_python) {
  const size_t most = under_python ? kMostNativeFramesUnderPython : kMostNativeFrames;
  std::vector<std::string> frames;
  for (const std::string_view line : split(text, '\n')) {
    const auto fields = split(line, '\t');
    if (fields.size() != 3 || frames.size() == most) {
      break;
    }
    const std::string file = std::filesystem::path(fields[0]).filename();
    if (std::ranges::any_of(kUnhelpfulFiles, [&](auto it) { return file.starts_with(it); })) {
      continue;
    }
    std::string name =
        name_of_frame(std::string(fields[0]), std::string(fields[1]), std::string(fields[2]));
    const std::string place = one_line(file + "+" + std::string(fields[1]));
    if (!name.empty()) {
      frames.push_back(name.append(" (").append(place).append(")"));
    } else if (!under_python) {
      frames.push_back(place);
    }
  }
  return frames;
}

}  // namespace

std::string demangle(const std::string& name) {
  int status = 0;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, &status)
                             : nullptr,
      &std::free);
  return plain ? plain.get() : name;
}

std::string name_of_frame(const std::string& path, const std::string& offset,
                          const std::string& symbol) {
  // The loader knows only exported names. addr2line is asked about programs alone, since the
  // libraries on a stack are mostly a framework's, which are huge and have no source lines.
  if (!symbol.empty() ||
      std::filesystem::path(path).filename().string().find(".so") != std::string::npos) {
    return one_line(demangle(symbol), 160);
  }
  static thread_local std::map<std::pair<std::string, std::string>, std::string> known;
  const auto [entry, is_new] = known.try_emplace({path, offset});
  if (is_new) {
    entry->second = look_up_frame(path, offset);
  }
  return entry->second;
}

std::string as_word(const std::string& text) {
  static const std::regex others("[^A-Za-z0-9_.:]+");
  return std::regex_replace(one_line(text, 200), others, "_");
}

std::string describe_work(const std::string& name) {
  if (name.starts_with("cuMemcpy")) {
    return "copy " + one_line(name);
  }
  if (name.starts_with("cuMemset")) {
    return "memset " + one_line(name);
  }
  if (name.starts_with("cuLaunch")) {
    return "a kernel (drivers name them from CUDA 12.3 on)";
  }
  return name == "cuGraphLaunch" ? "a graph launch" : "kernel " + one_line(demangle(name), 400);
}

bool is_test_runner(std::string_view frame) {
  return frame.find("/_pytest/") != std::string_view::npos;
}

std::vector<std::string> host_stack(const preload::Trace& trace, const preload::Record& record) {
  std::vector<std::string> frames;
  const std::string python = trace.text(record.python_stack);
  for (const std::string_view line : split(python, '\n')) {
    if (!frames.empty() && is_test_runner(line)) {
      break;
    }
    if (trim(line).starts_with("File ") && frames.size() < kMostPythonFrames) {
      frames.push_back(one_line(line));
    }
  }
  const auto native = native_frames(trace.text(record.native_stack), !frames.empty());
  frames.insert(frames.end(), native.begin(), native.end());
  return frames;
}

std::string format_stack(const std::vector<std::string>& frames, const std::string& indent) {
  std::string text;
  for (const std::string& frame : frames) {
    text.append(indent).append(frame).append("\n");
  }
  return text;
}

}  // namespace gpufuzz::exec
