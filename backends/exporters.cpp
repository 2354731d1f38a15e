#include "backends/exporters.h"

#include <algorithm>
#include <array>

namespace gpufuzz {
namespace {

constexpr std::array<Exporter, 0> kExporters{};

}  // namespace

const Exporter& exporter_for(const std::string& backend) {
  const auto* found = std::ranges::find(kExporters, backend, &Exporter::backend);
  if (found == kExporters.end()) {
    std::vector<std::string_view> names;
    std::ranges::transform(kExporters, std::back_inserter(names), &Exporter::backend);
    throw InputError("cannot export to " + in_quotes(backend) + "; choose from " + join(names));
  }
  return *found;
}

}  // namespace gpufuzz
