#include "generators/chains.h"

#include <algorithm>

#include "generators/gradients.h"
#include "generators/ingredients.h"
#include "program/composites.h"

namespace gpufuzz {
namespace {

constexpr std::array kArithmetic{Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Min, Op::Max, Op::Select};

/// A compiler splits a long reduction into two kernels, and drops an axis of one element.
Shape draw_chain_shape(Random& random, const GeneratorOptions& options) {
  constexpr double kLongest = 70'000;
  Shape shape(random.pick(std::array{1, 2, 2, 2, 3, 3, 4}));
  const bool is_long = random.chance(0.35);
  for (int64_t& extent : shape) {
    extent = random.chance(is_long ? 0.75 : 0.1) ? 1 : random.between(2, is_long ? 3 : 9);
  }
  int64_t& main = shape[random.below(shape.size())];
  if (is_long) {
    main = static_cast<int64_t>(random.log_uniform(4000, kLongest));
  } else if (random.chance(0.25)) {
    main = sample(extents(300), random, options);
  }
  return shape;
}

class Chain {
 public:
  Chain(Builder& builder, const Type& type)
      : builder_(builder), random_(builder.random), last_(builder.add_input(type)) {}

  /// Appends one op of one of these forms. Plain arithmetic is the most common, and then core ops.
  void extend(std::initializer_list<Form> forms) {
    for (int tries = 0; tries < 12; ++tries) {
      const Form form = random_.pick(forms);
      if (form == Form::Elementwise && random_.chance(0.5) && append(random_.pick(kArithmetic))) {
        return;
      }
      const bool composite = random_.chance(form == Form::Rearrangement ? 0.35 : 0.5);
      std::vector<Op> ops = builder_.palette.ops.values();
      std::erase_if(ops, [&](Op op) {
        return signature_of(op).form != form || is_composite(op) != composite;
      });
      if (!ops.empty() && append(random_.pick(ops))) {
        return;
      }
    }
  }

  /// Most reductions in real programs are plain folds, and most of the others give one index.
  void reduce() {
    const Shape shape = builder_.type_of(last_).shape;
    const double roll = random_.unit();
    if (!shape.empty() && roll < 0.35) {
      const int64_t axis = random_.chance(0.7) ? std::ranges::max_element(shape) - shape.begin()
                                               : random_.between(0, std::ssize(shape) - 1);
      const Combiner with = random_.chance(0.7) ? Combiner::Add : random_.pick(all_of<Combiner>());
      last_ = builder_.attempt(Op::Fold, {last_}, {.axis = axis, .with = with}).value_or(last_);
      if (builder_.type_of(last_).rank() == 0 && random_.chance(0.6)) {
        last_ = builder_.attempt(Op::Reshape, {last_}, {.shape = {1}}).value_or(last_);
      }
      return;
    }
    std::vector<Op> searches = builder_.palette.ops.values();
    std::erase_if(searches, [](Op op) {
      return !is_composite(op) || !composite_of(op).allowance.any_tied_index;
    });
    if (roll > 0.6 || searches.empty() || !append(random_.pick(searches))) {
      extend({Form::Line, Form::Many});
    }
  }

 private:
  bool append(Op op) {
    return builder_.transaction([&] {
      const auto next = grow(builder_, op, last_);
      if (!next ||
          std::ranges::count(builder_.out.block.back().as<Compute>()->operands, last_) == 0) {
        return false;
      }
      last_ = *next;
      return true;
    });
  }

  Builder& builder_;
  Random& random_;
  Name last_;
};

Builder chain_builder(Random& random, const GeneratorOptions& options, bool differentiable) {
  Palette palette =
      draw_palette(random, options, Ops::all(), differentiable ? kFloats : kEveryDType);
  palette.differentiable = differentiable;
  palette.ops = {};
  for (const Op op : (Ops::all() - Ops{Op::Gradient, Op::Alias, Op::StopGradient}).values()) {
    if (!options.backend.ops[static_cast<size_t>(op)].empty()) {
      palette.ops.insert(op);
    }
  }
  return {random, options, palette};
}

}  // namespace

bool has_chains(const Capabilities& backend) {
  return backend.pack > 0 && !dtypes_with(backend, {Op::Add, Op::Fold}, kNumbers).empty();
}

Program build_chain(Random& random, const GeneratorOptions& options) {
  const bool has_autograd = !dtypes_with(options.backend, {Op::Gradient, Op::Add}, kFloats).empty();
  for (bool differentiates = has_autograd && random.chance(0.25);;
       differentiates &= random.chance(0.8)) {
    Builder builder = chain_builder(random, options, differentiates);
    Type type = builder.draw_type();
    type.shape = options.elements ? type.shape : draw_chain_shape(random, options);
    Chain chain(builder, type);
    for (int64_t left = random.pick(std::array{differentiates ? 1 : 0, 1, 1, 2}); left > 0;
         --left) {
      if (differentiates) {
        // The backward pass of a rearrangement is another one, which meets the objective's
        // broadcast.
        chain.extend({Form::Elementwise, Form::View, Form::Rearrangement, Form::Rearrangement});
      } else {
        chain.extend({Form::Elementwise, Form::Elementwise, Form::Elementwise, Form::View,
                      Form::Rearrangement});
      }
    }
    if (differentiates) {
      // The objective is its reduction.
      if (auto program = finish_with_gradients(builder, Differentiation::Native)) {
        return std::move(*program);
      }
      continue;
    }
    chain.reduce();
    for (int64_t left = random.pick(std::array{0, 1, 1, 2, 2}); left > 0; --left) {
      chain.extend({Form::Elementwise, Form::Rearrangement, Form::Rearrangement, Form::Line});
    }
    return builder.finish();
  }
}

}  // namespace gpufuzz
