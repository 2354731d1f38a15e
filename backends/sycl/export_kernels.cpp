#include <fmt/format.h>

#include <cmath>

#include "backends/kernels/lowering.h"
#include "backends/sycl/export.h"

// backends/kernels/work_item.h as text, with each kernel's constants filled in.
namespace gpufuzz::sycl_backend {
namespace {

using kernels::Function;
using kernels::Routine;
using Lines = std::vector<std::string>;

class KernelText {
 public:
  KernelText(const kernels::Kernel& kernel, size_t operands)
      : k_(kernel),
        operands_(operands),
        dtype_(kernels::dtype_of(kernel.element)),
        type_(type_name(dtype_)) {}

  Lines lines() const {
    switch (k_.routine) {
      case Routine::Map:
      case Routine::Compare:
        return {put(applied("a[i]", "b[i]"))};
      case Routine::Select:
        return {put("a[i] ? b[i] : c[i]")};
      case Routine::Cast:
        return {put(dtype_ == DType::Bool ? "a[i] != 0" : "a[i]")};
      case Routine::Fill:
        return {put(literal({k_.integer, k_.real}, dtype_))};
      case Routine::Iota:
        return {put(position())};
      case Routine::Strided:
        return {put(fmt::format("a[{}]", strided()))};
      case Routine::Join:
        return join_parts();
      case Routine::Gather:
        return {put(fmt::format("a[{}]", at(fmt::format("b[{}]", position()))))};
      case Routine::FoldChunks:
      case Routine::ScanChunks:
        return combine(
            fmt::format("{} * {}", position(), kernels::kChunk),
            fmt::format("std::min<int64_t>(first + {}, {})", kernels::kChunk, k_.extent));
      case Routine::FoldSegments:
      case Routine::ScanSegments:
        return combine(fmt::format("{0} == 0 ? 0 : b[{0} - 1]", position()),
                       fmt::format("b[{}]", position()));
      case Routine::ScatterAdd:
        return {fmt::format("sycl::atomic_ref<{}, sycl::memory_order::relaxed, "
                            "sycl::memory_scope::device>(",
                            type_),
                fmt::format("    out[{}]).fetch_add(c[i]);", at(fmt::format("b[{}]", position())))};
      case Routine::Stencil:
        return stencil();
      case Routine::Matmul:
        return {
            fmt::format("{} sum = 0;", type_),
            fmt::format("for (int64_t k = 0; k < {0}; ++k) sum += a[i / {1} * {0} + k] * b[{2}];",
                        k_.extent, k_.inner, at("k")),
            put("sum")};
      case Routine::Window:
        return {start("b"), put(fmt::format("a[{}]", at("start + " + position())))};
      case Routine::Update:
        return {operands_ > 2 ? start("c") : fmt::format("const int64_t start = {};", k_.offset),
                fmt::format("out[{}] = b[i];",
                            at(fmt::format("start + {} * {}", position(), k_.step)))};
      case Routine::Merge:
        return merge();
    }
    return {};
  }

 private:
  static std::string put(const std::string& value) { return "out[i] = " + value + ";"; }

  bool is_one_line() const { return k_.inner == 1 && k_.items == k_.other_extent; }
  std::string position() const {
    return is_one_line() ? "i" : fmt::format("(i / {} % {})", k_.inner, k_.other_extent);
  }
  /// Where this item's line, if it has that extent, has a position.
  std::string at(const std::string& along, std::optional<int64_t> extent = {}) const {
    return is_one_line()
               ? along
               : fmt::format("(i / {0} * {1} + {2}) * {3} + i % {3}", k_.inner * k_.other_extent,
                             extent.value_or(k_.extent), along, k_.inner);
  }

  std::string start(const char* array) const {
    return fmt::format(
        "const int64_t start = std::clamp<int64_t>({0}[0] < 0 ? {0}[0] + {1} : {0}[0], 0, {2});",
        array, k_.extent, k_.extent - k_.other_extent);
  }

  std::string applied(const std::string& x, const std::string& y) const {
    // clang-format off
    constexpr auto kTexts = std::to_array<std::string_view>({
        "",
        "-{0}", "{0} < 0 ? -{0} : {0}", "sycl::floor({0})", "sycl::sqrt({0})", "sycl::exp({0})",
        "sycl::log({0})", "sycl::sin({0})", "sycl::cos({0})", "sycl::tanh({0})", "~{0}",
        "{0} + {1}", "{0} - {1}", "{0} * {1}", "{0} / {1}", "{0} % {1}",
        "{0} != {0} || {0} <= {1} ? {0} : {1}", "{0} != {0} || {0} >= {1} ? {0} : {1}",
        "{0} & {1}", "{0} | {1}", "{0} ^ {1}",
        "{0} == {1}", "{0} != {1}", "{0} < {1}", "{0} <= {1}", "{0} > {1}", "{0} >= {1}"});
    // clang-format on
    static_assert(kTexts.size() == static_cast<size_t>(Function::Ge) + 1);
    return k_.function == Function::Not && dtype_ == DType::Bool ? "!" + x
           : k_.function == Function::Abs && is_float(dtype_)
               ? "sycl::fabs(" + x + ")"
               : fmt::format(fmt::runtime(kTexts[static_cast<size_t>(k_.function)]), x, y);
  }

  std::string strided() const {
    std::string text = std::to_string(k_.offset);
    int64_t block = 1;
    for (int axis = 3; axis >= 0; block *= k_.shape[axis--]) {
      if (k_.shape[axis] > 1 && k_.strides[axis] != 0) {
        text += fmt::format(" + i / {} % {} * {}", block, k_.shape[axis], k_.strides[axis]);
      }
    }
    return text;
  }

  Lines join_parts() const {
    const std::string rest = operands_ > 1
                                 ? fmt::format("b[{}]", at(fmt::format("k - {}", k_.extent),
                                                           k_.other_extent - k_.extent))
                                 : "0";
    return {fmt::format("const int64_t k = {} - {};", position(), k_.offset),
            put(fmt::format("k >= 0 && k < {} ? a[{}] : {}", k_.extent, at("k"), rest))};
  }

  Lines combine(const std::string& first, const std::string& last) const {
    const bool running = k_.routine == Routine::ScanChunks || k_.routine == Routine::ScanSegments;
    const bool carries = k_.carried_chunks > 0;
    Lines text{fmt::format("const int64_t first = {}, last = {};", first, last),
               fmt::format("{} total = {};", type_,
                           carries ? fmt::format("first > 0 ? b[i - {}] : 0", k_.inner) : "0"),
               "for (int64_t k = first; k < last; ++k) {",
               fmt::format("  const {} term = a[{}];", type_, at("k")),
               fmt::format("  total = k == {} ? term : {};", carries ? "0" : "first",
                           applied("total", "term"))};
    if (running) {
      text.push_back(fmt::format("  out[{}] = total;", at("k")));
    }
    text.emplace_back("}");
    if (!running) {
      text.push_back(put("total"));
    }
    return text;
  }

  Lines stencil() const {
    Lines text{fmt::format("{} sum = 0;", type_)};
    for (int tap = 0; tap < k_.width; ++tap) {
      const std::string along = fmt::format("{} + {}", position(), tap - k_.width / 2);
      const std::string inside =
          k_.border == kernels::Border::Wrap
              ? fmt::format("({} + {}) % {}", along, k_.width * k_.extent, k_.extent)
              : fmt::format("std::clamp<int64_t>({}, 0, {})", along, k_.extent - 1);
      const std::string guard =
          k_.border == kernels::Border::Zero ? fmt::format("if ({} == {}) ", inside, along) : "";
      text.push_back(fmt::format("{}sum += a[{}] * {};", guard, at(inside), k_.weights[tap]));
    }
    text.push_back(put("sum"));
    return text;
  }

  Lines merge() const {
    return {
        "const auto before = [](auto x, auto y) { return x == x && !(x >= y); };",
        fmt::format("const int64_t own = {0} / {1} * {1}, other = own ^ {1};", position(), k_.step),
        fmt::format("int64_t place = (own & other) + {} - own;", position()),
        fmt::format("for (int64_t k = other; k < other + {} && k < {}; ++k)", k_.step, k_.extent),
        fmt::format("  place += own < other ? before(a[{0}], a[i]) : !before(a[i], a[{0}]);",
                    at("k")),
        fmt::format("out[{}] = a[i];", at("place"))};
  }

  const kernels::Kernel& k_;
  size_t operands_;
  DType dtype_;
  std::string type_;
};

}  // namespace

std::string type_name(DType dtype) {
  static const std::map<DType, std::string> names{
      {DType::Bool, "uint8_t"}, {DType::U8, "uint8_t"},  {DType::I32, "int32_t"},
      {DType::U32, "uint32_t"}, {DType::I64, "int64_t"}, {DType::F32, "float"},
      {DType::F64, "double"}};
  return names.at(dtype);
}

std::string literal(Number number, DType dtype) {
  if (!is_float(dtype)) {
    return number.integer == INT64_MIN ? "INT64_MIN" : std::to_string(number.integer);
  }
  if (!std::isfinite(number.real)) {
    return std::isnan(number.real) ? "NAN" : number.real > 0 ? "INFINITY" : "-INFINITY";
  }
  const std::string text = format_element(number, dtype);
  return text + (text.find_first_of(".e") == std::string::npos ? ".0" : "") +
         (dtype == DType::F32 ? "f" : "");
}

std::vector<std::string> kernel_lines(const kernels::Kernel& kernel, size_t operands) {
  return KernelText(kernel, operands).lines();
}

}  // namespace gpufuzz::sycl_backend
