#include "program/words.h"

#include <algorithm>
#include <cctype>

#include "program/case_limits.h"

namespace gpufuzz {
namespace {

constexpr std::string_view kPunctuation = "=|{}";

size_t end_of_word(std::string_view line) {
  if (kPunctuation.find(line[0]) != std::string_view::npos) {
    return 1;
  }
  size_t end = 0;
  for (; end < line.size(); ++end) {
    const char letter = line[end];
    if (letter == '[' || letter == '"') {
      end = line.find(letter == '[' ? ']' : '"', end + 1);
      if (end == std::string_view::npos) {
        throw InputError(std::string("a ") + letter + " is not closed on its line");
      }
    } else if (std::string_view(" \t#=|{}").find(letter) != std::string_view::npos) {
      break;
    }
  }
  return end;
}

}  // namespace

Words::Words(std::string_view line) {
  for (line = trim(line); !line.empty() && line[0] != '#';) {
    words_.push_back(line.substr(0, end_of_word(line)));
    line = trim(line.substr(words_.back().size()));
  }
}

std::string_view Words::peek(size_t ahead) const {
  return next_ + ahead < words_.size() ? words_[next_ + ahead] : std::string_view();
}

bool Words::contains(std::string_view word) const {
  return std::ranges::find(words_, word) != words_.end();
}

std::string_view Words::take(const char* what) {
  if (done()) {
    throw InputError(std::string("the line ends where ") + what + " should follow");
  }
  return words_[next_++];
}

bool Words::take_if(std::string_view keyword) {
  const bool found = peek().size() == keyword.size() && lower_case(peek()) == keyword;
  next_ += found ? 1 : 0;
  return found;
}

void Words::expect(std::string_view keyword) {
  if (!take_if(keyword)) {
    throw InputError("expected " + in_quotes(keyword) + " but found " +
                     (done() ? "the end of the line" : in_quotes(peek())));
  }
}

void Words::expect_end() const {
  if (!done()) {
    throw InputError(in_quotes(peek()) + " does not belong in this statement");
  }
}

Name Words::take_name() {
  const std::string_view word = take("a name");
  const bool valid =
      word.size() <= limits::kNameLength &&
      std::isdigit(static_cast<unsigned char>(word[0])) == 0 &&
      std::ranges::all_of(word, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
  if (!valid) {
    throw InputError(in_quotes(word) + " is not a name; use up to 64 letters, digits and _");
  }
  return Name(word);
}

int64_t Words::take_integer(const char* what) { return parse_integer(take(what)); }

Type Words::take_type() {
  const std::string_view word = take("a type such as f32[3,4]");
  const size_t bracket = word.find('[');
  if (bracket == std::string_view::npos) {
    throw InputError(in_quotes(word) + " is not a type; write it like f32[3,4], or f32[]");
  }
  Type type{parse_named<DType>(word.substr(0, bracket)), parse_integer_list(word.substr(bracket))};
  check_extents(type.shape);
  return type;
}

std::optional<std::string_view> Words::take_key(std::string_view key) {
  if (!at_key() || !take_if(key)) {
    return std::nullopt;
  }
  expect("=");
  return take("a value");
}

int64_t parse_integer(std::string_view text) {
  if (const auto number = parse_number<int64_t>(text)) {
    return *number;
  }
  throw InputError(in_quotes(text) + " is not a whole number");
}

std::vector<std::string_view> list_items(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) {
    throw InputError(in_quotes(text) + " is not a list; write it like [1,2,3]");
  }
  text = trim(text.substr(1, text.size() - 2));
  if (text.empty()) {
    return {};
  }
  const char separator = text.find(';') == std::string_view::npos ? ',' : ';';
  // Counted first, because a file's worth of items takes a gigabyte once it is split.
  if (std::ranges::count(text, separator) >= limits::kArrayElements) {
    throw InputError("the list is past the limit of 2^24 items");
  }
  std::vector<std::string_view> items = split(text, separator);
  std::ranges::transform(items, items.begin(), trim);
  return items;
}

std::vector<int64_t> parse_integer_list(std::string_view text) {
  std::vector<int64_t> numbers;
  for (const std::string_view item : list_items(text)) {
    numbers.push_back(parse_integer(item));
  }
  return numbers;
}

}  // namespace gpufuzz
