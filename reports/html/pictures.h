#pragma once

#include <string>

#include "program/case.h"
#include "reports/evidence.h"
#include "reports/markup.h"

// The figures of report.html, as inline SVG. Their colours come from the page's style.
namespace gpufuzz {

/// The expected and the actual values along the array, and those near the first wrong one.
Markup values_figure(const WrongValues& values);

/// A row for each statement, with the stream that it runs on, what the stalls delay, and how
/// long each array lives.
Markup streams_figure(const Program& program);

/// A row for each statement, with the memory that the live arrays take, against the cap.
Markup live_set_figure(const Program& program, uint64_t granule);

/// The memory in use after each pass of a loop.
Markup growth_figure(const std::vector<MemorySample>& measured);

/// `name` is read out in place of the picture.
Markup svg_figure(const char* name, double width, double height, Markup shapes, Markup caption);

Markup svg_box(const char* style, double x, double y, double width, double height);
Markup svg_line(const char* style, double x1, double y1, double x2, double y2);
Markup svg_dot(const char* style, double x, double y, double radius);
Markup svg_text(const char* style, double x, double y, const std::string& text);

}  // namespace gpufuzz
