#include "harness/triage/known/needed_stress.h"

#include <algorithm>

#include "generators/neighbours.h"
#include "generators/passes/boosts.h"
#include "harness/triage/known/repair.h"

namespace gpufuzz {
namespace {

/// For each kind of stress. Where a neighbour costs a compilation or a worker, fewer have to do.
constexpr int kNeighbours = 300;
constexpr int kCostlyNeighbours = 10;
constexpr auto kTimeForEach = std::chrono::seconds(5);

/// A runtime may load kernels in a program's first run, which undoes a race.
constexpr int64_t kRunsOfNeighbour = 2;
constexpr int64_t kRunsOfRepair = 4;

/// The signature without that part, unless the part is no stress.
std::optional<Signature> without_part(Signature signature, const Part& part) {
  if (const auto* feature = std::get_if<Feature>(&part)) {
    signature.stress.erase(*feature);
  } else if (const auto* pattern = std::get_if<Pattern>(&part)) {
    if (pattern->conditions.size() != 1 || !pattern->demands("cross-stream", "yes")) {
      return std::nullopt;
    }
    std::erase(signature.statements, *pattern);
  } else {
    signature.evicts = false;
    signature.stress.insert(Feature::Evict);  // The cap may still be needed, which is asked next.
  }
  return signature;
}

class NeighbourSearch {
 public:
  NeighbourSearch(const Case& example, const CaseSubject& subject, const Tester& tester,
                  const Matcher* known)
      : example_(example), subject_(subject), tester_(tester), known_(known) {}

  /// Whether some neighbour has just the `wider` signature, and fails for it. It becomes the
  /// example.
  bool finds_one_without(const Part& part, const Signature& wider) {
    const Capabilities& backend = subject_.backend();
    const GeneratorOptions options{.backend = backend, .from = example_};
    const Features unnamed = Features::all() - wider.features() - Features{Feature::Discards};
    const Deadline deadline = Deadline::after(kTimeForEach);
    const int most =
        backend.pack > 0 || tester_.kind() == Kind::Hang ? kCostlyNeighbours : kNeighbours;
    Random random(1);
    for (int i = 0; i < most && !deadline.passed() && !tester_.expired(); ++i) {
      Program neighbour = without(draw_neighbour(random, options).program, unnamed);
      make_stalls_long(neighbour.statements);
      const auto program = repaired(std::move(neighbour), part, backend);
      if (program && has_signature(*program, wider, backend.memory) && fails_for(*program, wider)) {
        example_.program = *program;
        return true;
      }
    }
    return false;
  }

 private:
  Tally run(const Program& program, int64_t most) const {
    Case tried{example_.header, example_.warmups, program};
    const auto experiment = subject_.prepare(tried);
    return experiment ? tester_.first_failure(*experiment, most) : Tally();
  }

  bool fails_for(const Program& program, const Signature& signature) const {
    const Tally tally = run(program, kRunsOfNeighbour);
    const auto cures = [&](const Part& part) {
      const auto rest = repaired(program, part, subject_.backend());
      return !rest || run(*rest, kRunsOfRepair).fails == 0;
    };
    return tally.fails > 0 && std::ranges::all_of(parts_of(signature), cures) &&
           !tester_.expired() &&
           (known_ == nullptr ||
            !known_->could_explain({example_.header, example_.warmups, program}, tally.failure, 0));
  }

  Case example_;
  const CaseSubject& subject_;
  const Tester& tester_;
  const Matcher* known_;
};

}  // namespace

Signature without_needless_stress(Signature signature, const Case& example,
                                  const CaseSubject& subject, const Tester& tester,
                                  const Matcher* known) {
  NeighbourSearch search(example, subject, tester, known);
  std::vector<Part> needed;
  while (!tester.expired()) {
    const std::vector<Part> parts = parts_of(signature);
    const auto part = std::ranges::find_if(
        parts, [&](const Part& it) { return std::ranges::count(needed, it) == 0; });
    if (part == parts.end()) {
      break;
    }
    // Reducing has shown that the bug needs some stress, so the last part stays.
    const auto wider = parts.size() > 1 ? without_part(signature, *part) : std::nullopt;
    if (wider && search.finds_one_without(*part, *wider)) {
      signature = *wider;
    } else {
      needed.push_back(*part);
    }
  }
  return signature;
}

}  // namespace gpufuzz
