#pragma once

#include <string>

#include "program/case.h"
#include "reports/evidence.h"

// The figures of report.html, as inline SVG. Their colours come from the page's style.
namespace gpufuzz {

/// The expected and the actual values along the array, and those near the first wrong one.
std::string values_figure(const WrongValues& values);

/// A row for each statement, with the stream that it runs on, what the stalls hold back, and how
/// long each array lives.
std::string streams_figure(const Program& program);

/// A row for each statement, with the memory that the live arrays take, against the cap.
std::string live_set_figure(const Program& program, uint64_t granule);

/// The memory in use after each pass of a loop.
std::string growth_figure(const std::vector<MemorySample>& measured);

/// `shapes` and `caption` are markup. `name` is read out in place of the picture.
std::string svg_figure(const char* name, double width, double height, const std::string& shapes,
                       const std::string& caption);

std::string svg_box(const char* style, double x, double y, double width, double height);
std::string svg_line(const char* style, double x1, double y1, double x2, double y2);
std::string svg_dot(const char* style, double x, double y, double radius);
std::string svg_text(const char* style, double x, double y, std::string_view text);

}  // namespace gpufuzz
