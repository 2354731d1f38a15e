#include "harness/triage/known/generalise.h"

#include <algorithm>
#include <cmath>

#include "harness/triage/known/needed_stress.h"
#include "harness/triage/known/variants.h"
#include "program/edit.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

using variants::Programs;

constexpr size_t kDataSets = 3;

/// Longer cases have too many variants, and each variant says less.
constexpr size_t kMostSites = 24;

/// Extents on both sides of where warps, blocks and vectors end. The first two stand for "any".
constexpr auto kExtents =
    std::to_array<int64_t>({4097, 4096, 1025, 1024, 513, 512, 257, 256, 129, 128, 65, 64,
                            33,   32,   17,   16,   9,   8,   5,   4,   3,   2,   1});
constexpr int64_t kLargestVariant = 70'000;

/// If this many ops will do for a race, they share a trait that no aspect names, such as strides.
constexpr size_t kOpsOfAnyKind = 4;

/// A variant that has run, and the sites that it says something about.
struct Example {
  Program program;
  bool fails = false;
  std::set<Name> keys;
};

/// The aspect's values at the failing sites, widened as far as no passing site is reached.
Condition condition_between(const Aspect& aspect, const std::vector<Site>& failing,
                            const std::vector<Site>& passing) {
  Condition condition{aspect.name};
  int64_t lowest = INT64_MAX;
  int64_t highest = -1;
  for (const Site& site : failing) {
    if (aspect.word) {
      condition.words.insert(aspect.word(site));
    } else if (const int64_t number = aspect.number(site); number >= 0) {
      lowest = std::min(lowest, number);
      highest = std::max(highest, number);
    }
  }
  condition.words.erase("");
  for (const Site& site : aspect.number&& highest >= 0 ? passing : std::vector<Site>()) {
    if (const int64_t number = aspect.number(site); number >= 0 && number < lowest) {
      condition.low = std::max(condition.low, number + 1);
    } else if (number > highest && highest < kExtents[1]) {
      condition.high = std::min(condition.high, number - 1);
    }
  }
  return condition;
}

class Generaliser {
 public:
  Generaliser(const Repro& reduced, const CaseSubject& subject, const Tester& tester)
      : base_(reduced.candidate),
        sites_(sites_of(base_.program)),
        subject_(subject),
        tester_(tester),
        runs_(std::clamp(std::ceil(kDataSets / reduced.tally.rate()), 1.0, 300.0)),
        signature_(outline_of(base_.program, tester.symptom(), backend().lazy)) {
    if (evicts(base_.program, backend().memory)) {
      signature_.evicts = true;
      signature_.stress.erase(Feature::Evict);
    }
    note_magnitude(reduced.tally.failure);
  }

  Signature run() {
    // On a lazy backend any edit moves the launch that a stall delays, so each variant would pass.
    if (sites_.size() > kMostSites || huge_bytes_of(base_.program.statements) > 0 ||
        (backend().lazy && is_race()) || !in_time([&] { find_what_is_special(); })) {
      return signature_;
    }
    const std::vector<Site> focus = sites_to_vary();
    // Whether a race is lost changes with types and sizes, though the bug stays.
    for (const Site& site : is_race() ? std::vector<Site>() : focus) {
      in_time([&] { try_all(variants::other_types(base_.program, site), {site.key}); });
      in_time([&] { vary_named_attributes(site, focus.size() == 1); });
    }
    // The sizes at which several ops go wrong together depend on each other, and on the data.
    if (!is_race() && focus.size() == 1) {
      in_time([&] { vary_shape(focus[0]); });
      in_time([&] {
        try_all(variants::further_hints(base_.program, focus[0], backend()), {focus[0].key});
      });
    }
    if (magnitudes_ == EnumSet<Magnitude>{Magnitude::Slight}) {
      try_variant(variants::with_small_values(base_.program), {});
    }
    for (const Site& site : focus) {
      if (site.op() != nullptr && !any_op_.contains(site.key)) {
        in_time([&] { try_all(variants::kindred_ops(base_.program, site), {site.key}); });
      }
    }
    return conclude(focus);
  }

 private:
  const Capabilities& backend() const { return subject_.backend(); }
  bool is_race() const { return signature_.stress.has(Feature::Stall); }

  /// Runs a step. What it has seen counts only if it got to its end, since a value that was never
  /// tried would look like one that passes.
  bool in_time(const std::function<void()>& step) {
    const size_t before = examples_.size();
    step();
    if (tester_.expired()) {
      examples_.resize(before);
    }
    return !tester_.expired();
  }

  void note_magnitude(const Verdict& failure) {
    if (failure.mismatch) {
      magnitudes_.insert(magnitude_of(*failure.mismatch));
    }
  }

  /// Whether the variant fails as the case does. Nothing if it cannot run.
  std::optional<bool> try_variant(const Program& program, std::set<Name> keys) {
    if (tester_.expired()) {
      return std::nullopt;
    }
    Case variant{base_.header, base_.warmups, variants::with_more_data(program, kDataSets)};
    auto experiment = subject_.prepare(variant);
    if (!experiment) {
      variant.program = program;
      experiment = subject_.prepare(variant);
    }
    if (!experiment) {
      return std::nullopt;
    }
    const Tally tally = tester_.with_symptom({tester_.kind()}).first_failure(*experiment, runs_);
    // A message may name the op or the type.
    const std::string& own = signature_.symptom.message;
    std::optional<std::string> message;
    if (tally.fails > 0) {
      message = own.empty() ? own : merge_messages(own, symptom_of(tally.failure).message);
    }
    if (message) {
      signature_.symptom.message = *message;
      note_magnitude(tally.failure);
    }
    // A variant that runs out of memory as its contract allows has shown nothing.
    if (tally.fails == 0 && tally.excused > 0) {
      return std::nullopt;
    }
    examples_.push_back({std::move(variant.program), message.has_value(), std::move(keys)});
    return message.has_value();
  }

  void try_all(const Programs& programs, const std::set<Name>& keys) {
    for (const Program& program : programs) {
      if (program != base_.program) {
        try_variant(program, keys);
      }
    }
  }

  /// Whether most of some quite different ops would do in the site's place.
  bool takes_any_op(const Site& site) {
    int failing = 0;
    int passing = 0;
    for (const Programs& forms : variants::unlike_ops(base_.program, site)) {
      if (forms.empty() || failing == 2 || passing == 2) {
        continue;
      }
      std::optional<bool> fails = try_variant(forms[0], {site.key});
      // A second form cuts the op off from its operands, so its passing shows nothing.
      if (fails != true && forms.size() > 1 && try_variant(forms[1], {site.key}) == true) {
        fails = true;
      }
      failing += fails == true ? 1 : 0;
      passing += fails == false ? 1 : 0;
    }
    return failing > passing;
  }

  /// Which statements need their op, their hints, their call, their stream or their empty array.
  void find_what_is_special() {
    std::set<Name> ops;
    for (const Site& site : sites_) {
      if (site.op() != nullptr && takes_any_op(site)) {
        any_op_.insert(site.key);
      }
      if (site.op() != nullptr) {
        ops.insert(site.key);
      }
      try_all(variants::usual_placements(base_.program, site), {site.key});
    }
    try_all({variants::resized(base_.program, 0, 2)}, ops);
  }

  /// The statements to blame: those that need their op, or else the most unusual ones there are.
  std::vector<Site> sites_to_vary() const {
    const bool needs_no_stress = !signature_.needs_stress();
    const std::array<std::function<bool(const Site&)>, 4> choices{
        [&](const Site& site) { return site.op() != nullptr && !any_op_.contains(site.key); },
        [&](const Site& site) {
          return !site.arrays.empty() && !pattern_of(site).conditions.empty();
        },
        [&](const Site& site) { return needs_no_stress && site.op() != nullptr; },
        [&](const Site& site) { return needs_no_stress && site.statement->is<Input>(); }};
    std::vector<Site> focus;
    for (size_t i = 0; i < choices.size() && focus.empty(); ++i) {
      std::ranges::copy_if(sites_, std::back_inserter(focus), choices[i]);
    }
    return focus;
  }

  /// With several ops to blame, only the attributes that are chosen by name are varied.
  void vary_named_attributes(const Site& site, bool numbers_too) {
    Programs programs = variants::other_attributes(base_.program, site);
    std::erase_if(programs, [&](const Program& program) {
      bool renumbered = false;
      for_each<Compute>(program.statements, [&](const Compute& compute) {
        if (compute.name == site.key) {
          const Attributes& own = site.op()->attributes;
          renumbered =
              std::tie(own.with, own.edge, own.dtype) ==
              std::tie(compute.attributes.with, compute.attributes.edge, compute.attributes.dtype);
        }
      });
      return renumbered && !numbers_too;
    });
    try_all(programs, {site.key});
  }

  void vary_shape(const Site& site) {
    // A scalar has no extent to change, but a failing variant of a higher rank has.
    Program sized = base_.program;
    for (const Program& program : variants::other_ranks(base_.program)) {
      if (program != base_.program && try_variant(program, {site.key}).value_or(false) &&
          extents_in(sized.statements).empty()) {
        sized = examples_.back().program;
      }
    }
    const std::vector<int64_t> extents = extents_in(sized.statements);
    const int64_t own = extents.empty() ? 0 : extents.front();
    bool larger_fails = false;
    int smaller_passes = 0;
    for (const int64_t extent : kExtents) {
      if (own == 0 || extent == own || (extent > own ? larger_fails : smaller_passes == 2)) {
        continue;
      }
      const Program program = variants::resized(sized, own, extent);
      int64_t elements = 0;
      for_each<Input>(program.statements, [&](const Input& input) {
        elements = std::max(elements, static_cast<int64_t>(nominal_count(input.type.shape)));
      });
      if (const auto fails =
              elements <= kLargestVariant ? try_variant(program, {site.key}) : std::nullopt) {
        larger_fails |= extent > own && *fails;
        smaller_passes = extent < own && !*fails ? smaller_passes + 1 : 0;
      }
    }
  }

  /// The conditions that keep every passing variant of the site out, and no failing one.
  Pattern pattern_of(const Site& own) const {
    std::vector<Site> failing{own};
    std::vector<Site> passing;
    for (const Example& example : examples_) {
      for (Site& site :
           example.keys.contains(own.key) ? sites_of(example.program) : std::vector<Site>()) {
        if (site.key == own.key) {
          (example.fails ? failing : passing).push_back(std::move(site));
        }
      }
    }
    Pattern pattern;
    for (const Aspect& aspect : aspects()) {
      const Condition condition = condition_between(aspect, failing, passing);
      const bool applies = aspect.number || !condition.words.empty();
      const bool excludes = applies && std::erase_if(passing, [&](const Site& site) {
                                         return !condition.holds_for(site);
                                       }) > 0;
      const bool names_op = own.op() != nullptr && !any_op_.contains(own.key) &&
                            !(is_race() && condition.words.size() >= kOpsOfAnyKind);
      if (aspect.name == "op" ? names_op : excludes) {
        pattern.conditions.push_back(condition);
      }
    }
    return pattern;
  }

  /// Some ops are what the reducer puts where others would do. Beside an op that tells the bug
  /// from others, they must not tie the signature to this example.
  void loosen_scaffolding(std::vector<Pattern>& patterns) const {
    const auto has_op = [](const Pattern& pattern, Op op) {
      const Condition* ops = pattern.find("op");
      return ops != nullptr && ops->words.contains(name_of(op));
    };
    if (std::ranges::none_of(patterns, [&](const Pattern& it) {
          return it.is_specific() && !has_op(it, Op::Add) && !has_op(it, Op::Reverse);
        })) {
      return;
    }
    for (Pattern& pattern : patterns) {
      if (has_op(pattern, Op::Reverse)) {
        // The reducer turns every view with unusual strides into `reverse`.
        const std::vector<std::string> views = (core_ops(Form::View) - Ops{Op::Reshape}).names();
        pattern.conditions[0].words.insert(views.begin(), views.end());
      }
      // Which ops pass the time in a race, and which of them changes streams, is chance.
      const bool passes_time = has_op(pattern, Op::Add);
      std::erase_if(pattern.conditions, [&](const Condition& it) {
        return is_race() && (it.aspect == "cross-stream" || (passes_time && it.aspect == "op"));
      });
    }
    std::erase(patterns, Pattern());
  }

  Signature conclude(const std::vector<Site>& focus) {
    std::vector<Pattern> patterns;
    for (const Site& site : sites_) {
      Pattern pattern = pattern_of(site);
      const bool is_blamed = !is_race() && std::ranges::count(focus, site.key, &Site::key) > 0;
      if (pattern.conditions.empty() && !is_blamed &&
          !(site.statement->is<Loop>() && !signature_.needs_stress())) {
        continue;
      }
      if (site.op() == nullptr) {
        pattern.conditions.insert(pattern.conditions.begin(),
                                  {"op", {aspect_named("op").word(site)}});
      }
      patterns.push_back(std::move(pattern));
    }
    loosen_scaffolding(patterns);
    signature_.statements.clear();
    for (Pattern& pattern : patterns) {
      signature_.add(std::move(pattern));
    }
    // What stale memory holds is chance, so only a bug without stress has a magnitude.
    if (magnitudes_.values().size() == 1 && !signature_.needs_stress()) {
      signature_.symptom.magnitude = magnitudes_.values()[0];
    }
    return signature_;
  }

  const Case& base_;
  std::vector<Site> sites_;
  const CaseSubject& subject_;
  const Tester& tester_;
  int64_t runs_;  ///< Of each variant: enough to see the case itself fail three times.
  Signature signature_;
  std::vector<Example> examples_;
  std::set<Name> any_op_;  ///< The sites at which the op does not matter.
  EnumSet<Magnitude> magnitudes_;
};

}  // namespace

Signature generalise(const Repro& reduced, const CaseSubject& subject, const Tester& tester,
                     const Matcher* known) {
  Signature signature = Generaliser(reduced, subject, tester).run();
  if (subject.backend().lazy || !signature.needs_stress()) {
    return signature;
  }
  return without_needless_stress(signature, reduced.candidate, subject, tester, known);
}

Signature rough_signature(const Repro& failing, const CaseSubject& subject, const Tester& tester) {
  Case narrowed = failing.candidate;
  const bool lazy = subject.backend().lazy;
  for (const Feature feature : features_of(narrowed.program, lazy).values()) {
    Case fewer{narrowed.header, narrowed.warmups, without(narrowed.program, Features{feature})};
    const auto experiment = tester.expired() ? std::nullopt : subject.prepare(fewer);
    if (experiment && tester.fails_like(*experiment, failing.tally.rate()).holds) {
      narrowed = std::move(fewer);
    }
  }
  Signature rough = stress_signature(narrowed.program, tester.symptom(), lazy);
  for (const Hint hint : all_of<Hint>()) {
    if (features_of(narrowed.program).has(feature_of(hint))) {
      Pattern pattern{{{name_of(hint), {"yes"}}}};
      if (kInputHints.has(hint)) {
        pattern.conditions.insert(pattern.conditions.begin(), {"op", {"input"}});
      }
      rough.add(std::move(pattern));
    }
  }
  return rough;
}

}  // namespace gpufuzz
