#include "generators/choice.h"

#include "program/print.h"
#include "program/random.h"

namespace gpufuzz {

GeneratorOptions GenerationChoice::for_backend(const Capabilities& backend) const {
  if (const StressModes lacking = stress.value_or(StressModes()) - backend.stress;
      !lacking.empty()) {
    throw EnvironmentError(backend.name + " lacks the stress mode " + join(lacking.names()) +
                           "; it has " +
                           (backend.stress.empty() ? "none" : join(backend.stress.names())));
  }
  GeneratorOptions options{backend,    families, stress.value_or(StressModes::all()),
                           statements, elements, from,
                           pack,       recipes};
  for (const Op op : skipped_ops.values()) {
    options.backend.dtypes_of(op) = {};
  }
  return options;
}

std::vector<std::string> GenerationChoice::flags() const {
  std::vector<std::string> words;
  const auto add = [&](const char* flag, bool given, const std::string& value) {
    if (given) {
      words.push_back(std::string(flag) + " " + value);
    }
  };
  const StressModes modes = stress.value_or(StressModes());
  add("--family", !families.empty(), join(families, ","));
  add("--stress", stress.has_value(), modes.empty() ? "none" : join(modes.names(), ","));
  add("--statements", statements.has_value(), std::to_string(statements.value_or(0)));
  add("--elements", elements.has_value(), std::to_string(elements.value_or(0)));
  add("--pack", pack.has_value(), std::to_string(pack.value_or(0)));
  add("--skip-op", !skipped_ops.empty(), join(skipped_ops.names(), ","));
  if (!recipes) {
    words.emplace_back("--no-recipes");
  }
  // Shards may know one case by different paths, so it goes by its content.
  uint64_t hash = 0;
  for (const unsigned char letter : from ? print_program(from->program) : "") {
    hash = mix_seeds(hash, letter);
  }
  add("--from", from.has_value(), "(a case whose hash is " + std::to_string(hash >> 32) + ")");
  return words;
}

}  // namespace gpufuzz
