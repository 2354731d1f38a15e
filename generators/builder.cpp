#include "generators/builder.h"

#include <algorithm>

#include "generators/extremes.h"
#include "generators/health.h"
#include "generators/ingredients.h"
#include "program/validate.h"
#include "reference/op_by_op.h"
#include "reference/smoothness.h"

namespace gpufuzz {
namespace {

/// From about 4,000 inexact f32 terms on, a dropped term hides in the radius of their sum.
constexpr int64_t kLongestInexactSum = 1100;

}  // namespace

Palette draw_palette(Random& random, const GeneratorOptions& options, Ops ops, DTypes dtypes) {
  const Capabilities& backend = options.backend;
  Palette palette;
  palette.exact = random.chance(0.7);
  // A backend's cases stay the same when an op that it lacks is added to the format.
  for (const Op op : ops.values()) {
    if (op == Op::Gradient || backend.ops[static_cast<size_t>(op)].empty() ||
        (palette.exact && signature_of(op).arithmetic == Arithmetic::Approximate)) {
      ops.erase(op);
    }
  }
  palette.ops = sample(op_subsets(ops), random, options);
  dtypes = dtypes & backend.dtypes;
  DTypes summable = dtypes & backend.ops[static_cast<size_t>(Op::Add)];
  if (!palette.exact && !(summable & kFloats).empty()) {
    summable = summable & kFloats;
  }
  // Most programs are written in the basic types, so the narrow ones get a smaller share.
  if (!(dtypes - kBasicDTypes).empty() && !(summable & kBasicDTypes).empty() &&
      random.chance(0.4)) {
    dtypes = dtypes & kBasicDTypes;
    summable = summable & kBasicDTypes;
  }
  palette.dtypes =
      sample(type_subsets(dtypes, summable, palette.exact ? 0.25 : 0.1), random, options);
  if (options.elements) {
    palette.largest = 2 * *options.elements + 64;
  }
  return palette;
}

int64_t draw_size(Random& random, const GeneratorOptions& options, double most) {
  // Packing makes up the size where a long program would take long to compile and to reduce.
  const double longest =
      (options.backend.pack > 0 ? most / 3 : most) * std::min(options.size, 100) / 100;
  const auto drawn = static_cast<int64_t>(random.log_uniform(4, std::max(longest, 4.0)));
  return options.statements.value_or(drawn);
}

DTypes dtypes_with(const Capabilities& backend, Ops ops, DTypes dtypes) {
  for (const Op op : ops.values()) {
    dtypes = dtypes & backend.ops[static_cast<size_t>(op)];
  }
  return dtypes & backend.dtypes;
}

Builder::Builder(Random& source, const GeneratorOptions& given, Palette colours, Block start)
    : random(source),
      options(given),
      palette(colours),
      out(std::move(start)),
      values_(given.backend.accuracy, 0) {
  values_.run(out.block);
}

Type Builder::draw_type() { return {random.pick(palette.dtypes.values()), draw_shape()}; }

Shape Builder::draw_shape() {
  return sample(options.elements ? shapes_with(*options.elements) : shapes(palette.largest), random,
                options);
}

int64_t Builder::draw_extent(int64_t at_most) { return sample(extents(at_most), random, options); }

Data Builder::draw_data(const Type& type) {
  const DType dtype = type.dtype;
  if (palette.extreme && dtype != DType::Bool) {
    return draw_extreme_data(random, type, options.backend.accuracy);
  }
  Seeded data = default_data(dtype, random.below(100'000));
  if (dtype == DType::Bool) {
    return data;
  }
  double high = random.pick(std::array{3, 8, 8, 20, 100, 250});
  high = is_float(dtype) ? high : std::min(high, static_cast<double>(highest_of(dtype)));
  double low = kSigned.has(dtype) && random.chance(0.6) ? -high : 1;
  if (is_float(dtype) && !palette.exact) {
    high = random.pick(std::array{1, 2, 4});
    low = low < 0 ? -high : high / 8;
    data.step = 0;
    if (palette.off_centre && random.chance(0.7)) {
      const double centre = random.pick(std::array{-8, -4, 4, 8});
      low = centre - high / 2;
      high = centre + high / 2;
    }
  } else if (is_float(dtype) && random.chance(0.25)) {
    data.step = 0.25;
  } else if (size_of(dtype) == 8 && !palette.differentiable && random.chance(0.1)) {
    high = 0x1p36;  // Past what 32 bits, or a float, can hold.
  } else if (dtype == DType::U32 && random.chance(0.3)) {
    high = UINT32_MAX;
  }
  data.low = Number::of(dtype, low);
  data.high = Number::of(dtype, high);
  return data;
}

Name Builder::add_input(const Type& type, Data data) {
  Name name = out.input(type, std::move(data));
  values_.run(out.block.back());
  return name;
}

Name Builder::add_input(const Type& type) {
  usable_.push_back({add_input(type, draw_data(type))});
  return usable_.back().name;
}

Name Builder::operand_of(const Type& type) {
  const auto found =
      random.chance(0.85) ? pick([&](const Type& other) { return other == type; }) : std::nullopt;
  return found ? *found : add_input(type);
}

std::optional<Name> Builder::pick(const std::function<bool(const Type&)>& suits) {
  // Looking only so far back keeps the cost of a long program linear.
  constexpr size_t kWindow = 48;
  std::vector<const Name*> suitable;
  for (size_t i = usable_.size() - std::min(usable_.size(), kWindow); i < usable_.size(); ++i) {
    if (suits(out.type_of(usable_[i].name))) {
      suitable.push_back(&usable_[i].name);
    }
  }
  if (suitable.empty()) {
    return std::nullopt;
  }
  return *suitable[std::max(random.below(suitable.size()), random.below(suitable.size()))];
}

bool Builder::can_use(Op op, DType dtype) const {
  return signature_of(op).dtypes.has(dtype) && options.backend.has(op, dtype) &&
         options.backend.dtypes.has(dtype);
}

bool Builder::evaluate_last() {
  try {
    values_.run(out.block.back());
  } catch (const InvalidProgram&) {
    return false;
  }
  return std::ranges::all_of(values_defined(out.block.back()), [&](const Value& value) {
    return palette.extreme ? is_determined(value_of(value.name))
                           : is_sharp(value_of(value.name), palette.exact);
  });
}

bool Builder::is_smooth_now(const Compute& compute) const {
  std::vector<const Array*> operands;
  for (const Name& operand : compute.operands) {
    operands.push_back(&value_of(operand));
  }
  return is_smooth(compute, operands, value_of(compute.name));
}

/// The interpreter keeps the values of a loop's last pass, so each pass is the last one once.
bool Builder::is_smooth_in_each_pass(const Loop& loop) {
  bool smooth = true;
  Statement shorter{loop};
  for (int64_t passes = 1; passes <= loop.passes; ++passes) {
    shorter.as<Loop>()->passes = passes;
    values_.run(shorter);
    for_each<Compute>(loop.body, [&](const Compute& compute) { smooth &= is_smooth_now(compute); });
  }
  return smooth;
}

void Builder::mark_shown(const Compute& compute) {
  for (const Name& name : compute.operands) {
    const auto usable = std::find_if(usable_.rbegin(), usable_.rend(),
                                     [&](const Usable& other) { return other.name == name; });
    if (usable != usable_.rend() && !usable->shown &&
        shows_operand(compute, value_of(name), value_of(compute.name))) {
      usable->shown = true;
      shown_.push_back(usable_.rend() - usable - 1);
    }
  }
}

std::optional<Name> Builder::attempt(Op op, Names operands, Attributes attributes) {
  std::vector<const Array*> arrays;
  for (const Name& operand : operands) {
    arrays.push_back(&value_of(operand));
  }
  Name name;
  const bool kept = transaction([&] {
    try {
      name = out.apply(op, std::move(operands), std::move(attributes));
    } catch (const InputError&) {
      return false;
    }
    const Compute& compute = *out.block.back().as<Compute>();
    if (!can_use(op, compute.subject) || !options.backend.dtypes.has(compute.type.dtype) ||
        nominal_count(compute.type.shape) > static_cast<double>(palette.largest) ||
        !evaluate_last()) {
      return false;
    }
    const Array& result = value_of(name);
    const bool may_be_flat = arrays.empty() || arrays[0]->size() <= 1;
    const bool long_sum = signature_of(op).keys.has(Key::With) &&
                          arrays[0]->type.shape[compute.attributes.axis] > kLongestInexactSum;
    return (!palette.op_by_op || is_float(result.type.dtype)) &&
           (may_be_flat || !is_flat(result)) && !(long_sum && !result.radii.empty()) &&
           (!palette.differentiable || is_smooth_now(compute));
  });
  if (!kept) {
    return std::nullopt;
  }
  mark_shown(*out.block.back().as<Compute>());
  usable_.push_back({name});
  if (palette.op_by_op) {
    values_.bind(name, as_rounded(value_of(name)));
  }
  return name;
}

bool Builder::transaction(const std::function<bool()>& build) {
  const size_t statements = out.block.size();
  const size_t usable = usable_.size();
  const size_t shown = shown_.size();
  if (build()) {
    return true;
  }
  for (; shown_.size() > shown; shown_.pop_back()) {
    if (shown_.back() < usable) {
      usable_[shown_.back()].shown = false;
    }
  }
  for (; out.block.size() > statements; out.block.pop_back()) {
    for (const Value& value : values_defined(out.block.back())) {
      values_.bind(value.name, nullptr);
    }
  }
  usable_.resize(usable);
  return false;
}

bool Builder::attempt_loop(const Names& initial, int64_t passes,
                           const std::function<std::optional<Names>(const Names&)>& body) {
  const std::vector<Usable> before = usable_;
  const size_t start = out.block.size();
  const bool kept =
      options.backend.loops && transaction([&] {
        Loop loop{passes};
        Names parameters;
        for (const Name& name : initial) {
          const Type type = type_of(name);
          loop.carried.push_back({out.names.fresh("r"), out.names.fresh("p"), name, "", type});
          parameters.push_back(loop.carried.back().parameter);
          out.types[parameters.back()] = out.types[loop.carried.back().result] = type;
          values_.bind(parameters.back(), values_[name]);
          usable_.push_back({parameters.back()});
        }
        const std::optional<Names> next = body(parameters);
        if (!next) {
          return false;
        }
        // Inputs that the body drew stay in front of the loop.
        const auto ops = std::stable_partition(out.block.begin() + start, out.block.end(),
                                               [](const Statement& s) { return s.is<Input>(); });
        loop.body.assign(ops, out.block.end());
        out.block.erase(ops, out.block.end());
        usable_.resize(before.size());
        for (size_t i = 0; i < initial.size(); ++i) {
          loop.carried[i].next = (*next)[i];
          usable_.push_back({loop.carried[i].result});
        }
        out.block.push_back({std::move(loop)});
        return evaluate_last() && !is_flat(value_of(usable_.back().name)) &&
               (!palette.differentiable || is_smooth_in_each_pass(*out.block.back().as<Loop>()));
      });
  if (!kept) {
    usable_ = before;
  }
  return kept;
}

void Builder::discard(const Name& name) {
  std::erase_if(usable_, [&](const Usable& usable) { return usable.name == name; });
}

Names Builder::unchecked() const {
  Names names;
  for (const Usable& usable : usable_) {
    if (!usable.shown) {
      names.push_back(usable.name);
    }
  }
  return names;
}

Program Builder::finish() {
  if (Names names = unchecked(); !names.empty()) {
    out.block.push_back({Output{std::move(names)}});
  }
  Program program{{}, std::move(out.block)};
  validate(program);
  return program;
}

int64_t Builder::size() const {
  int64_t count = 0;
  for_each_statement(out.block,
                     [&](const Statement& s) { count += is_value_statement(s) ? 1 : 0; });
  return count;
}

}  // namespace gpufuzz
