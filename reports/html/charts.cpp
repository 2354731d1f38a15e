#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "reports/html/pictures.h"

namespace gpufuzz {
namespace {

constexpr double kChartLeft = 96;
constexpr double kChartWidth = 720;
constexpr double kChartTop = 30;
constexpr double kChartHeight = 96;
constexpr double kChartBottom = kChartTop + kChartHeight;
/// The room above and below the scale, where values go that are off it.
constexpr double kOffScale = 16;

/// Maps values to heights.
struct Scale {
  double low = 0;
  double high = 0;

  bool holds(double value) const { return low <= value && value <= high; }
  double y(double value) const {
    if (!holds(value)) {
      return value < low ? kChartBottom + kOffScale : kChartTop - kOffScale;
    }
    // Halves keep the difference of two huge doubles finite.
    const double span = high / 2 - low / 2;
    return kChartBottom - kChartHeight * (span > 0 ? (value / 2 - low / 2) / span : 0.5);
  }
};

double number_in(const std::string& text) { return parse_number<double>(text).value_or(NAN); }

/// It holds the expected values, and those actual ones that would not flatten them.
Scale scale_for(const std::vector<SampledElement>& elements) {
  Scale scale{INFINITY, -INFINITY};
  const auto widen = [&](double value) {
    if (std::isfinite(value)) {
      scale = {std::min(scale.low, value), std::max(scale.high, value)};
    }
  };
  for (const SampledElement& element : elements) {
    widen(number_in(element.expected));
  }
  scale = scale.low <= scale.high ? scale : Scale{};
  const double reach = 4 * std::max({std::abs(scale.low), std::abs(scale.high), 25.0});
  for (const SampledElement& element : elements) {
    if (const double actual = number_in(element.actual); std::abs(actual) <= reach) {
      widen(actual);
    }
  }
  return scale;
}

double chart_x(size_t i, size_t count) {
  return kChartLeft + kChartWidth * (static_cast<double>(i) + 0.5) / static_cast<double>(count);
}

Markup chart_level(double y, const std::string& label) {
  return svg_line("rule", kChartLeft, y, kChartLeft + kChartWidth, y) +
         svg_text("soft end", kChartLeft - 8, y + 4, label);
}

Markup closeup_table(const WrongValues& values) {
  Markup indices = tag("th", "element");
  Markup expected = tag("th", "expected");
  Markup actual = tag("th", "actual");
  Markup verdicts = tag("th", "");
  for (const SampledElement& element : values.closeup) {
    indices += tag("td", std::to_string(element.index));
    expected += tag("td", element.expected);
    actual += element.wrong ? styled("td", "wrong", element.actual) : tag("td", element.actual);
    verdicts += styled("td", "wrong", element.wrong ? "wrong" : "");  // For those who see no red.
  }
  return styled(
      "div", "wide",
      styled("table", "values",
             tag("tr", indices) + tag("tr", expected) + tag("tr", actual) + tag("tr", verdicts)));
}

}  // namespace

Markup values_figure(const WrongValues& values) {
  const std::vector<SampledElement>& elements = values.overview;
  const Scale scale = scale_for(elements);
  Markup shapes = chart_level(scale.y(scale.low), fmt::format("{:.4g}", scale.low));
  if (scale.high > scale.low) {
    shapes += chart_level(scale.y(scale.high), fmt::format("{:.4g}", scale.high));
  }
  const double strip = kChartBottom + 2 * kOffScale;
  const double cell = kChartWidth / static_cast<double>(std::max<size_t>(elements.size(), 1));
  bool off_scale = false;
  for (size_t i = 0; i < elements.size(); ++i) {
    const double x = chart_x(i, elements.size());
    const double expected = scale.y(number_in(elements[i].expected));
    const double actual = number_in(elements[i].actual);
    const bool wrong = elements[i].wrong;
    off_scale |= !scale.holds(actual);
    shapes += wrong ? svg_line("miss", x, expected, x, scale.y(actual)) : "";
    shapes += svg_dot("expected", x, expected, cell > 20 ? 6 : 3.5);
    shapes += svg_dot(wrong ? "wrong" : "right", x, scale.y(actual), cell > 20 ? 4 : 2.2);
    shapes += svg_box(wrong ? "wrong" : "lane", x - cell / 2, strip, cell - 1, 8) + "\n";
  }
  shapes += svg_text("soft end", kChartLeft - 8, strip + 8, "wrong");
  shapes += svg_text("soft", kChartLeft, strip + 24, "element 0");
  if (values.elements > 1) {
    shapes += svg_text("soft end", kChartLeft + kChartWidth, strip + 24,
                       std::to_string(values.elements - 1));
  }
  const Markup caption =
      tag("code", values.name + " " + values.type) +
      fmt::format(
          ", {} of {} wrong. Rings are expected values, dots actual ones, and red "
          "dots are wrong.{}{}",
          values.wrong, values.elements,
          off_scale ? " Dots beyond the lines are off the scale, or NaN." : "",
          std::ssize(elements) < values.elements ? " Each stands for a stretch of the array." : "");
  return svg_figure("Expected and actual values", kChartLeft + kChartWidth + 8, strip + 30, shapes,
                    caption) +
         closeup_table(values);
}

Markup growth_figure(const std::vector<MemorySample>& measured) {
  const uint64_t most = std::ranges::max(measured, {}, &MemorySample::bytes).bytes;
  const Scale scale{0, static_cast<double>(std::max<uint64_t>(most, 1))};
  const double width = std::min(48.0, kChartWidth / static_cast<double>(measured.size()) - 1);
  Markup shapes = chart_level(kChartBottom, "0") + chart_level(kChartTop, format_size(most));
  const double first = scale.y(static_cast<double>(measured.front().bytes));
  for (size_t i = 0; i < measured.size(); ++i) {
    const double x = chart_x(i, measured.size()) - width / 2;
    const double top = scale.y(static_cast<double>(measured[i].bytes));
    shapes += svg_box("work", x, top, width, kChartBottom - top);
    shapes += top < first ? svg_box("wrong", x, top, width, first - top) : "";
  }
  shapes += svg_text("soft", kChartLeft, kChartBottom + 18, "pass 1");
  shapes += svg_text("soft end", kChartLeft + kChartWidth, kChartBottom + 18,
                     "pass " + std::to_string(measured.back().pass + 1));
  return svg_figure(
      "Memory in use after each pass", kChartLeft + kChartWidth + 8, kChartBottom + 26, shapes,
      "What the runtime measured after each pass, from " + format_size(measured.front().bytes) +
          " to " + format_size(measured.back().bytes) + ". Red is the growth.");
}

}  // namespace gpufuzz
