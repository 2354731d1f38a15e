#include "backends/accelerate/export_terms.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gpufuzz::accelerate {
namespace {

using Words = std::vector<std::string>;

/// An expression that can stand as an argument, and its type.
struct Operand {
  std::string text;
  Type type;
};

std::string index_of(const Words& parts) {
  return parts.empty() ? "Z_" : fmt::format("(I{} {})", parts.size(), join(parts, " "));
}

std::string shape_of(const Shape& shape) {
  Words extents;
  std::ranges::transform(shape, std::back_inserter(extents),
                         [](int64_t extent) { return std::to_string(extent); });
  return index_of(extents);
}

Words index_names(size_t rank) {
  const Words all{"i", "j", "k", "l"};
  return {all.begin(), all.begin() + rank};
}

std::string lambda(size_t rank, const std::string& body) {
  return fmt::format("(\\{} -> {})", rank == 0 ? "_" : index_of(index_names(rank)), body);
}

std::string zero_of(DType dtype) { return dtype == DType::Bool ? "False_" : "0"; }

std::string cast_function(DType from, DType to) {
  if (from == DType::Bool) {
    return to == DType::Bool ? "id" : "(\\a -> cond a 1 0)";
  }
  return to == DType::Bool ? "(A./= 0)"
         : is_float(to)    ? "toFloating"
         : is_float(from)  ? "A.truncate"
                           : "A.fromIntegral";
}

std::string scalar_function(Op op, DType dtype) {
  const bool truth = dtype == DType::Bool;
  const std::map<Op, std::string> special{
      {Op::Neg, "negate"},
      {Op::Floor, "(\\a -> cond (abs a A.< 1e18) (toFloating (A.floor a :: Exp Int64)) a)"},
      {Op::Not, truth ? "A.not" : "complement"},
      {Op::Add, "(+)"},
      {Op::Sub, "(-)"},
      {Op::Mul, "(*)"},
      {Op::Div, is_float(dtype) ? "(/)" : "quot"},
      {Op::Min, "A.min"},
      {Op::Max, "A.max"},
      {Op::And, truth ? "(A.&&)" : "(.&.)"},
      {Op::Or, truth ? "(A.||)" : "(.|.)"},
      {Op::Xor, truth ? "(A./=)" : "xor"},
      {Op::Eq, "(A.==)"},
      {Op::Ne, "(A./=)"},
      {Op::Lt, "(A.<)"},
      {Op::Le, "(A.<=)"},
      {Op::Gt, "(A.>)"},
      {Op::Ge, "(A.>=)"},
      {Op::Select, "cond"}};
  return special.contains(op) ? special.at(op) : name_of(op);
}

Operand transposed(const Operand& x, const std::vector<int64_t>& axes) {
  Type type = x.type;
  Words source(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    type.shape[i] = x.type.shape[axes[i]];
    source[axes[i]] = index_names(axes.size())[i];
  }
  return {fmt::format("(backpermute {} {} {})", shape_of(type.shape),
                      lambda(axes.size(), index_of(source)), x.text),
          type};
}

/// The term of one op, in parentheses.
class TermWriter {
 public:
  TermWriter(const Compute& compute, std::vector<Operand> operands)
      : op_(compute.op),
        keys_(compute.attributes),
        type_(compute.type),
        subject_(compute.subject),
        x_(std::move(operands)),
        index_(index_names(type_.shape.size())) {}

  std::string write() const {
    switch (op_) {
      case Op::Cast:
        return fmt::format("(A.map {} {})", cast_function(subject_, type_.dtype), x_[0].text);
      case Op::StopGradient:
        return fmt::format("({})", x_[0].text);
      case Op::Fill:
        return fill(fmt::format("(constant ({}))", element_literal(keys_.value, type_.dtype)));
      case Op::Iota:
        return generate("A.fromIntegral " + position());
      case Op::Reshape:
        return fmt::format("(reshape {} {})", shape_of(type_.shape), x_[0].text);
      case Op::Transpose:
        return transposed(x_[0], keys_.axes).text;
      case Op::Broadcast:
        return broadcast();
      case Op::Slice:
        return backpermute(
            along(fmt::format("({} + {} * {})", keys_.start, keys_.step, position())));
      case Op::Reverse:
        return backpermute(
            along(fmt::format("({} - {})", std::max<int64_t>(extent() - 1, 0), position())));
      case Op::Gather:
        return backpermute(looked_up());
      case Op::Concat:
        return generate(fmt::format("cond ({0} A.< {1}) ({2} ! {3}) ({4} ! {5})", position(),
                                    extent(), x_[0].text, index_of(index_), x_[1].text,
                                    shifted(extent())));
      case Op::Pad:
        return generate(fmt::format("cond ({0} A.>= {1} A.&& {0} A.< {2}) ({3} ! {4}) {5}",
                                    position(), keys_.before, keys_.before + extent(), x_[0].text,
                                    shifted(keys_.before), zero_of(type_.dtype)));
      case Op::ScatterAdd:
        return fmt::format("(permute (+) {} {} {})", x_[0].text,
                           lambda(index_.size(), "Just_ " + looked_up()), x_[2].text);
      case Op::Matmul:
        return matmul();
      case Op::Fold:
      case Op::Scan:
      case Op::FoldSegments:
      case Op::ScanSegments:
      case Op::Stencil:
        return type_.elements() == 0 ? fill("0") : on_last_axis();
      default:
        return elementwise();
    }
  }

 private:
  const std::string& position() const { return index_[keys_.axis]; }
  int64_t extent() const { return x_[0].type.shape[keys_.axis]; }

  std::string along(std::string changed) const {
    Words index = index_;
    index[keys_.axis] = std::move(changed);
    return index_of(index);
  }
  std::string shifted(int64_t by) const { return along(fmt::format("({} - {})", position(), by)); }
  std::string looked_up() const {
    return along(fmt::format("(A.fromIntegral ({} ! I1 {}))", x_[1].text, position()));
  }

  std::string fill(const std::string& value) const {
    return fmt::format("(fill {} {})", shape_of(type_.shape), value);
  }
  std::string generate(const std::string& element) const {
    return fmt::format("(generate {} {})", shape_of(type_.shape), lambda(index_.size(), element));
  }
  std::string backpermute(const std::string& source) const {
    return fmt::format("(backpermute {} {} {})", shape_of(type_.shape),
                       lambda(index_.size(), source), x_[0].text);
  }

  std::string elementwise() const {
    std::string text = std::array{"(A.map ", "(A.zipWith ", "(A.zipWith3 "}.at(x_.size() - 1) +
                       scalar_function(op_, subject_);
    for (const Operand& operand : x_) {
      text += " " + operand.text;
    }
    return text + ")";
  }

  std::string broadcast() const {
    Words source;
    for (const int64_t axis : keys_.axes) {
      source.push_back(index_[axis]);
    }
    return backpermute(index_of(source));
  }

  std::string matmul() const {
    Shape shape = type_.shape;
    shape.push_back(x_[0].type.shape.back());
    const bool batched = shape.size() == 4;
    return fmt::format("(fold (+) 0 (generate {} {}))", shape_of(shape),
                       lambda(shape.size(), fmt::format("{} ! {} * {} ! {}", x_[0].text,
                                                        batched ? "I3 i j l" : "I2 i k", x_[1].text,
                                                        batched ? "I3 i l k" : "I2 k j")));
  }

  std::string on_last_axis() const {
    const int64_t last = x_[0].type.rank() - 1;
    if (keys_.axis == last) {
      return along_last(x_[0]);
    }
    std::vector<int64_t> there(last + 1);
    std::iota(there.begin(), there.end(), 0);
    std::vector<int64_t> back = there;
    std::rotate(there.begin() + keys_.axis, there.begin() + keys_.axis + 1, there.end());
    std::rotate(back.begin() + keys_.axis, back.end() - 1, back.end());
    const std::string moved = along_last(transposed(x_[0], there));
    return op_ == Op::Fold ? moved
                           : transposed({moved, transposed({"", type_}, there).type}, back).text;
  }

  std::string along_last(const Operand& x) const {
    if (op_ == Op::Stencil) {
      return stencil(x);
    }
    const bool adds = keys_.with == Combiner::Add;
    const std::string with = adds ? "(+)" : "A." + name_of(keys_.with);
    const bool scans = op_ == Op::Scan || op_ == Op::ScanSegments;
    const std::string name = scans ? "A.scanl1" : adds ? "fold" : "fold1";
    const std::string start = adds && !scans ? " 0" : "";
    return x_.size() == 1
               ? fmt::format("({} {}{} {})", name, with, start, x.text)
               : fmt::format("({}Seg {}{} {} (A.map A.fromIntegral {} :: Acc (Segments Int)))",
                             name, with, start, x.text, x_[1].text);
  }

  std::string stencil(const Operand& x) const {
    const auto weights =
        keys_.weights.size() == 1 ? std::vector<int64_t>{0, keys_.weights[0], 0} : keys_.weights;
    Words window;
    std::string total = "0";
    for (const int64_t weight : weights) {
      window.push_back(fmt::format("w{}'", window.size()));
      total += weight == 0 ? "" : fmt::format(" + ({}) * {}", weight, window.back());
    }
    const int64_t width = x.type.shape.back();
    const int64_t rows = x.type.elements() / width;
    const std::string edge =
        keys_.edge == Edge::Zero ? "(function (const 0))"
        : keys_.edge == Edge::Clamp
            ? "clamp"
            : fmt::format("(function (\\(I2 i j) -> flat ! I2 (i `mod` {}) (j `mod` {})))", rows,
                          width);
    return fmt::format(
        "(let flat = reshape (I2 {0} {1}) {2} :: Acc (Array DIM2 {3}) in reshape {4} "
        "(stencil (\\((_, ({5}), _) :: ({6}, {6}, {6})) -> {7}) {8} flat) :: Acc ({9}))",
        rows, width, x.text, element_type(type_.dtype), shape_of(x.type.shape), join(window),
        fmt::format("Stencil{} {}", weights.size(), element_type(type_.dtype)), total, edge,
        term_type(x.type));
  }

  Op op_;
  const Attributes& keys_;
  const Type& type_;
  DType subject_;
  std::vector<Operand> x_;
  Words index_;
};

Words variables(const std::vector<Carried>& carried, Name Carried::*member) {
  Words names;
  for (const Carried& each : carried) {
    names.push_back(variable(each.*member));
  }
  return names;
}

/// Writes bindings, and remembers how each value is written as an operand.
class BindingWriter {
 public:
  std::string write(const Block& block, const std::string& indent) {
    std::string text;
    for (const Statement& statement : block) {
      if (const auto* compute = statement.as<Compute>()) {
        text += write_op(*compute, indent);
      } else if (const auto* loop = statement.as<Loop>()) {
        text += write_loop(*loop, indent);
      } else if (const auto* input = statement.as<Input>()) {
        define(input->name, input->type, false);
      }
    }
    return text;
  }

 private:
  void define(const Name& name, const Type& type, bool fused) {
    operands_[name] = {fused ? variable(name) : fmt::format("(compute {})", variable(name)), type};
  }

  std::string write_op(const Compute& compute, const std::string& indent) {
    std::vector<Operand> operands;
    for (const Name& name : compute.operands) {
      operands.push_back(operands_.at(name));
    }
    const std::string term = TermWriter(compute, std::move(operands)).write();
    define(compute.name, compute.type, compute.placement.hints.has(Hint::Fused));
    const std::string typed = fmt::format(" :: Acc ({})", term_type(compute.type));
    const std::string bare = term.substr(1, term.size() - 2);
    return fmt::format("{}{} = {}{}\n", indent, variable(compute.name), bare,
                       bare.ends_with(typed) ? "" : typed);
  }

  std::string write_loop(const Loop& loop, const std::string& indent) {
    for (const Carried& carried : loop.carried) {
      define(carried.parameter, carried.type, false);
      define(carried.result, carried.type, false);
    }
    const auto all = [&](Name Carried::*member) {
      return tuple(variables(loop.carried, member), true);
    };
    return fmt::format(
        "{0}T2 _ {1} =\n{0}  awhile (A.map (A.< {2}) . afst)\n"
        "{0}    (\\(T2 count {3}) ->\n{0}      let\n{4}{0}      in T2 (A.map (+ 1) count) {5})\n"
        "{0}    (T2 (unit (0 :: Exp Int)) {6})\n",
        indent, all(&Carried::result), loop.passes, all(&Carried::parameter),
        write(loop.body, indent + "        "), all(&Carried::next), all(&Carried::initial));
  }

  std::map<Name, Operand> operands_;
};

}  // namespace

std::string variable(const Name& name) {
  const bool plain = name.size() > 1 && std::islower(name[0]) != 0 &&
                     name.find_first_not_of("0123456789", 1) == Name::npos;
  return plain ? name : "v_" + name;
}

std::string element_type(DType dtype) {
  static const std::map<DType, std::string> names{
      {DType::Bool, "Bool"}, {DType::U8, "Word8"},  {DType::I32, "Int32"}, {DType::U32, "Word32"},
      {DType::I64, "Int64"}, {DType::F32, "Float"}, {DType::F64, "Double"}};
  return names.at(dtype);
}

std::string term_type(const Type& type) {
  return fmt::format("Array DIM{} {}", type.rank(), element_type(type.dtype));
}

std::string result_type_of(const Program& program) {
  Words types;
  for (const Value& value : outputs_of(program)) {
    types.push_back(term_type(value.type));
  }
  return types.size() == 1 ? "(" + types[0] + ")" : tuple(types, false);
}

std::string element_literal(Number number, DType dtype) {
  if (dtype == DType::Bool) {
    return number.integer != 0 ? "True" : "False";
  }
  if (!std::isfinite(number.real)) {
    return std::isnan(number.real) ? "0/0" : number.real > 0 ? "1/0" : "-1/0";
  }
  return format_element(number, dtype);
}

std::string tuple(std::vector<std::string> items, bool in_acc) {
  constexpr size_t kWidest = 8;
  if (items.size() > kWidest) {
    items[kWidest - 1] = tuple({items.begin(), items.begin() + kWidest}, in_acc);
    return tuple({items.begin() + kWidest - 1, items.end()}, in_acc);
  }
  return items.size() == 1 ? items[0]
         : in_acc          ? fmt::format("(T{} {})", items.size(), join(items, " "))
                           : fmt::format("({})", join(items));
}

std::string define_function(const std::string& function, const Program& program) {
  Words names;
  for (const Value& value : outputs_of(program)) {
    names.push_back(variable(value.name));
  }
  std::string signature;
  std::string parameters;
  for_each<Input>(program.statements, [&](const Input& input) {
    signature += fmt::format("Acc ({}) -> ", term_type(input.type));
    parameters += " " + variable(input.name);
  });
  // A function of nothing would be a constant, which is computed once.
  if (parameters.empty()) {
    signature = "Acc () -> ";
    parameters = " _";
  }
  const std::string bindings = BindingWriter().write(program.statements, "    ");
  return fmt::format("{0} :: {1}Acc {2}\n{0}{3} = {4}\n{5}{6}", function, signature,
                     result_type_of(program), parameters, tuple(names, true),
                     bindings.empty() ? "" : "  where\n", bindings);
}

}  // namespace gpufuzz::accelerate
