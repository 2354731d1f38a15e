#include <fmt/format.h>

#include "reports/escape.h"
#include "reports/html/pictures.h"

namespace gpufuzz {

std::string svg_figure(const char* name, double width, double height, const std::string& shapes,
                       const std::string& caption) {
  return fmt::format(
      R"(<figure><div class="wide"><svg role="img" aria-label="{}" width="{:.0f}" height="{:.0f}">)"
      "\n{}</svg></div><figcaption>{}</figcaption></figure>\n",
      name, width, height, shapes, caption);
}

std::string svg_box(const char* style, double x, double y, double width, double height) {
  return fmt::format(R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>)",
                     style, x, y, width, height);
}

std::string svg_line(const char* style, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<line class="{}" x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}"/>)", style,
                     x1, y1, x2, y2);
}

std::string svg_dot(const char* style, double x, double y, double radius) {
  return fmt::format(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{}"/>)", style, x, y, radius);
}

std::string svg_text(const char* style, double x, double y, std::string_view text) {
  return fmt::format("<text class=\"{}\" x=\"{:.1f}\" y=\"{:.1f}\">{}</text>\n", style, x, y,
                     escape_markup(text));
}

}  // namespace gpufuzz
