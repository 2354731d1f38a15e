#include "generators/huge.h"

#include <algorithm>

#include "generators/builder.h"
#include "generators/health.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

constexpr Ops kEssentialHugeOps{Op::Fill, Op::Update, Op::Gather, Op::Slice};
constexpr std::array<int64_t, 2> kIndexEdges{int64_t{1} << 31, int64_t{1} << 32};
constexpr int64_t kMostPastEdge = 70'000;

DTypes huge_dtypes(const Capabilities& backend) {
  return backend.dtypes.has(DType::I64) ? dtypes_with(backend, kEssentialHugeOps, kNumbers)
                                        : DTypes{};
}

/// One attempt, which may come out undefined, or too large for the backend.
class HugeDraft {
 public:
  HugeDraft(Random& random, const Capabilities& backend)
      : random_(random), dtype_(random.pick(huge_dtypes(backend).values())) {}

  Program draw() {
    const int64_t past = static_cast<int64_t>(random_.log_uniform(1, kMostPastEdge));
    Name last = draw_start(random_.pick(kIndexEdges) + past);
    for (int64_t steps = random_.between(0, 2); steps > 0; --steps) {
      last = draw_step(last);
    }
    Output output;
    if (random_.chance(0.25)) {
      output.names = {out_.apply(Op::Fold, {last}, {.with = random_.pick(all_of<Combiner>())})};
    } else {
      output.names = probes_of(last);
    }
    out_.block.push_back({std::move(output)});
    Program program{{}, std::move(out_.block)};
    validate(program);
    return program;
  }

 private:
  int64_t length_of(const Name& name) const { return out_.type_of(name).elements(); }

  Name small_input(DType dtype, int64_t length) {
    return out_.input({dtype, {length}}, default_data(dtype, random_.below(100'000)));
  }

  /// Near an end, or near an index at which 32 bits run out.
  int64_t draw_place(int64_t length) {
    const int64_t edge =
        random_.pick(std::array{int64_t{0}, kIndexEdges[0], kIndexEdges[1], length});
    return std::clamp<int64_t>(edge + random_.between(-8, 8), 0, length - 1);
  }

  Name patched(const Name& whole) {
    const int64_t count = random_.between(1, 9);
    return out_.apply(Op::Update, {whole, small_input(out_.type_of(whole).dtype, count)},
                      {.start = draw_place(length_of(whole) - count + 1)});
  }

  Name draw_start(int64_t length) {
    const double roll = random_.unit();
    if (roll < 0.3) {
      return out_.apply(Op::Iota, {}, {.dtype = dtype_, .shape = {length}});
    }
    if (roll < 0.6) {
      return patched(out_.fill({dtype_, {length}}, static_cast<double>(random_.between(0, 1))));
    }
    // An odd period, so that an index that wraps around lands on another value.
    const int64_t period = 2 * random_.between(1, 500) + 1;
    const int64_t rows = length / period + 1;
    Name tiled = out_.repeat(small_input(dtype_, period), random_.between(0, 1), rows);
    if (random_.chance(0.3)) {
      tiled = out_.apply(Op::Transpose, {tiled}, {.axes = {1, 0}});
    }
    return out_.apply(Op::Reshape, {tiled}, {.shape = {rows * period}});
  }

  Name draw_step(const Name& x) {
    const Type type = out_.type_of(x);
    const Op op = random_.pick(std::array{Op::Add, Op::Not, Op::Cast, Op::Reverse, Op::Slice,
                                          Op::Concat, Op::Pad, Op::Update, Op::Scan, Op::Scan});
    switch (op) {
      case Op::Add:
        return out_.apply(op, {x, x});
      case Op::Cast:
        return out_.apply(op, {x},
                          {.dtype = random_.pick((kNumbers - DTypes{type.dtype}).values())});
      case Op::Slice:
        return out_.apply(op, {x},
                          {.start = random_.between(0, 3),
                           .stop = type.elements(),
                           .step = random_.between(1, 2)});
      case Op::Concat:
        return out_.apply(op, {x, small_input(type.dtype, random_.between(1, 9))});
      case Op::Pad:
        return out_.apply(op, {x},
                          {.before = random_.between(0, 3), .after = random_.between(0, 3)});
      case Op::Update:
        return patched(x);
      default:
        return out_.apply(op, {x});
    }
  }

  Names probes_of(const Name& x) {
    const int64_t length = length_of(x);
    Names probes{out_.apply(Op::Slice, {x}, {.start = length - 8, .stop = length})};
    Literal places;
    for (int i = 0; i < 24; ++i) {
      places.values.push_back(
          {.integer = i < 16 ? draw_place(length) : random_.between(0, length - 1)});
    }
    probes.push_back(
        out_.apply(Op::Gather, {x, out_.input({DType::I64, {24}}, std::move(places))}));
    return probes;
  }

  Random& random_;
  DType dtype_;
  Emitter out_;
};

}  // namespace

bool has_room_for_huge(const Capabilities& backend) {
  // The smallest case is a fill and an update of it.
  return std::ranges::any_of(huge_dtypes(backend).values(), [&](DType dtype) {
    return backend.huge_bytes >=
           static_cast<uint64_t>(2 * (kIndexEdges[0] + kMostPastEdge) * size_of(dtype));
  });
}

Program build_huge(Random& random, const GeneratorOptions& options) {
  while (true) {
    try {
      Program program = HugeDraft(random, options.backend).draw();
      if (first_unsupported(program, options.backend)) {
        continue;
      }
      const Expected expected = evaluate(program, options.backend.accuracy);
      const auto is_exact = [](const NamedArray& output) { return output.array->radii.empty(); };
      if (!is_flat(*expected.back().array) && std::ranges::all_of(expected, is_exact)) {
        return program;
      }
    } catch (const InputError&) {
      continue;
    } catch (const InvalidProgram&) {
      continue;
    }
  }
}

}  // namespace gpufuzz
