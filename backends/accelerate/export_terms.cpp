#include "backends/accelerate/export_terms.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <regex>

#include "backends/export/quoting.h"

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

/// The right-hand side of the op's row in Elementwise.hs.
std::string scalar_function(const std::string& op, DType dtype) {
  static const std::string rows = worker_source("accelerate", "Elementwise.hs");
  const char* kind = dtype == DType::Bool ? "Truth"
                     : is_float(dtype)    ? "(?:Fraction|Number)"
                                          : "(?:Whole|Number)";
  std::smatch row;
  if (!std::regex_search(rows, row, std::regex(fmt::format(R"(\("{}", {}\) -> (.*))", op, kind)))) {
    throw EnvironmentError("Elementwise.hs has no row for " + op + " on " + name_of(dtype));
  }
  return row.str(1).find(' ') == std::string::npos ? row.str(1) : "(" + row.str(1) + ")";
}

/// An index for replicate or slice: a number for each axis that the smaller array lacks.
std::string choice_of(const std::vector<std::optional<int64_t>>& numbers) {
  std::string text = "(constant (Z";
  for (const auto& number : numbers) {
    text += number ? fmt::format(" :. ({} :: Int)", *number) : " :. All";
  }
  return text + "))";
}

/// The function that a stencil applies to a window: it has `rows` rows, each with its weights.
std::string weighted_sum(const std::vector<int64_t>& weights, size_t rows, DType dtype) {
  const size_t width = weights.size() / rows;
  Words patterns;
  std::string total = "0";
  for (size_t first = 0; first < weights.size(); first += width) {
    Words row;
    for (size_t i = first; i < first + width; ++i) {
      row.push_back(weights[i] == 0 ? "_" : fmt::format("w{}'", i));
      total += weights[i] == 0 ? "" : fmt::format(" + ({}) * {}", weights[i], row.back());
    }
    patterns.push_back(fmt::format("({}) :: Stencil{} {}", join(row), width, element_type(dtype)));
  }
  return fmt::format("(\\({}) -> {})", join(patterns), total);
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
        index_(index_names(type_.shape.size())) {
    // An empty array gets the usual call.
    if (type_.elements() > 0 &&
        std::ranges::all_of(x_, [](const Operand& x) { return x.type.elements() > 0; })) {
      via_ = compute.placement.via;
    }
  }

  std::string write() const {
    if (name_of(op_) == "stencil2d") {
      return fmt::format("(stencil {} {} {})",
                         weighted_sum(keys_.weights, keys_.weights.size() / keys_.size, subject_),
                         boundary(), x_[0].text);
    }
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
        return slice();
      case Op::Update:
        return permute("const", strided());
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
        return permute("(+)", looked_up());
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
  std::string strided() const {
    return along(fmt::format("({} + {} * {})", keys_.start, keys_.step, position()));
  }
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

  std::string permute(const std::string& with, const std::string& place) const {
    return fmt::format("(permute {} {} {} {})", with, x_[0].text,
                       lambda(index_.size(), "Just_ " + place), x_.back().text);
  }

  std::string elementwise() const {
    std::string text = via_ == "acond" ? "(selectWhole" : "(A.zipWith3 cond";
    if (op_ != Op::Select) {
      const char* over = via_ == "zip" ? "viaPairs" : "A.zipWith";
      text = fmt::format("({} {}", x_.size() == 1 ? "A.map" : over,
                         scalar_function(name_of(op_), subject_));
    }
    for (const Operand& operand : x_) {
      text += " " + operand.text;
    }
    return text + ")";
  }

  std::string slice() const {
    if (via_ == "filter") {
      return on_last_axis();
    }
    if (via_ != "slice" || type_.shape[keys_.axis] != 1) {
      return backpermute(strided());
    }
    std::vector<std::optional<int64_t>> numbers(index_.size());
    numbers[keys_.axis] = keys_.start;
    return fmt::format("(reshape {} (slice {} {}))", shape_of(type_.shape), x_[0].text,
                       choice_of(numbers));
  }

  std::string broadcast() const {
    if (via_ == "replicate" && std::ranges::is_sorted(keys_.axes)) {
      std::vector<std::optional<int64_t>> numbers(type_.shape.begin(), type_.shape.end());
      for (const int64_t axis : keys_.axes) {
        numbers[axis].reset();
      }
      return fmt::format("(A.replicate {} {})", choice_of(numbers), x_[0].text);
    }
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
    if (op_ == Op::Slice) {
      return fmt::format("(sliceByFilter {} {} {} {})", keys_.start, keys_.step,
                         type_.shape[keys_.axis], x.text);
    }
    const bool adds = keys_.with == Combiner::Add;
    const std::string with = scalar_function(name_of(keys_.with), subject_);
    const bool scans = op_ == Op::Scan || op_ == Op::ScanSegments;
    if (!via_.empty()) {
      const std::map<std::string, const char*> idioms{
          {"permute", "foldByPermute"},
          {"scanr", "scanFromTheRight"},
          {"scanl_prime", scans ? "scanByExclusive" : "foldByScan"}};
      return fmt::format("({} {} {})", idioms.at(via_), with, x.text);
    }
    const std::string name = scans ? "A.scanl1" : adds ? "fold" : "fold1";
    const std::string start = adds && !scans ? " 0" : "";
    return x_.size() == 1
               ? fmt::format("({} {}{} {})", name, with, start, x.text)
               : fmt::format("({}Seg {}{} {} (A.map A.fromIntegral {} :: Acc (Segments Int)))",
                             name, with, start, x.text, x_[1].text);
  }

  std::string boundary() const {
    return keys_.edge == Edge::Zero ? "(function (const 0))" : name_of(keys_.edge);
  }

  std::string stencil(const Operand& x) const {
    const auto weights =
        keys_.weights.size() == 1 ? std::vector<int64_t>{0, keys_.weights[0], 0} : keys_.weights;
    const int64_t width = x.type.shape.back();
    if (via_ == "vector" && x.type.rank() == 1 && std::ssize(weights) / 2 <= width) {
      return fmt::format("(stencil {} {} {})", weighted_sum(weights, 1, subject_), boundary(),
                         x.text);
    }
    std::vector<int64_t> middle_row(3 * weights.size());
    std::ranges::copy(weights, middle_row.begin() + std::ssize(weights));
    const int64_t rows = x.type.elements() / width;
    const std::string around =
        keys_.edge != Edge::Wrap
            ? boundary()
            : fmt::format("(function (\\(I2 i j) -> flat ! I2 (i `mod` {}) (j `mod` {})))", rows,
                          width);
    return fmt::format(
        "(let flat = reshape (I2 {} {}) {} :: Acc (Array DIM2 {}) in reshape {} "
        "(stencil {} {} flat) :: Acc ({}))",
        rows, width, x.text, element_type(type_.dtype), shape_of(x.type.shape),
        weighted_sum(middle_row, 3, subject_), around, term_type(x.type));
  }

  Op op_;
  const Attributes& keys_;
  const Type& type_;
  DType subject_;
  std::vector<Operand> x_;
  Words index_;
  std::string via_;
};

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

/// That of all its outputs together.
std::string result_type_of(const Program& program) {
  Words types;
  for (const Value& value : outputs_of(program)) {
    types.push_back(term_type(value.type));
  }
  return types.size() == 1 ? "(" + types[0] + ")" : tuple(types, false);
}

}  // namespace

std::string variable(const Name& name) {
  const bool plain = name.size() > 1 && std::islower(name[0]) != 0 &&
                     name.find_first_not_of("0123456789", 1) == Name::npos;
  return plain ? name : "v_" + name;
}

Names variables(const std::vector<Carried>& carried, Name Carried::*member) {
  Names names;
  for (const Carried& each : carried) {
    names.push_back(variable(each.*member));
  }
  return names;
}

std::string element_type(DType dtype) {
  static const std::map<DType, std::string> names{
      {DType::Bool, "Bool"}, {DType::U8, "Word8"},  {DType::I8, "Int8"},    {DType::I16, "Int16"},
      {DType::F16, "Half"},  {DType::I32, "Int32"}, {DType::U32, "Word32"}, {DType::I64, "Int64"},
      {DType::F32, "Float"}, {DType::F64, "Double"}};
  return names.at(dtype);
}

std::string term_type(const Type& type) {
  return fmt::format("Array DIM{} {}", type.rank(), element_type(type.dtype));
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

Names functions_called(const Program& program) {
  const std::string text = define_function("program", program);
  // An idiom goes by the function that it is written to reach.
  const std::map<std::string, std::string> idioms{
      {"selectWhole", "acond"},      {"foldByPermute", "permute"},   {"foldByScan", "scanl'"},
      {"scanByExclusive", "scanl'"}, {"scanFromTheRight", "scanr1"}, {"sliceByFilter", "filter"}};
  const std::regex called(
      R"((?:A\.map|A\.zipWith|viaPairs) \(?(?:whole |\\a -> )?(?:A\.)?([a-z]\w*|[^\w ()\\]+)|)"
      R"(\b(\w*(?:permute|[sS]can|fold|Filter)\w*|stencil|replicate|slice|awhile|selectWhole))");
  Names names;
  for (std::sregex_iterator found(text.begin(), text.end(), called), end; found != end; ++found) {
    const std::string word = found->str((*found)[1].matched ? 1 : 2);
    const std::string name = idioms.contains(word) ? idioms.at(word) : word;
    if (std::ranges::count(names, name) == 0) {
      names.push_back(name);
    }
  }
  return names;
}

}  // namespace gpufuzz::accelerate
