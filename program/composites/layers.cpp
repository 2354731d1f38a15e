// The layers and losses of neural networks. Images are [batch, channels, height, width].

#include <numeric>
#include <utility>

#include "program/composites/term.h"

namespace gpufuzz::bodies {
namespace {

constexpr double kNormEpsilon = 1e-5;
constexpr int64_t kLargestMargin = 1024;

template <size_t Arity, Composite::Suggest Suggest, Key... Keys>
constexpr Calling kLayer{Arity, {Keys...}, Form::Many, Indices::None, Suggest};

Term shifted(const Term& x, int64_t axis) {
  return x - constant(x).folded_in_place(axis, Combiner::Max);
}
Term softmax(const Term& x, int64_t axis) {
  const Term weights = exp(shifted(x, axis));
  return weights / weights.folded_in_place(axis);
}
Term log_softmax(const Term& x, int64_t axis) {
  const Term lowered = shifted(x, axis);
  return lowered - log(exp(lowered).folded_in_place(axis));
}

// Attention, on [batch, heads, length, width].

template <bool Masked>
Suggestion suggest_attention(Random& random, const Type& near) {
  const auto length = [&] { return random.pick(std::array{1, 2, 5, 8, 17, 32, 33, 64, 64, 65}); };
  const Type query =
      near.rank() == 4 && near.elements() > 0
          ? near
          : Type{near.dtype,
                 {random.pick(std::array{1, 1, 2}), random.pick(std::array{1, 1, 2, 3}), length(),
                  random.pick(std::array{1, 3, 4, 8, 8, 16, 16, 32})}};
  Type key = query;
  key.shape[2] = random.chance(0.6) ? std::min<int64_t>(query.shape[2], 65) : length();
  Suggestion suggestion{{{query}, {key}, {key}}};
  if (Masked) {
    suggestion.operands.push_back({{DType::Bool, {query.shape[2], key.shape[2]}}});
  }
  return suggestion;
}

/// A query whose keys are all masked gets a division by zero, and so any result. The scores of
/// halves stay in f32, as in every fused kernel, and whatever enters a matrix product is narrowed.
Term attention(const BodyCall& c, const std::function<Term(const Term& scores)>& visible) {
  require(c.x.rank() == 4 && c.y.type() == c.z.type() && c.y.type().dtype == c.x.type().dtype &&
              c.y.rank() == 4 && c.x.extent(0) == c.y.extent(0) && c.x.extent(1) == c.y.extent(1) &&
              c.x.extent(3) > 0,
          "it takes queries [b,h,m,d], and keys and values [b,h,n,d]");
  const DType dtype = c.x.type().dtype;
  const auto heads = [&](const Term& x) {
    const Term flat = x.reshaped({x.extent(0) * x.extent(1), x.extent(2), x.extent(3)});
    return is_half(dtype) ? flat.to(traits_of(dtype).computed_in) : flat;
  };
  const auto narrowed = [&](const Term& x) {
    return is_half(dtype) ? x.to(dtype).to(x.type().dtype) : x;
  };
  Term products = matmul(heads(c.x), heads(c.y).transposed());
  if (is_half(dtype)) {
    // The products stay as they are, but their gradient is narrowed.
    products = constant(products) + narrowed(products - constant(products));
  }
  const Term scores = products / std::sqrt(static_cast<double>(c.x.extent(3)));
  const Term mask = visible(scores);
  const Term frozen = constant(scores);
  const Term highest = select(mask, frozen, frozen.folded_in_place(2, Combiner::Min))
                           .folded_in_place(2, Combiner::Max);
  const Term weights = select(mask, exp(select(mask, scores - highest, 0)), 0);
  const Term result =
      matmul(narrowed(weights / weights.folded_in_place(2)), heads(c.z)).reshaped(c.x.type().shape);
  return is_half(dtype) ? result.to(dtype) : result;
}

// Norms.

Suggestion suggest_channels(Random& random, const Type& near) {
  return {{{of_rank(random, near, 2)}}};
}

Suggestion suggest_groups(Random& random, const Type& near) {
  const Type type = of_rank(random, near, 3);
  return {{{type}}, {.size = std::gcd(type.shape[1], random.between(1, 6))}};
}

template <size_t Vectors>
Suggestion suggest_features(Random& random, const Type& near) {
  Suggestion suggestion{{{of_rank(random, near, 1)}}};
  const Type vector{near.dtype, {suggestion.operands[0].type.shape.back()}};
  suggestion.operands.resize(1 + Vectors, {vector});
  return suggestion;
}

Term mean_of_lines(const Term& x) {
  const int64_t axis = x.rank() - 1;
  return x.folded_in_place(axis) / static_cast<double>(x.extent(axis));
}
Term with_unit_power(const Term& x) { return x / sqrt(mean_of_lines(square(x)) + kNormEpsilon); }
Term standardised(const Term& x) { return with_unit_power(x - mean_of_lines(x)); }
Term for_each_line(const Term& vector, const Term& x) {
  return vector.spread(x.type().shape, {x.rank() - 1});
}

Term group_norm(const BodyCall& c) {
  const int64_t groups = c.given.size;
  require(c.x.rank() >= 3 && c.x.type().elements() > 0 && groups > 0 && c.x.extent(1) % groups == 0,
          "it takes [b,c,...] with elements, and size= groups that divide the channels");
  const int64_t lines = c.x.extent(0) * groups;
  require(c.x.type().elements() > lines, "a group needs more than one element");
  return standardised(c.x.reshaped({lines, c.x.type().elements() / lines}))
      .reshaped(c.x.type().shape);
}

Term batch_norm(const BodyCall& c) {
  require(c.x.rank() >= 2 && c.x.type().elements() > c.x.extent(1),
          "it takes [b,c,...] with more than one element in a channel");
  Shape order(c.x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[0], order[1]);
  const Term swapped = c.x.permuted(order);
  return standardised(swapped.reshaped({c.x.extent(1), c.x.type().elements() / c.x.extent(1)}))
      .reshaped(swapped.type().shape)
      .permuted(order);
}

// Convolution, pooling and interpolation.

template <int Rank>
Suggestion suggest_pool(Random& random, const Type& near) {
  const Type type = of_rank(random, near, Rank, Rank);
  const int64_t shortest = std::min(type.shape[2], type.shape.back());
  return {
      {{type}},
      {.step = random.between(1, 3), .size = random.between(1, std::min<int64_t>(shortest, 4))}};
}

template <int Rank>
Suggestion suggest_convolution(Random& random, const Type& near) {
  const Type type = of_rank(random, near, Rank, Rank);
  const Attributes given{.step = random.between(1, 2), .margin = random.between(0, 2)};
  Type filters = type;
  filters.shape[0] = random.pick(std::array{1, 2, 3, 8});
  for (int axis = 2; axis < Rank; ++axis) {
    filters.shape[axis] =
        random.between(1, std::min<int64_t>(type.shape[axis] + 2 * given.margin, 3));
  }
  return {{{type}, {filters}}, given};
}

template <int Rank>
Suggestion suggest_scale(Random& random, const Type& near) {
  return {{{of_rank(random, near, Rank, Rank)}}, {.size = random.between(1, 3)}};
}

/// [b,c,h,w] becomes [b*c, rows, columns, height * width], with the elements of a window last.
Term patches(const Term& x, int64_t height, int64_t width, int64_t step) {
  const int64_t planes = x.extent(0) * x.extent(1);
  const Term across = x.reshaped({planes, x.extent(2), x.extent(3)}).windows(2, width, step);
  const int64_t columns = across.extent(2);
  const Term both =
      across.reshaped({planes, x.extent(2), columns * width}).windows(1, height, step);
  return both.reshaped({planes * both.extent(1), columns, width, height})
      .transposed()
      .reshaped({planes, both.extent(1), columns, height * width});
}

/// A signal [b,c,w] is an image of one row.
Term as_image(const Term& x, int64_t rank) {
  require(x.rank() == rank && x.type().elements() > 0,
          rank == 3 ? "it takes [b,c,w] with elements" : "it takes [b,c,h,w] with elements");
  return rank == 4 ? x : x.reshaped({x.extent(0), x.extent(1), 1, x.extent(2)});
}

Shape image_shape(int64_t batch, int64_t channels, const Term& patched, int64_t rank) {
  return rank == 4 ? Shape{batch, channels, patched.extent(1), patched.extent(2)}
                   : Shape{batch, channels, patched.extent(2)};
}

template <int Rank, Combiner With>
Term pool(const BodyCall& c) {
  const Term all =
      patches(as_image(c.x, Rank), Rank == 4 ? c.given.size : 1, c.given.size, c.given.step);
  const Term folded = all.folded(3, With);
  return (With == Combiner::Add ? folded / static_cast<double>(all.extent(3)) : folded)
      .reshaped(image_shape(c.x.extent(0), c.x.extent(1), all, Rank));
}

template <int Rank>
Term convolution(const BodyCall& c) {
  Term image = as_image(c.x, Rank);
  const Term filters = as_image(c.y, Rank);
  require(image.extent(1) == filters.extent(1), "the filters must have the operand's channels");
  require(0 <= c.given.margin && c.given.margin <= kLargestMargin,
          "margin= must be from 0 to 1024");
  for (int64_t axis = Rank == 4 ? 2 : 3; axis < 4; ++axis) {
    image = image(Op::Pad, {}, {.axis = axis, .before = c.given.margin, .after = c.given.margin});
  }
  const Term all = patches(image, filters.extent(2), filters.extent(3), c.given.step);
  const int64_t batch = image.extent(0);
  const int64_t places = all.extent(1) * all.extent(2);
  const int64_t taps = image.extent(1) * all.extent(3);
  const Term columns = all.reshaped({batch, image.extent(1), places, all.extent(3)})
                           .transposed()
                           .reshaped({batch, taps, places});
  return matmul(filters.reshaped({filters.extent(0), taps}).repeated(0, batch), columns)
      .reshaped(image_shape(batch, filters.extent(0), all, Rank));
}

/// For each place of an axis that is `size=` times as long, its number.
Term finer_places(const BodyCall& c, int64_t axis) {
  require(1 <= c.given.size && c.given.size <= 64, "size= must be from 1 to 64");
  return c.x.range(c.x.extent(axis) * c.given.size);
}

Term upsample_nearest(const BodyCall& c) {
  Term image = as_image(c.x, 4);
  for (const int64_t axis : {2, 3}) {
    image = image.taken(finer_places(c, axis) / static_cast<double>(c.given.size), axis);
  }
  return image;
}

/// Samples lie at the centres of pixels, and the ends are held. Runtimes find a sample's place in
/// floats, so one that lies on a pixel may come to lie on either side of it.
Term upsample_linear(const BodyCall& c) {
  as_image(c.x, 3);
  const auto scale = static_cast<double>(c.given.size);
  const Term fine = finer_places(c, 2);
  const Term centres = fine.to(c.x.type().dtype) + 0.5;
  const Term place = centres * (centres.filled(1) / scale) - 0.5;
  const auto share = [&](double offset) {
    const Term pixel = fine / scale + offset;
    const Term held = c.x.taken(min(max(pixel, 0), static_cast<double>(c.x.extent(2) - 1)), 2);
    return held * for_each_line(max(1 - abs(place - pixel.to(place.type().dtype)), 0), held);
  };
  return share(-1) + share(0) + share(1);
}

// Products and losses.

Suggestion suggest_linear(Random& random, const Type& near) {
  const Type type = of_rank(random, near, 1);
  const int64_t outputs = random.pick(std::array{1, 2, 3, 8, 17});
  return {{{type}, {{type.dtype, {outputs, type.shape.back()}}}, {{type.dtype, {outputs}}}}};
}

Term linear(const BodyCall& c) {
  require(c.x.rank() >= 1 && c.y.rank() == 2 && c.z.rank() == 1,
          "it takes [...,k], weights [n,k] and a bias [n]");
  Shape shape = c.x.type().shape;
  const int64_t inputs = std::exchange(shape.back(), 1);
  const Term rows = c.x.reshaped({element_count(shape), inputs});
  shape.back() = c.y.extent(0);
  // A runtime may start the sum with the bias, so that is one more term, which meets a one.
  const Term ones{c.x.out, c.x.out->fill({c.x.type().dtype, {rows.extent(0), 1}}, 1)};
  const Term weights = c.y(Op::Concat, {c.z.repeated(1, 1)}, {.axis = 1});
  const Term sum = matmul(rows(Op::Concat, {ones}, {.axis = 1}), weights.transposed());
  if (!is_half(c.x.type().dtype)) {
    return sum.reshaped(shape);
  }
  // It may also round the product to a half before it adds the bias. This zero has that radius.
  const Term product = constant(matmul(rows, c.y.transposed()));
  return (sum + (product - product)).reshaped(shape);
}

template <int Rank>
Suggestion suggest_rows(Random& random, const Type& near) {
  const Type type = of_rank(random, near, Rank, Rank);
  Type other = type;
  other.shape[std::max(Rank - 2, 0)] = random.between(1, 9);
  return {{{type}, {other}}};
}

Term outer(const BodyCall& c) {
  const Shape shape{c.x.extent(0), c.y.extent(0)};
  return c.x.spread(shape, {0}) * c.y.spread(shape, {1});
}

Suggestion suggest_labels(Random& random, const Type& near) {
  const Type type = of_rank(random, near, 2, 2);
  return {{{type},
           {{DType::I64, {type.shape[0]}},
            Seeded{random.below(100'000), {}, {.integer = type.shape[1] - 1}}}}};
}

Term cross_entropy(const BodyCall& c) {
  require(c.x.rank() == 2 && c.y.type() == Type{DType::I64, {c.x.extent(0)}},
          "it takes scores [n,classes] and i64 labels [n]");
  const Term labels = c.x.range(c.x.extent(1)).taken(c.y, 0);  // Any other label is undefined.
  const Term places = c.y.positions(0) * static_cast<double>(c.x.extent(1)) + labels;
  return -log_softmax(c.x, 1).reshaped({c.x.type().elements()}).taken(places, 0);
}

Term huber_loss(const BodyCall& c) {
  const Term error = abs(c.x - c.y);
  return select(error < 1, 0.5 * square(error), error - 0.5);
}

Suggestion suggest_stencil(Random& random, const Type& near) {
  const Type type = of_rank(random, near, 2, 2);
  Attributes given{.size = random.pick(std::array{3, 3, 5})};
  given.weights.resize(given.size * random.pick(std::array{3, 3, 5}));
  std::ranges::generate(given.weights, [&] { return random.between(-3, 3); });
  given.edge = std::ranges::min(type.shape) > 2 ? random.pick(all_of<Edge>())
                                                : random.pick(std::array{Edge::Zero, Edge::Clamp});
  return {{{type}}, given};
}

/// For each row of the weights, a stencil along the rows, and one that moves its result up or down.
Term stencil2d(const BodyCall& c) {
  const std::vector<int64_t>& weights = c.given.weights;
  const int64_t width = c.given.size;
  const int64_t height = width > 0 ? std::ssize(weights) / width : 0;
  require(c.x.rank() == 2 && (width == 3 || width == 5) && (height == 3 || height == 5) &&
              height * width == std::ssize(weights),
          "it takes a matrix, and 3 or 5 rows of size= weights, which is 3 or 5");
  const bool mirrors = c.given.edge == Edge::Mirror;
  require(c.x.type().elements() > 0 && (!(mirrors || c.given.edge == Edge::Wrap) ||
                                        (height / 2 < c.x.extent(0) && width / 2 < c.x.extent(1))),
          "the matrix must have elements, and to wrap or mirror, more than the weights reach");
  const auto reflected = [&](const Term& x, int64_t axis, int64_t reach) {
    const auto last = static_cast<double>(x.extent(axis) - 1);
    const Term places = x.range(x.extent(axis) + 2 * reach) - static_cast<double>(reach);
    return x.taken(last - abs(last - abs(places)), axis);
  };
  const Term x = mirrors ? reflected(reflected(c.x, 0, height / 2), 1, width / 2) : c.x;
  std::optional<Term> total;
  for (int64_t row = 0; row < height; ++row) {
    Attributes across{.axis = 1, .edge = mirrors ? Edge::Zero : c.given.edge};
    across.weights.assign(weights.begin() + row * width, weights.begin() + (row + 1) * width);
    Attributes down{.weights = std::vector<int64_t>(height), .edge = across.edge};
    down.weights[row] = 1;
    const Term part = x(Op::Stencil, {}, across)(Op::Stencil, {}, down);
    total = total ? *total + part : part;
  }
  return mirrors ? total->part(0, height / 2, height / 2 + c.x.extent(0))
                       .part(1, width / 2, width / 2 + c.x.extent(1))
                 : *total;
}

}  // namespace

std::vector<Composite> layers() {
  using C = const BodyCall&;
  using enum Key;
  constexpr Calling kUnmasked = kLayer<3, suggest_attention<false>>;
  constexpr Calling kPool1d = kLayer<1, suggest_pool<3>, Size, Step>;
  constexpr Calling kPool2d = kLayer<1, suggest_pool<4>, Size, Step>;
  return {
      {"softmax", kFloats, kAlongAnAxis, kFunction, [](C c) { return softmax(c.x, c.given.axis); }},
      {"log_softmax", kFloats, kAlongAnAxis, kFunction,
       [](C c) { return log_softmax(c.x, c.given.axis); }},
      {"attention", kFloats, kUnmasked, kAttention,
       [](C c) {
         return attention(c, [](const Term& scores) { return scores.positions(2) >= 0; });
       }},
      {"causal_attention", kFloats, kUnmasked, kAttention,
       [](C c) {
         return attention(
             c, [](const Term& scores) { return scores.positions(2) <= scores.positions(1); });
       }},
      {"masked_attention", kFloats, kLayer<4, suggest_attention<true>>, kAttention,
       [](C c) {
         return attention(c, [&](const Term& scores) {
           return c.w.spread(scores.type().shape, {1, 2});
         });
       }},
      {"layer_norm", kFloats, kLayer<3, suggest_features<2>>, kStable,
       [](C c) { return standardised(c.x) * for_each_line(c.y, c.x) + for_each_line(c.z, c.x); }},
      {"rms_norm", kFloats, kLayer<2, suggest_features<1>>, kFunction,
       [](C c) { return with_unit_power(c.x) * for_each_line(c.y, c.x); }},
      {"group_norm", kFloats, kLayer<1, suggest_groups, Size>, kStable, group_norm},
      {"batch_norm", kFloats, kLayer<1, suggest_channels>, kStable, batch_norm},
      {"conv1d", kFloats, kLayer<2, suggest_convolution<3>, Step, Margin>, kStable, convolution<3>},
      {"conv2d", kFloats, kLayer<2, suggest_convolution<4>, Step, Margin>, kStable, convolution<4>},
      {"max_pool1d", kFloats, kPool1d, kAsItsBody, pool<3, Combiner::Max>},
      {"max_pool2d", kFloats, kPool2d, kAsItsBody, pool<4, Combiner::Max>},
      {"avg_pool1d", kFloats, kPool1d, kFunction, pool<3, Combiner::Add>},
      {"avg_pool2d", kFloats, kPool2d, kFunction, pool<4, Combiner::Add>},
      {"upsample_nearest", kFloats, kLayer<1, suggest_scale<4>, Size>, kAsItsBody,
       upsample_nearest},
      {"upsample_linear", kFloats, kLayer<1, suggest_scale<3>, Size>, kStable, upsample_linear},
      {"linear", kFloats, kLayer<3, suggest_linear>, kIfFinite, linear},
      {"outer", kSigned, kLayer<2, suggest_rows<1>>, kAsItsBody, outer},
      {"row_products", kFloats, kLayer<2, suggest_rows<3>>, kIfFinite,
       [](C c) {
         require(c.x.rank() == 3, "it takes [b,m,k] and [b,n,k]");
         return matmul(c.x, c.y.transposed());
       }},
      {"cross_entropy",
       kFloats,
       {2, {}, Form::Many, Indices::Second, suggest_labels},
       kFunction,
       cross_entropy},
      {"huber_loss", kFloats, kLayer<2, suggest_alike<2>>, kFunction, huber_loss},
      {"stencil2d", kSigned, kLayer<1, suggest_stencil, Size, Weights>, kIfFinite, stencil2d},
  };
}

}  // namespace gpufuzz::bodies
