#include "harness/races/places.h"

#include <fmt/format.h>

#include <fstream>
#include <regex>

#include "harness/triage/stacks.h"
#include "program/text.h"

namespace gpufuzz::exec {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostOwnFrames = 6;
constexpr size_t kMostFrameworkFrames = 2;

bool has(const std::string& text, const std::regex& pattern) {
  return std::regex_search(text, pattern);
}

bool is_framework_source(const std::string& file) {
  static const std::regex framework(
      R"(-packages/(torch|cupyx?|jax|jaxlib|triton|numba|numba_cuda|numpy|cuda)/|/torchinductor_|)"
      R"(^<frozen |/lib/python[0-9.]+/(?!(site|dist)-packages/))");
  return has(file, framework);
}

/// NVIDIA's libraries, the system's, and an interpreter's own code.
bool is_below_frameworks(const std::string& file) {
  static const std::regex below(
      R"(^(libcu(da|dart|blas|blasLt|dnn.*|fft|rand|solver|sparse|tensor)\.|libn(ccl|v)|)"
      R"(libsanitizer|lib(c|stdc\+\+|gomp.*|ffi.*|pthread)\.so|ld-linux|(lib)?python|_ctypes))");
  return has(file, below);
}

bool is_framework_binary(const std::string& path) {
  static const std::regex framework(
      R"(/lib(torch|c10)[^/]*$|-packages/(cupy|jax|xla|numpy|triton|numba|cuda)[^/]*/)");
  return has(path, framework);
}

/// The CUDA runtime where it is linked statically, the stubs that nvcc writes for a launch, and
/// the standard library's templates.
bool is_launch_plumbing(const std::string& function) {
  static const std::regex plumbing(
      R"(^(cudaError(_t)? )?(_*cuda[A-Zr]|libcudart_|_start$)|__device_stub| at /usr/include/)");
  return has(function, plumbing);
}

std::string source_line(const fs::path& file, int number) {
  std::error_code ignored;
  std::ifstream source(fs::is_regular_file(file, ignored) ? file : fs::path());
  std::string line;
  for (int at = 0; at < number && std::getline(source, line); ++at) {
  }
  return source ? one_line(trim(line), 160) : "";
}

/// The first own frame names the place.
void name_place(Place& place, const fs::path& file, int line, const std::string& function,
                const fs::path& directory) {
  const std::string text = source_line(directory / file, line);
  place.label = fmt::format("{}:{}", one_line(file.filename().string()), line);
  place.identity = fmt::format("{}:{}:{}", file.filename().string(), function,
                               text.empty() ? std::to_string(line) : text);
  if (!text.empty()) {
    place.own.push_back("  " + text);
  }
}

/// Python prints a letter outside ASCII as an escape.
std::string unescaped(std::string text) {
  static const std::regex escape(
      R"(\\(x[0-9a-f]{2}|u(?!d[89a-f])[0-9a-f]{4}|U000[01](?!d[89a-f])[0-9a-f]{4}))");
  std::string plain;
  for (std::smatch found; std::regex_search(text, found, escape); text = found.suffix()) {
    const auto letter = static_cast<char32_t>(std::stoul(found.str().substr(2), nullptr, 16));
    plain += found.prefix().str() + fs::path(std::u32string(1, letter)).string();
  }
  return plain + text;
}

void add_python_frames(Place& place, const std::string& stack, const fs::path& directory) {
  static const std::regex frame(R"re(File "(.*)", line (\d{1,9}) in (.*))re");
  for (const std::string_view line : split(stack, '\n')) {
    const std::string text = one_line(unescaped(one_line(trim(line), 1200)), 1200);
    std::smatch parts;
    if (!std::regex_match(text, parts, frame)) {
      continue;
    }
    if (!place.own.empty() && is_test_runner(text)) {
      return;
    }
    if (is_framework_source(parts[1])) {
      if (place.own.empty() && place.through.size() < kMostFrameworkFrames) {
        place.through.push_back(text);
      }
    } else if (place.own.size() <= kMostOwnFrames) {
      place.own.push_back(text);
      if (place.identity.empty()) {
        name_place(place, parts[1].str(), std::stoi(parts[2]), parts[3], directory);
      }
    }
  }
}

/// `frame` is "function" or "function at file:line".
void name_native_place(Place& place, const std::string& frame, const fs::path& directory) {
  static const std::regex with_line(R"((.*) at (.*):(\d{1,9}))");
  if (std::smatch parts; std::regex_match(frame, parts, with_line)) {
    name_place(place, parts[2].str(), std::stoi(parts[3]), short_name(parts[1]), directory);
  } else {
    place.label = place.identity = short_name(frame);
  }
}

void add_native_frames(Place& place, const races::Origin& origin, const fs::path& directory) {
  const bool under_python = !place.own.empty();
  const std::string kernel = short_name(origin.name);
  std::vector<std::string> of_framework;
  for (const std::string_view line : split(origin.native_stack, '\n')) {
    const auto fields = split(line, '\t');
    const std::string path(fields[0]);
    const std::string file = fs::path(path).filename();
    if (fields.size() != 3 || is_below_frameworks(file) ||
        (!under_python && place.own.size() > kMostOwnFrames)) {
      continue;
    }
    const std::string name = name_of_frame(path, std::string(fields[1]), std::string(fields[2]));
    // A kernel has a host function of its own name, which only launches it.
    if (name.empty() || is_launch_plumbing(name) || short_name(name) == kernel) {
      continue;
    }
    if (under_python || is_framework_binary(path)) {
      of_framework.push_back(short_name(name) + " (" + one_line(file) + ")");
    } else {
      const size_t at = name.rfind(" at ");
      place.own.push_back(short_name(name) + (at == std::string::npos ? " (" + one_line(file) + ")"
                                                                      : name.substr(at)));
      if (place.identity.empty()) {
        name_native_place(place, name, directory);
        // A native program often makes all its launches through one helper.
        place.identity += ":" + kernel;
      }
    }
  }
  if (place.identity.empty()) {
    place.label = place.identity =
        of_framework.empty() ? kernel : of_framework[0].substr(0, of_framework[0].rfind(" ("));
  }
  of_framework.resize(
      std::min(of_framework.size(), place.own.empty() ? kMostOwnFrames : kMostFrameworkFrames));
  place.through.insert(place.through.begin(), of_framework.begin(), of_framework.end());
}

Framework framework_of(const races::Origin& origin) {
  const size_t torch = origin.native_stack.find("/libtorch");
  const size_t cupy = origin.native_stack.find("/cupy");
  if (torch == cupy) {
    return Framework::None;
  }
  return torch < cupy ? Framework::Torch : Framework::Cupy;
}

}  // namespace

Place place_of(const races::Origin& origin, const fs::path& directory) {
  Place place{.framework = framework_of(origin)};
  add_python_frames(place, origin.python_stack, directory);
  add_native_frames(place, origin, directory);
  return place;
}

std::string short_name(const std::string& mangled) {
  static const std::regex noise(R"(\(anonymous namespace\)::|CUB_\w+::| const| at .*)");
  std::string name;
  int depth = 0;
  for (const char letter : std::regex_replace(demangle(mangled), noise, "")) {
    depth += letter == '<' || letter == '(' ? 1 : 0;
    name += depth == 0 ? std::string(1, letter) : "";
    depth -= (letter == '>' || letter == ')') && depth > 0 ? 1 : 0;
  }
  // What is left before a blank is a template's return type.
  return one_line(name.substr(name.rfind(' ') + 1), 100);
}

}  // namespace gpufuzz::exec
