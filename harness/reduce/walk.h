#pragma once

#include "generators/passes/chunks.h"
#include "harness/reduce/candidates.h"

namespace gpufuzz {

/// Which of the passes' cuts a walk offers. The default is all of them.
struct Grain {
  size_t least_items = 0;  ///< A pass with fewer items is left out.
  double least_share = 0;  ///< Of a pass's items, in each chunk.
};

/// Goes through the candidates of several passes, one pass after another.
///
/// The reducer reads ahead, so that it has a candidate for each worker even where a pass has only
/// one or two. When it accepts a candidate, it takes the walk back to that candidate's place.
template <class Candidate>
class Walk {
 public:
  struct Place {
    size_t pass = 0;
    Chunk chunk{0, 0};
  };

  /// The passes propose changes to `best`, which has to outlive the walk.
  Walk(std::vector<Pass<Candidate>> passes, const Best<Candidate>& best, Grain grain = {})
      : passes_(std::move(passes)), best_(best), grain_(grain) {
    enter(0);
  }

  bool done() const { return place_.pass == passes_.size(); }
  const Place& place() const { return place_; }
  std::string_view name_at(const Place& place) const { return passes_[place.pass].name; }

  /// Returns the candidate of the present place, if that has one, and moves on.
  std::optional<Candidate> next() {
    auto candidate = proposals_.make(place_.chunk.first(), place_.chunk.last());
    advance();
    return candidate;
  }

  /// To be called once the candidate of `accepted` has become the best one.
  void resume_after(const Place& accepted) {
    if (passes_[accepted.pass].sweep == Sweep::FirstOnly) {
      return enter(accepted.pass + 1);
    }
    place_ = accepted;
    proposals_ = passes_[place_.pass].propose(best_);
    advance();
  }

 private:
  void advance() {
    place_.chunk.advance(proposals_.count);
    if (place_.chunk.done()) {
      enter(place_.pass + 1);
    }
  }

  /// Goes to the first pass from `first` on that has something to offer.
  void enter(size_t first) {
    for (place_.pass = first; !done(); ++place_.pass) {
      const Pass<Candidate>& pass = passes_[place_.pass];
      proposals_ = pass.propose(best_);
      const size_t count = proposals_.count;
      place_.chunk = Chunk(count, pass.sweep == Sweep::Chunks ? count : 1,
                           static_cast<size_t>(grain_.least_share * static_cast<double>(count)));
      if (count >= grain_.least_items && !place_.chunk.done()) {
        return;
      }
    }
  }

  std::vector<Pass<Candidate>> passes_;
  const Best<Candidate>& best_;
  Grain grain_;
  Place place_;
  Proposals<Candidate> proposals_;  ///< Of the pass at `place_`.
};

}  // namespace gpufuzz
