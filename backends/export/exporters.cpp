#include "backends/export/exporters.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/accelerate/export.h"
#include "backends/julia/export.h"
#include "backends/preload/shared.h"
#include "backends/protocol/process.h"
#include "backends/python/export.h"
#include "backends/sycl/declared.h"
#include "backends/sycl/export.h"

namespace gpufuzz {
namespace {

constexpr auto kExporters = std::to_array<Exporter>({
    {"accelerate", accelerate::declared, accelerate::write_program},
    {"torch", python::declared, python::write_script},
    {"torch-compile", python::declared, python::write_script},
    {"cupy", python::declared, python::write_script},
    {"jax", python::declared, python::write_script},
    {"tinygrad", python::declared, python::write_script},
    {"numpy", python::declared, python::write_script},
    {"sycl", sycl_backend::declared, sycl_backend::write_program},
    {"julia", julia::declared, julia::write_program},
});

}  // namespace

bool has_exporter(const std::string& backend) {
  return std::ranges::count(kExporters, backend, &Exporter::backend) > 0;
}

const Exporter& exporter_for(const std::string& backend) {
  const auto* found = std::ranges::find(kExporters, backend, &Exporter::backend);
  if (found == kExporters.end()) {
    std::vector<std::string_view> names;
    std::ranges::transform(kExporters, std::back_inserter(names), &Exporter::backend);
    throw InputError("cannot export to " + in_quotes(backend) + "; choose from " + join(names));
  }
  return *found;
}

std::string comment_on(const Exported& exported, const std::string& marker) {
  const Header& header = exported.source.header;
  std::string text = marker + "Written by gpufuzz." +
                     (exported.nofib.empty() ? " It exits with 1 if it sees the bug.\n" : "\n");
  // The first note says what went wrong. The others are in words that only gpufuzz's users know.
  if (!header.notes.empty()) {
    text += marker + "> " + one_line(header.notes.front()) + "\n";
  }
  for (const auto& [what, version] : header.seen) {
    text += marker + "Seen with " + one_line(what) + " " + one_line(version) + "\n";
  }
  return text;
}

std::string preload_command() {
  return "LD_PRELOAD=" +
         one_line(shell_quote(companion_file("libgpufuzz-preload.so").string()), 4096);
}

Environment with_preload(Environment environment) {
  environment["LD_PRELOAD"] = companion_file("libgpufuzz-preload.so");
  return environment;
}

Names tool_command(const char* variable, const std::string& usual, const Names& arguments) {
  const std::string given = variable_in({}, variable);
  Names command = split_command(trim(given).empty() ? usual : given);
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

uint32_t marker_word(Marker marker) {
  return marker == Marker::Nan ? preload::kNanMarker : preload::kFiniteMarker;
}

std::vector<double> stored_radii(const Array& array) {
  std::vector<double> radii = array.radii;
  for (size_t i = 0; is_float(array.type.dtype) && i < radii.size(); ++i) {
    const double lost = std::abs(array.reals[i] - nearest_real(array.reals[i], array.type.dtype));
    radii[i] += std::isfinite(lost) ? lost : 0;
  }
  // An export holds one value for each element, and its runtimes all promise the first index.
  for (const auto& [place, tied] : array.choices) {
    radii[place] = 0;
  }
  return radii;
}

}  // namespace gpufuzz
