#include "program/types.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "program/stored.h"

namespace gpufuzz {
namespace {

static_assert(std::endian::native == std::endian::little, "arrays travel as little-endian bytes");

std::optional<Number> parse_real(std::string_view text, DType dtype) {
  std::optional<double> real = parse_number<double>(text);
  if (real && traits_of(dtype).computed_in == DType::F32) {
    // Reading the text as a float avoids rounding twice; it refuses only underflow and overflow.
    if (const auto single = parse_number<float>(text)) {
      real = *single;
    } else if (std::abs(*real) < 1) {
      real = static_cast<float>(*real);
    } else {
      real.reset();
    }
  }
  if (!real || std::isinf(nearest_real(*real, dtype)) != std::isinf(*real)) {
    return std::nullopt;
  }
  return Number{.real = std::isnan(*real) ? std::numeric_limits<double>::quiet_NaN()
                                          : nearest_real(*real, dtype)};
}

std::optional<Number> parse_whole(std::string_view text, DType dtype) {
  std::optional<int64_t> integer = parse_number<int64_t>(text);
  if (!integer) {
    // Spreadsheets write 3.0 and TRUE.
    const auto real = parse_number<double>(text);
    const std::string word = lower_case(text);
    if (real && std::abs(*real) < 0x1p53 && *real == std::trunc(*real)) {
      integer = static_cast<int64_t>(*real);
    } else if (dtype == DType::Bool && (word == "true" || word == "false")) {
      integer = word == "true" ? 1 : 0;
    }
  }
  if (!integer || *integer < lowest_of(dtype) || *integer > highest_of(dtype)) {
    return std::nullopt;
  }
  return Number{.integer = *integer};
}

}  // namespace

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    count *= extent;
  }
  return count;
}

double nominal_count(const Shape& shape) {
  double count = 1;
  for (const int64_t extent : shape) {
    count *= static_cast<double>(std::max<int64_t>(extent, 1));
  }
  return count;
}

std::string format_list(const std::vector<int64_t>& numbers) {
  std::string text = "[";
  for (size_t i = 0; i < numbers.size(); ++i) {
    text.append(i == 0 ? "" : ",").append(std::to_string(numbers[i]));
  }
  return text + "]";
}

std::string format_type(const Type& type) { return name_of(type.dtype) + format_list(type.shape); }

AxisView view_along(const Shape& shape, int64_t axis) {
  AxisView view;
  for (int64_t i = 0; i < std::ssize(shape); ++i) {
    (i < axis ? view.outer : i == axis ? view.extent : view.inner) *= shape[i];
  }
  return view;
}

Number Number::of(DType dtype, double value) {
  if (is_float(dtype)) {
    return {.real = nearest_real(value, dtype)};
  }
  return {.integer = static_cast<int64_t>(value)};
}

std::string format_element(Number number, DType dtype) {
  if (!is_float(dtype)) {
    return std::to_string(number.integer);
  }
  if (std::isnan(number.real)) {
    return "nan";
  }
  std::array<char, 32> text{};
  const auto printed =
      traits_of(dtype).computed_in == DType::F32
          ? std::to_chars(text.begin(), text.end(), static_cast<float>(number.real))
          : std::to_chars(text.begin(), text.end(), number.real);
  return {text.data(), printed.ptr};
}

Number parse_element(std::string_view text, DType dtype) {
  if (const auto number = is_float(dtype) ? parse_real(text, dtype) : parse_whole(text, dtype)) {
    return *number;
  }
  throw InputError(in_quotes(text) + " is not a value of type " + name_of(dtype));
}

void store_element(Number number, DType dtype, uint8_t* target) {
  with_stored_type(dtype, [&]<class Stored>(Stored) {
    if constexpr (std::is_integral_v<Stored>) {
      store_as(static_cast<Stored>(number.integer), target, 0);
    } else {
      store_as(static_cast<Stored>(number.real), target, 0);
    }
  });
}

Number load_element(const uint8_t* source, DType dtype) {
  return with_stored_type(dtype, [&]<class Stored>(Stored) {
    const auto value = load_as<Stored>(source, 0);
    return is_float(dtype) ? Number{.real = static_cast<double>(value)}
                           : Number{.integer = static_cast<int64_t>(value)};
  });
}

}  // namespace gpufuzz
