#include <fmt/format.h>

#include "reports/html/pictures.h"

namespace gpufuzz {
namespace {

std::string pixels(double length) { return fmt::format("{:.1f}", length); }

}  // namespace

Markup svg_figure(const char* name, double width, double height, Markup shapes, Markup caption) {
  Markup picture = Markup::element(
      "svg",
      {{"role", "img"}, {"aria-label", name}, {"width", pixels(width)}, {"height", pixels(height)}},
      std::move(shapes));
  return tag("figure",
             styled("div", "wide", std::move(picture)) + tag("figcaption", std::move(caption)));
}

Markup svg_box(const char* style, double x, double y, double width, double height) {
  return Markup::leaf("rect", {{"class", style},
                               {"x", pixels(x)},
                               {"y", pixels(y)},
                               {"width", pixels(width)},
                               {"height", pixels(height)}});
}

Markup svg_line(const char* style, double x1, double y1, double x2, double y2) {
  return Markup::leaf("line", {{"class", style},
                               {"x1", pixels(x1)},
                               {"y1", pixels(y1)},
                               {"x2", pixels(x2)},
                               {"y2", pixels(y2)}});
}

Markup svg_dot(const char* style, double x, double y, double radius) {
  return Markup::leaf(
      "circle", {{"class", style}, {"cx", pixels(x)}, {"cy", pixels(y)}, {"r", pixels(radius)}});
}

Markup svg_text(const char* style, double x, double y, const std::string& text) {
  return Markup::element("text", {{"class", style}, {"x", pixels(x)}, {"y", pixels(y)}}, text) +
         "\n";
}

}  // namespace gpufuzz
