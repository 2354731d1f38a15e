#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "program/print.h"
#include "reports/html/pictures.h"

// Both timelines are drawn from the case's text, with time running down the page.
namespace gpufuzz {
namespace {

constexpr size_t kMostSteps = 60;
constexpr size_t kMostArrays = 12;
constexpr size_t kLongestStep = 46;
constexpr double kStepHeight = 22;
constexpr double kStepsTop = 26;
constexpr double kLetterWidth = 7.3;
constexpr double kLaneWidth = 56;

/// A row: one statement, nested ones included.
struct Step {
  const Statement* statement;
  size_t nested;  ///< The rows below that lie inside it.
  std::string text;
};

std::vector<Step> steps_of(const Program& program) {
  std::vector<Step> steps;
  std::vector<size_t> open;  // The last row of each block around this one.
  for_each_statement(program.statements, [&](const Statement& statement) {
    if (steps.size() == kMostSteps) {
      return;
    }
    std::erase_if(open, [&](size_t last) { return last < steps.size(); });
    size_t count = 0;
    const Block alone{statement};
    for_each_statement(alone, [&](const Statement&) { ++count; });
    const std::string indent(2 * open.size(), ' ');
    open.push_back(steps.size() + count - 1);
    steps.push_back(
        {&statement, count - 1, indent + one_line(print_statement(statement), kLongestStep)});
  });
  return steps;
}

double step_top(size_t row) { return kStepsTop + kStepHeight * static_cast<double>(row); }
double step_middle(size_t row) { return step_top(row) + kStepHeight / 2; }

double width_of_steps(const std::vector<Step>& steps) {
  size_t letters = 20;
  for (const Step& step : steps) {
    letters = std::max(letters, step.text.size());
  }
  return kLetterWidth * static_cast<double>(letters) + 28;
}

Markup draw_steps(const std::vector<Step>& steps, double width) {
  Markup shapes;
  for (size_t row = 0; row < steps.size(); ++row) {
    shapes += row % 2 == 0 ? svg_box("stripe", 0, step_top(row), width, kStepHeight) : "";
    shapes += svg_text("", 6, step_middle(row) + 4, steps[row].text);
  }
  return shapes;
}

std::string remark_on_steps(const std::vector<Step>& steps) {
  const bool nests = std::ranges::any_of(steps, [](const Step& step) { return step.nested > 0; });
  return std::string(nests ? " A block is drawn once." : "") +
         (steps.size() == kMostSteps ? " Only the start of the case is drawn." : "");
}

/// Follows which work the stalls hold back, taking each statement for one launch or copy.
class StreamStory {
 public:
  struct Work {
    size_t row;
    int stream;
    bool held;
  };
  struct Life {
    Name name;
    size_t born;
    int stream;
    bool held = false;  ///< Held work writes it.
    bool busy = false;  ///< Held work writes or reads it.
    std::vector<Work> uses;
    std::optional<size_t> dropped;
    std::optional<size_t> collected;
  };

  explicit StreamStory(const std::vector<Step>& steps) {
    for (size_t row = 0; row < steps.size(); ++row) {
      follow(*steps[row].statement, row);
    }
  }

  std::vector<Work> work;
  std::vector<Life> lives;
  std::map<int, size_t> held_from;  ///< For each stream that is ever held, the row.
  std::set<int> streams{0};

 private:
  Life* life_of(const Name& name) {
    const auto found = std::ranges::find(lives, name, &Life::name);
    return found == lives.end() ? nullptr : &*found;
  }

  void launch(size_t row, int stream, const Names& reads) {
    bool held = held_from.contains(stream) || std::erase(countdowns_, 0) > 0;
    std::erase(countdowns_, 0);
    for (int64_t& left : countdowns_) {
      --left;
    }
    for (const Name& name : reads) {
      held |= life_of(name) != nullptr && life_of(name)->held;
    }
    if (held) {
      held_from.emplace(stream, row);
    }
    streams.insert(stream);
    work.push_back({row, stream, held});
    for (const Name& name : reads) {
      if (Life* life = life_of(name)) {
        life->uses.push_back(work.back());
        life->busy |= held;
      }
    }
  }

  void follow(const Statement& statement, size_t row) {
    if (const Placement* placement = placement_of(statement)) {
      launch(row, placement->stream, names_read(statement));
      for (const Value& value : values_defined(statement)) {
        lives.push_back({value.name,
                         row,
                         placement->stream,
                         work.back().held,
                         work.back().held,
                         {work.back()}});
      }
    } else if (const auto* output = statement.as<Output>()) {
      for (const Name& name : output->names) {
        launch(row, life_of(name) != nullptr ? life_of(name)->stream : 0, {name});
      }
    } else if (const auto* stall = statement.as<Stall>()) {
      countdowns_.push_back(stall->launch);
    } else if (const auto* drop = statement.as<Drop>()) {
      if (Life* life = life_of(drop->name)) {
        life->dropped = row;
      }
    } else if (statement.is<Collect>()) {
      for (Life& life : lives) {
        life.collected = life.dropped && !life.collected ? row : life.collected;
      }
    } else {
      for (const Value& value : values_defined(statement)) {
        lives.push_back({value.name, row, 0});
      }
    }
  }

  std::vector<int64_t> countdowns_;  ///< The launches to go before each stall takes hold.
};

Markup draw_stream(const StreamStory& story, int stream, double x, size_t rows) {
  Markup shapes = svg_text("middle", x, 16, "s" + std::to_string(stream)) +
                  svg_line("rule", x, kStepsTop, x, step_top(rows));
  if (const auto held = story.held_from.find(stream); held != story.held_from.end()) {
    shapes += svg_box("stall", x - 22, step_top(held->second), 44,
                      step_top(rows) - step_top(held->second));
  }
  for (const StreamStory::Work& work : story.work) {
    if (work.stream == stream) {
      shapes += svg_box(work.held ? "held" : "work", x - 16, step_top(work.row) + 4, 32, 14);
    }
  }
  return shapes;
}

Markup draw_life(const StreamStory::Life& life, const std::vector<Step>& steps, double x) {
  const double end = step_top(steps.size());
  const double dropped = life.dropped ? step_middle(*life.dropped) : end;
  const double freed = life.collected ? step_middle(*life.collected) : end;
  Markup shapes = svg_text("middle", x, 16, one_line(life.name, 6)) +
                  svg_line("life", x, step_middle(life.born), x, dropped);
  for (const StreamStory::Work& use : life.uses) {
    shapes += svg_dot(use.held ? "held" : "work", x, step_middle(use.row), 4.5);
  }
  for (size_t row = 0; row < steps.size(); ++row) {
    if (const auto* evict = steps[row].statement->as<Evict>();
        evict != nullptr && evict->name == life.name) {
      shapes += svg_text(life.busy ? "middle alarm" : "middle", x, step_middle(row) + 4, "evicted");
    }
  }
  if (life.dropped) {
    const char* style = life.busy ? "cut alarm" : "cut";
    shapes +=
        svg_line("garbage", x, dropped, x, freed) + svg_line(style, x - 7, dropped, x + 7, dropped);
    if (life.collected) {
      shapes += svg_line(style, x - 6, freed - 6, x + 6, freed + 6) +
                svg_line(style, x - 6, freed + 6, x + 6, freed - 6);
    }
  }
  return shapes + "\n";
}

/// The bytes that the handles hold after each row.
std::vector<uint64_t> live_bytes(const std::vector<Step>& steps, uint64_t granule) {
  struct Held {
    Name name;
    uint64_t bytes;
    size_t until;  ///< The last row of its block.
  };
  std::vector<Held> held;
  std::vector<size_t> open{steps.size()};
  std::vector<uint64_t> totals;
  for (size_t row = 0; row < steps.size(); ++row) {
    std::erase_if(open, [&](size_t last) { return last < row; });
    const auto* drop = steps[row].statement->as<Drop>();
    std::erase_if(held, [&](const Held& array) {
      return array.until < row || (drop != nullptr && drop->name == array.name);
    });
    for (const Value& value : values_defined(*steps[row].statement)) {
      const auto bytes = static_cast<uint64_t>(value.type.bytes());
      held.push_back({value.name, (bytes + granule - 1) / granule * granule, open.back()});
    }
    open.push_back(row + steps[row].nested);
    totals.push_back(0);
    for (const Held& array : held) {
      totals.back() += array.bytes;
    }
  }
  return totals;
}

}  // namespace

Markup streams_figure(const Program& program) {
  const std::vector<Step> steps = steps_of(program);
  StreamStory story(steps);
  if (story.lives.size() > kMostArrays) {
    std::stable_partition(story.lives.begin(), story.lives.end(),
                          [](const auto& life) { return life.dropped && life.busy; });
    story.lives.resize(kMostArrays);
  }
  Markup lanes;
  double x = width_of_steps(steps);
  for (const int stream : story.streams) {
    lanes += draw_stream(story, stream, x + kLaneWidth / 2, steps.size());
    x += kLaneWidth;
  }
  lanes += svg_line("rule", x + 12, 2, x + 12, step_top(steps.size()));
  x += 24;
  for (const StreamStory::Life& life : story.lives) {
    lanes += draw_life(life, steps, x + kLaneWidth / 2);
    x += kLaneWidth;
  }
  return svg_figure(
      "Streams, stalls and frees", x, step_top(steps.size()) + 4, draw_steps(steps, x) + lanes,
      "Time runs downwards. The columns are the streams and then the arrays, with one launch or "
      "copy drawn for each statement. Blue work can run at once, and " +
          styled("b", "amber", "amber") +
          " work waits behind a stall. A bar marks where an array is dropped, and a cross where it "
          "is collected. They are " +
          styled("b", "red", "red") + " if waiting work still needs the array." +
          remark_on_steps(steps));
}

Markup live_set_figure(const Program& program, uint64_t granule) {
  constexpr double kBarsWidth = 340;
  const std::vector<Step> steps = steps_of(program);
  const std::vector<uint64_t> totals = live_bytes(steps, std::max<uint64_t>(granule, 1));
  const std::optional<uint64_t> cap = program.settings.cap;
  const uint64_t full = std::max({std::ranges::max(totals), cap.value_or(0), uint64_t{1}});
  const double left = width_of_steps(steps);
  const auto length = [&](uint64_t bytes) {
    return kBarsWidth * static_cast<double>(bytes) / static_cast<double>(full);
  };
  const double width = left + kBarsWidth + 100;
  Markup shapes = draw_steps(steps, width);
  for (size_t row = 0; row < steps.size(); ++row) {
    shapes += svg_box("held", left, step_top(row) + 4, length(totals[row]), 14);
    shapes += svg_box("work", left, step_top(row) + 4,
                      length(std::min(totals[row], cap.value_or(full))), 14);
    shapes += svg_text("soft end", width - 6, step_middle(row) + 4, format_size(totals[row]));
  }
  if (cap) {
    const double x = left + length(*cap);
    shapes += svg_line("cut alarm", x, kStepsTop - 4, x, step_top(steps.size())) +
              svg_text("middle alarm", x, 16, "cap " + format_size(*cap));
  }
  return svg_figure(
      "Memory of the live arrays", width, step_top(steps.size()) + 4, shapes,
      fmt::format("What the case's handles hold after each statement, with each array rounded up "
                  "to {}.{}{}",
                  format_size(granule),
                  cap && full > *cap ? " What lies beyond the cap has to be evicted." : "",
                  remark_on_steps(steps)));
}

}  // namespace gpufuzz
