#include "harness/run/output_pattern.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <limits>
#include <set>

#include "program/names.h"
#include "program/text.h"

namespace gpufuzz::exec {
namespace {

using Piece = OutputPattern::Piece;
using Word = OutputPattern::Word;
using Line = OutputPattern::Line;

constexpr double kAnyNumber = std::numeric_limits<double>::infinity();
/// Beyond this relative spread, a number is a measurement and not a rounded result.
constexpr double kWidestRounding = 1e-3;
/// Three samples show only a part of the spread, and a stall changes the order of sums further.
constexpr double kSpreadFactor = 30;
/// About a hundred units in the last place of an f32.
constexpr double kLeastRounding = 1e-5;

constexpr std::array<std::string_view, 13> kTimeUnitWords{
    "s",    "ms",     "us",      "\xc2\xb5s", "\xce\xbcs",    "ns", "sec",
    "secs", "second", "seconds", "msec",      "milliseconds", "min"};
constexpr std::array<std::string_view, 8> kTimeLabels{
    "time", "elapsed", "took", "duration", "latency", "throughput", "runtime", "eta"};

bool is_digit_at(std::string_view text, size_t at) {
  return at < text.size() && std::isdigit(static_cast<unsigned char>(text[at])) != 0;
}

Word split_word(std::string_view text) {
  Word word;
  for (size_t at = 0; at < text.size();) {
    const bool signed_number =
        text[at] == '-' && is_digit_at(text, at + 1) && (word.empty() || !word.back().is_number);
    double value = 0;
    const auto [end, error] = is_digit_at(text, at) || signed_number
                                  ? std::from_chars(&text[at], text.data() + text.size(), value)
                                  : std::from_chars_result{nullptr, std::errc::invalid_argument};
    if (error == std::errc{}) {
      word.push_back({std::string(&text[at], end), true, value});
      at = end - text.data();
    } else {
      if (word.empty() || word.back().is_number) {
        word.emplace_back();
      }
      word.back().text += text[at++];
    }
  }
  return word;
}

/// Lower case, and without the punctuation around it.
std::string bare(std::string_view text) {
  constexpr std::string_view kPunctuation = "()[]{}<>,.;:=\"'|";
  text.remove_prefix(std::min(text.find_first_not_of(kPunctuation), text.size()));
  return lower_case(text.substr(0, text.find_last_not_of(kPunctuation) + 1));
}

bool is_time_unit(std::string_view text) {
  const std::string unit = bare(text);
  return std::ranges::any_of(split(unit, '/'), [](std::string_view part) {
    return std::ranges::count(kTimeUnitWords, part) != 0;
  });
}

bool is_time_label(std::string_view text) {
  const std::string label = bare(text);
  const std::string_view last = std::string_view(label).substr(label.find_last_of("_-/,") + 1);
  return std::ranges::count(kTimeLabels, last) != 0;
}

/// Whether piece `at` is the unit of the number before it. In "mean=0.5 min=0.1" and in
/// "mean 0.5 min 0.1" it names the number after it instead, but not in "1 min 30 s".
bool is_unit_at(const std::vector<Piece*>& pieces, size_t at) {
  if (at >= pieces.size() || !is_time_unit(pieces[at]->text) || pieces[at]->text.ends_with('=')) {
    return false;
  }
  const bool has_number_after = at + 1 < pieces.size() && pieces[at + 1]->is_number;
  return bare(pieces[at]->text) != "min" || !has_number_after || is_unit_at(pieces, at + 2);
}

/// A timing can agree in a few calm runs by luck, and under stalls it never does.
void free_timings(Line& line) {
  std::vector<Piece*> pieces;
  for (Word& word : line.words) {
    for (Piece& piece : word) {
      pieces.push_back(&piece);
    }
    // A time of day: 14:05:59.
    for (size_t i = 0; i + 4 < word.size(); ++i) {
      if (word[i].is_number && word[i + 1].text == ":" && word[i + 3].text == ":") {
        word[i].room = word[i + 2].room = word[i + 4].room = kAnyNumber;
      }
    }
  }
  std::erase_if(pieces, [](Piece* it) { return !it->is_number && bare(it->text).empty(); });
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (pieces[i]->is_number &&
        ((i > 0 && is_time_label(pieces[i - 1]->text)) || is_unit_at(pieces, i + 1))) {
      pieces[i]->room = kAnyNumber;
    }
  }
}

Line split_line(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r";
  Line line{std::string(text)};
  for (size_t at = 0; (at = text.find_first_not_of(kSpaces, at)) != std::string_view::npos;) {
    const size_t end = std::min(text.find_first_of(kSpaces, at), text.size());
    line.words.push_back(split_word(text.substr(at, end - at)));
    at = end;
  }
  return line;
}

std::vector<std::string_view> lines_of(std::string_view output, bool sorted) {
  std::vector<std::string_view> lines = split(output, '\n');
  if (lines.back().empty()) {
    lines.pop_back();
  }
  if (sorted) {
    std::ranges::sort(lines);
  }
  return lines;
}

/// Whether they differ in their numbers at most.
bool same_shape(const Word& first, const Word& second) {
  return std::ranges::equal(first, second, [](const Piece& one, const Piece& other) {
    return one.is_number ? other.is_number : one.text == other.text;
  });
}

bool is_fraction(const Piece& piece) {
  return piece.text.find_first_of(".eE") != std::string::npos;
}

/// What one step in the last printed digit is worth.
double last_digit(const Piece& piece) {
  const std::string_view text = piece.text;
  const size_t end = std::min(text.find_first_of("eE"), text.size());
  const size_t point = std::min(text.find('.'), end - 1);
  const int exponent = end < text.size() ? parse_number<int>(text.substr(end + 1)).value_or(0) : 0;
  return std::pow(10.0, exponent - static_cast<int>(end - 1 - point));
}

bool word_fits(const Word& pattern, const Word& word) {
  return pattern.empty() ||
         (same_shape(pattern, word) &&
          std::ranges::equal(pattern, word, [](const Piece& wanted, const Piece& got) {
            return wanted.text == got.text ||
                   (wanted.room > 0 && std::abs(wanted.value - got.value) <= wanted.room);
          }));
}

}  // namespace

OutputPattern::OutputPattern(const std::vector<std::string>& outputs) {
  const std::string& first = outputs.front();
  any_order_ = std::ranges::any_of(outputs, [&](const std::string& other) {
    return other != first && lines_of(other, true) == lines_of(first, true);
  });
  for (const std::string_view text : lines_of(first, any_order_)) {
    free_timings(lines_.emplace_back(split_line(text)));
  }
  for (const std::string& output : outputs) {
    const auto lines = lines_of(output, any_order_);
    if (lines.size() != lines_.size()) {
      obstacle_ = fmt::format("one unstressed run prints {} lines and another {}", lines_.size(),
                              lines.size());
      return;
    }
    for (size_t i = 0; i < lines.size(); ++i) {
      if (lines[i] != lines_[i].text && !lines_[i].free) {
        learn(lines_[i], split_line(lines[i]));
      }
    }
  }
  share_rounding_room();
  const auto says_something = [](const Line& line) {
    return !line.free && std::ranges::any_of(line.words, [](const Word& word) {
      return std::ranges::any_of(word, [](const Piece& piece) { return piece.room != kAnyNumber; });
    });
  };
  if (varying_ > 0 && std::ranges::none_of(lines_, says_something)) {
    obstacle_ = "no part of it is the same in all unstressed runs";
  }
}

void OutputPattern::learn(Line& line, const Line& other) {
  if (line.words.size() != other.words.size()) {
    line.free = true;
    varying_ += std::max<size_t>(line.words.size(), 1);
    return;
  }
  for (size_t w = 0; w < line.words.size(); ++w) {
    Word& word = line.words[w];
    if (!word.empty() && !same_shape(word, other.words[w])) {
      word.clear();
      ++varying_;
    }
    for (size_t p = 0; p < word.size(); ++p) {
      Piece& piece = word[p];
      const Piece& theirs = other.words[w][p];
      if (piece.text == theirs.text || piece.room == kAnyNumber) {
        continue;
      }
      varying_ += piece.room == 0 ? 1 : 0;
      const double spread = std::abs(piece.value - theirs.value);
      const double size = std::max(std::abs(piece.value), std::abs(theirs.value));
      const bool fraction = is_fraction(piece) || is_fraction(theirs);
      if (fraction && spread <= kWidestRounding * size) {
        rounding_ =
            std::max({rounding_, kLeastRounding, size > 0 ? kSpreadFactor * spread / size : 0});
        piece.room = std::max({piece.room, rounding_ * size, std::numeric_limits<double>::min()});
      } else {
        piece.room = kAnyNumber;
      }
    }
  }
}

/// Where some results round differently from run to run, those that agreed did so by luck.
void OutputPattern::share_rounding_room() {
  for (Line& line : lines_) {
    for (Word& word : line.words) {
      for (Piece& piece : word) {
        if (rounding_ > 0 && piece.is_number && is_fraction(piece)) {
          piece.room =
              std::max({piece.room, rounding_ * std::abs(piece.value), 1.5 * last_digit(piece)});
        }
      }
    }
  }
}

std::vector<std::string> OutputPattern::ignored() const {
  const auto marked = [](const std::string& text, bool is_ignored) {
    return is_ignored ? "[[" + text + "]]" : text;
  };
  std::vector<std::string> shown;
  std::set<std::string> shapes;
  for (const Line& line : lines_) {
    const Line original = split_line(line.text);
    std::vector<std::string> words;
    std::string shape;
    bool has_ignored = line.free;
    for (size_t w = 0; w < line.words.size(); ++w) {
      const bool is_free = line.words[w].empty();
      std::string word;
      for (const Piece& piece : is_free ? original.words[w] : line.words[w]) {
        word += marked(piece.text, piece.room == kAnyNumber && !line.free);
        shape += piece.is_number ? "0" : piece.text;
        has_ignored |= is_free || piece.room == kAnyNumber;
      }
      words.push_back(marked(word, is_free && !line.free));
    }
    if (has_ignored && shapes.insert(shape).second) {
      shown.push_back(marked(join(words, " "), line.free));
    }
  }
  return shown;
}

std::optional<OutputPattern::Difference> OutputPattern::difference(
    const std::string& output) const {
  const auto lines = lines_of(output, any_order_);
  for (size_t i = 0; i < std::min(lines.size(), lines_.size()); ++i) {
    const Line& wanted = lines_[i];
    if (!wanted.free && lines[i] != wanted.text &&
        !std::ranges::equal(wanted.words, split_line(lines[i]).words, word_fits)) {
      return Difference{fmt::format("it prints '{}' where unstressed runs print '{}'",
                                    one_line(lines[i], 120), one_line(wanted.text, 120))};
    }
  }
  if (lines.size() == lines_.size()) {
    return std::nullopt;
  }
  return Difference{
      fmt::format("it prints {} lines where unstressed runs print {}", lines.size(), lines_.size()),
      lines.size() < lines_.size()};
}

}  // namespace gpufuzz::exec
