#include "generators/case_source.h"

#include <rapidcheck/Random.h>

#include <algorithm>

#include "generators/family_generator.h"
#include "generators/neighbours.h"
#include "generators/packing.h"
#include "generators/recipes/recipes.h"
#include "generators/stress_plan.h"

namespace gpufuzz {

void check_family(const std::string& name) {
  const Names names = family_names();
  if (std::ranges::count(names, name) == 0) {
    throw InputError("unknown family " + in_quotes(name) + "; choose from " + join(names));
  }
}

std::vector<WeightedFamily> weighted_families(const GeneratorOptions& options) {
  std::ranges::for_each(options.families, check_family);
  std::vector<WeightedFamily> choices;
  if (options.from) {
    if (const auto lacking = first_unsupported(options.from->program, options.backend)) {
      throw EnvironmentError("the case needs " + *lacking + ", which the backend lacks");
    }
    choices.push_back({"from", neighbour_generator(options)});
  }
  for (const Family& family : options.from ? std::span<const Family>() : families()) {
    const bool named = std::ranges::count(options.families, family.name) > 0;
    const bool runs = family.runs_on(options.backend);
    if (named && !runs) {
      throw EnvironmentError("the family " + std::string(family.name) +
                             " needs ops that the backend lacks or that --skip-op removes" +
                             (family.opt_in ? ", or more memory" : ""));
    }
    const bool by_default = !family.opt_in && (options.recipes || family.name != kRecipesFamily);
    if (runs && (named || (options.families.empty() && by_default))) {
      choices.insert(choices.end(), weight_on(options.backend, family),
                     {family.name, family_generator(family, options)});
    }
  }
  if (choices.empty()) {
    throw EnvironmentError("a campaign needs add, which the backend lacks or --skip-op removes");
  }
  return choices;
}

CaseSource::CaseSource(const GeneratorOptions& options, uint64_t seed)
    : choices_(std::make_shared<const std::vector<WeightedFamily>>(weighted_families(options))),
      options_(std::make_shared<const GeneratorOptions>(options)),
      seed_(seed) {}

GeneratedCase CaseSource::operator()(uint64_t index) const {
  Random random(mix_seeds(seed_, index));
  const WeightedFamily& choice = (*choices_)[random.below(choices_->size())];
  return {choice.family, choice.generator(rc::Random(random.next()), options_->size).value()};
}

GeneratedCase CaseSource::round_of(const GeneratedCase& first, uint64_t index,
                                   uint64_t round) const {
  GeneratedCase next = first;
  if (round > 0) {
    Random random(mix_seeds(mix_seeds(seed_, index), round));
    const auto family = std::ranges::find(families(), first.family, &Family::name);
    redraw_data(next.generated.program, *options_, random);
    redraw_stress(next.generated.program, *options_,
                  family == families().end() ? kLifetimeStress : family->favourite, random);
  }
  return next;
}

}  // namespace gpufuzz
