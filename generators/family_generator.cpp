#include "generators/family_generator.h"

#include <rapidcheck.h>

#include "generators/neighbours.h"
#include "generators/packing.h"
#include "generators/passes/chunks.h"
#include "generators/passes/passes.h"
#include "generators/stress_plan.h"
#include "program/print.h"
#include "program/validate.h"
#include "reference/interpreter.h"

namespace gpufuzz {
namespace {

using SharedOptions = std::shared_ptr<const GeneratorOptions>;

/// A case on its way to a smaller one.
struct Shrinking {
  Case current;
  /// The hashes of the texts on that way. One pass may bring back what another has changed.
  std::vector<size_t> earlier;
};

size_t hash_of_text(const Program& program) {
  return std::hash<std::string>()(print_program(program));
}

/// Whether an edit has left a program that the backend can run, and that is defined.
bool is_runnable(Program& program, const Capabilities& backend) {
  try {
    validate(program);
    for (size_t data_set = 0; data_set < data_set_count(program); ++data_set) {
      evaluate(program, backend.accuracy, data_set);
    }
  } catch (const InvalidProgram&) {
    return false;
  }
  return !first_unsupported(program, backend);
}

/// What each pass proposes in turn, the boldest first, as the source of an rc::Seq.
class SimplerCases {
 public:
  SimplerCases(Shrinking from, SharedOptions options)
      : from_(std::move(from)), options_(std::move(options)) {
    from_.earlier.push_back(hash_of_text(from_.current.program));
  }

  rc::Maybe<Shrinking> operator()() {
    while (has_chunk()) {
      Shrinking next = from_;
      Program& edited = next.current.program;
      pass_->apply({edited, chunk_.first(), chunk_.last(), options_->backend});
      chunk_.advance(count_);
      if (edited != from_.current.program && is_runnable(edited, options_->backend) &&
          std::ranges::count(from_.earlier, hash_of_text(edited)) == 0) {
        return next;
      }
    }
    return rc::Nothing;
  }

 private:
  bool has_chunk() {
    while (chunk_.done() && next_pass_ < program_passes().size()) {
      pass_ = &program_passes()[next_pass_++];
      count_ = pass_->count(from_.current.program);
      chunk_ = Chunk(count_, pass_->chunked ? count_ : 1);
    }
    return !chunk_.done();
  }

  Shrinking from_;
  SharedOptions options_;
  size_t next_pass_ = 0;
  const ProgramPass* pass_ = nullptr;
  size_t count_ = 0;
  Chunk chunk_{0, 0};
};

/// A builder evaluates each statement before it chooses the next, so it draws from an engine of
/// its own, which RapidCheck's seeds.
template <class Build>
rc::Gen<Case> shrinking_generator(const GeneratorOptions& given, Build build) {
  return [build, shared = std::make_shared<const GeneratorOptions>(given)](rc::Random source,
                                                                           int size) {
    SharedOptions options = shared;
    if (size != options->size) {
      auto resized = std::make_shared<GeneratorOptions>(*shared);
      resized->size = size;
      options = std::move(resized);
    }
    Random random(source.next());
    const auto shrinks = [options](Shrinking from) {
      return rc::makeSeq<SimplerCases>(std::move(from), options);
    };
    return rc::shrinkable::map(
        rc::shrinkable::shrinkRecur(Shrinking{build(random, *options)}, shrinks),
        [](Shrinking step) { return std::move(step.current); });
  };
}

}  // namespace

rc::Gen<Case> family_generator(const Family& family, const GeneratorOptions& options) {
  return shrinking_generator(options, [family](Random& random, const GeneratorOptions& sized) {
    Case built{.program = build_packed(family, random, sized)};
    add_stress(built.program, sized, family.favourite, random);
    return built;
  });
}

rc::Gen<Case> neighbour_generator(const GeneratorOptions& options) {
  return shrinking_generator(options, draw_neighbour);
}

void showValue(const Case& shown, std::ostream& out) { out << "\n" << print_case(shown); }

}  // namespace gpufuzz
