#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/run/subject.h"
#include "harness/triage/statistics.h"

// What the reducer needs from a subject. A candidate is a case, or the actions of a schedule.
namespace gpufuzz {

/// The best candidate so far.
template <class Candidate>
struct Best {
  Candidate candidate;
  double rate = 0;  ///< What a smaller candidate has to live up to.
  Verdict failure;  ///< One of its runs.
};

/// What a pass offers for the best candidate: `count` items, and the candidate that results from
/// changing the items [first, last). There is none if that change is invalid.
template <class Candidate>
struct Proposals {
  size_t count = 0;
  std::function<std::optional<Candidate>(size_t first, size_t last)> make;

  /// Each of `list` in turn, from the front.
  static Proposals of(std::vector<Candidate> list) {
    const size_t size = list.size();
    return {size, [list = std::move(list)](size_t first, size_t /*last*/) {
              return std::optional(list[list.size() - 1 - first]);
            }};
  }
};

/// How the reducer walks through a pass's items. It always goes from the last to the first.
enum class Sweep : uint8_t {
  Chunks,     ///< All items at once, and then ever shorter runs of them.
  Items,      ///< One at a time.
  FirstOnly,  ///< One at a time, until a candidate is accepted.
  Bisection,  ///< One at a time, in the first round only. Item k is a step of 2^k.
};

/// A pass only proposes. The reducer alone runs candidates and accepts them.
template <class Candidate>
struct Pass {
  std::string_view name;
  Sweep sweep;
  std::function<Proposals<Candidate>(const Best<Candidate>&)> propose;
};

template <class Candidate>
class Candidates {
 public:
  using Passes = std::vector<Pass<Candidate>>;

  virtual ~Candidates() = default;

  /// Nothing if the candidate cannot run.
  virtual std::optional<Experiment> prepare(Candidate& candidate) const = 0;

  /// Equal candidates have equal texts.
  virtual std::string text_of(const Candidate& candidate) const = 0;

  /// The candidate as it would be read back from its file, which is what gets measured.
  virtual Candidate as_stored(const Candidate& candidate) const { return candidate; }

  /// Passes that run once, before all others, to give those a better start.
  virtual Passes openings() const { return {}; }

  /// Passes whose candidates may fail more often.
  virtual Passes boosts() const { return {}; }

  /// Passes whose candidates are simpler. None may undo what another does.
  virtual Passes shrinks(const Candidate& best) const = 0;

  /// Whether a candidate that failed may have done so for another bug than the one being reduced.
  virtual bool has_slipped(const Candidate& /*candidate*/, const Verdict& /*failure*/,
                           size_t /*lane*/) const {
    return false;
  }

  /// Other forms of a simpler candidate that fell short, with `seen` as its runs.
  virtual std::vector<Candidate> other_forms(const Best<Candidate>& /*best*/,
                                             const Candidate& /*candidate*/,
                                             const Tally& /*seen*/) const {
    return {};
  }
};

}  // namespace gpufuzz
