#include "harness/triage/known/signature.h"

#include <algorithm>

#include "program/case_limits.h"
#include "program/memory_needs.h"

namespace gpufuzz {
namespace {

/// What the reducer turns other ops into when any op would do.
constexpr Ops kPlainOps{Op::Add, Op::Fill};

/// The site's call and hints, and whether it works on an empty array.
Pattern unusual_aspects(const Site& site) {
  Pattern pattern;
  for (const Aspect& aspect : aspects()) {
    const bool counts = aspect.name == "via" || find_named<Hint>(aspect.name) ||
                        (aspect.name == "empty" && site.op() != nullptr);
    if (const std::string word = counts ? aspect.word(site) : "no";
        word != "no" && word != "usual") {
      pattern.conditions.push_back({aspect.name, {word}});
    }
  }
  return pattern;
}

/// Ops that only read a few elements of a huge array stand for each other.
bool sweeps_huge_array(const Site& site) {
  return site.op() != nullptr && std::ranges::any_of(site.arrays, is_huge) &&
         (is_huge(site.op()->type) || site.op()->op == Op::Fold);
}

}  // namespace

bool Condition::holds_for(const Site& site) const {
  const Aspect& of = aspect_named(aspect);
  if (of.word) {
    const std::string word = of.word(site);
    return word.empty() || words.contains(word);
  }
  const int64_t number = of.number(site);
  return number < 0 || (low <= number && number <= high);
}

bool Pattern::matches(const Site& site) const {
  return (site.op() != nullptr || find("op") != nullptr) &&
         std::ranges::all_of(conditions,
                             [&](const Condition& each) { return each.holds_for(site); });
}

const Condition* Pattern::find(std::string_view aspect) const {
  const auto found = std::ranges::find(conditions, aspect, &Condition::aspect);
  return found == conditions.end() ? nullptr : &*found;
}

bool Pattern::demands(std::string_view aspect, const std::string& word) const {
  const Condition* condition = find(aspect);
  return condition != nullptr && condition->words == std::set{word};
}

bool Pattern::is_specific() const {
  return (find("op") != nullptr && !demands("op", "input") && !demands("op", "loop")) ||
         find("via") != nullptr;
}

void Signature::add(Pattern pattern) {
  // That an op is needed twice says something. How many more the example has is chance.
  if (std::ranges::count(statements, pattern) < (pattern.is_specific() ? 2 : 1)) {
    statements.push_back(std::move(pattern));
  }
}

bool Signature::is_specific() const {
  return std::ranges::any_of(statements, &Pattern::is_specific);
}

Features Signature::features() const {
  Features all = stress;
  for (const Pattern& pattern : statements) {
    for (const Hint hint : all_of<Hint>()) {
      if (pattern.demands(name_of(hint), "yes")) {
        all.insert(feature_of(hint));
      }
    }
    if (pattern.find("via") != nullptr) {
      all.insert(Feature::Calls);
    }
  }
  return evicts ? all | Features{Feature::Evict} : all;
}

uint64_t roomy_cap(const Program& program, const MemoryModel& memory) {
  return std::max(memory.overhead + memory_needs(program, memory).live_set,
                  sufficient_cap(program, memory));
}

bool evicts(const Program& program, const MemoryModel& memory) {
  bool told_to = false;
  for_each<Evict>(program.statements, [&](const Evict&) { told_to = true; });
  return told_to || (memory.contract == Contract::Evicts && program.settings.cap &&
                     *program.settings.cap < roomy_cap(program, memory));
}

bool has_signature(const Program& program, const Signature& signature, const MemoryModel& memory) {
  if (!signature.statements.empty()) {
    const std::vector<Site> sites = sites_of(program);
    for (const Pattern& pattern : signature.statements) {
      if (std::ranges::count_if(sites, [&](const Site& site) { return pattern.matches(site); }) <
          std::ranges::count(signature.statements, pattern)) {
        return false;
      }
    }
  }
  // A capture runs on a stream of its own, whichever stream its statements name.
  Features present = features_of(program, signature.stress.has(Feature::Discards));
  if (present.has(Feature::Captured)) {
    present.insert(Feature::Streams);
  }
  // A loop lets go of its values after each pass, and a small nursery brings collections about.
  if (program.settings.nursery || std::ranges::any_of(program.statements, &Statement::is<Loop>)) {
    present.insert(Feature::Release);
  }
  return (signature.stress - kAmplifiers - present).empty() &&
         (!signature.evicts || evicts(program, memory));
}

Signature stress_signature(const Program& program, Symptom symptom, bool lazy) {
  Signature signature{std::move(symptom), {}, features_of(program, lazy) - kOfStatements};
  for_each<Evict>(program.statements, [&](const Evict&) {
    signature.stress.erase(Feature::Evict);
    signature.evicts = true;
  });
  // Beside other stress, a loop is one more way to let go of arrays.
  if (signature.needs_stress() && std::ranges::any_of(program.statements, &Statement::is<Loop>)) {
    signature.stress.insert(Feature::Release);
  }
  return signature;
}

Signature outline_of(const Program& reduced, Symptom symptom, bool lazy) {
  Signature outline = stress_signature(reduced, std::move(symptom), lazy);
  std::vector<Site> sites = sites_of(reduced);
  const bool huge = std::ranges::any_of(sites, sweeps_huge_array);
  if (huge) {
    std::erase_if(sites, std::not_fn(sweeps_huge_array));
  }
  const auto is_plain = [](const Site& site) {
    return site.op() == nullptr || kPlainOps.has(site.op()->op);
  };
  // With nothing else to blame, the plain ops themselves are at fault.
  const bool blames_plain = !outline.needs_stress() && std::ranges::all_of(sites, is_plain);
  for (const Site& site : sites) {
    Pattern pattern = unusual_aspects(site);
    if (site.op() != nullptr ? blames_plain || !is_plain(site)
                             : !pattern.conditions.empty() ||
                                   (site.statement->is<Loop>() && !outline.needs_stress())) {
      pattern.conditions.insert(pattern.conditions.begin(),
                                {"op", {aspect_named("op").word(site)}});
    }
    if (huge && !pattern.conditions.empty()) {
      pattern.conditions.push_back({.aspect = "size", .low = limits::kArrayElements + 1});
    }
    if (!pattern.conditions.empty()) {
      outline.add(std::move(pattern));
    }
  }
  return outline;
}

Signature signature_of_stored(const Case& stored, Kind kind, bool lazy) {
  const std::vector<std::string>& notes = stored.header.notes;
  if (auto signature = stored_signature(notes); signature && signature->symptom.kind == kind) {
    return *signature;
  }
  // The first comment of a reduced case says how it failed.
  const std::string prefix = name_of(kind) + ": ";
  const bool has_detail = !notes.empty() && notes[0].starts_with(prefix);
  return outline_of(stored.program,
                    symptom_of(kind, has_detail ? notes[0].substr(prefix.size()) : ""), lazy);
}

}  // namespace gpufuzz
