#include <iostream>
#include "generators/case_source.h"
#include "harness/cli/command_line.h"
#include "program/print.h"

namespace gpufuzz {
namespace {

struct GenFlags {
  TargetFlags target;
  GenerationFlags generation;
  Flag index;
};

int print_generated(const GenFlags& flags, Console& /*console*/) {
  const GenerationChoice generation = flags.generation.choice();
  const uint64_t seed = flags.generation.seed_value();
  const uint64_t index = whole_flag("--index", flags.index, 0, INT64_MAX).value_or(0);
  const Target target(flags.target.choice_near(generation));
  auto [family, generated] = CaseSource(generation.for_backend(target.capabilities()), seed)(index);
  generated.header = target.header();
  generated.header.seen.clear();
  generated.header.notes = {"Case " + std::to_string(index) + " of seed " + std::to_string(seed) +
                            ", family " + std::string(family)};
  std::cout << print_case(generated);
  return kNothingNew;
}

}  // namespace

void add_gen_command(CommandLine& line) {
  const auto [gen, flags] = line.add("gen", "Print one case of a campaign", print_generated);
  add_target_flags(gen, flags->target);
  add_generation_flags(gen, flags->generation);
  gen->get_option("--seed")->required();
  add_option(gen, "--index", flags->index, "I", "The case's number (0)");
}

}  // namespace gpufuzz
