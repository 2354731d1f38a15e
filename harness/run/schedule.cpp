#include "harness/run/schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "program/words.h"

namespace gpufuzz::exec {
namespace {

using preload::kAny;

constexpr std::string_view kScheduleHeader = "gpufuzz-schedule";
constexpr std::string_view kByteEscape = "\\x{";

/// Quotes cannot carry a line break through a file of lines, so such bytes are spelled \x{0a}. So
/// is the no-break space, which reading a file turns into a plain one.
std::string escape_word(std::string_view word) {
  std::string escaped;
  for (size_t i = 0; i < word.size(); ++i) {
    const auto byte = static_cast<unsigned char>(word[i]);
    const bool no_break = word.substr(i).starts_with("\xc2\xa0") ||
                          (i > 0 && word.substr(i - 1).starts_with("\xc2\xa0"));
    const bool special =
        byte < ' ' || byte == 0x7f || no_break || word.substr(i).starts_with(kByteEscape);
    escaped += special ? fmt::format("{}{:02x}}}", kByteEscape, byte) : std::string(1, word[i]);
  }
  return shell_quote(escaped);
}

std::vector<std::string> unescape_words(std::string_view text) {
  std::vector<std::string> words = split_command(text);
  for (std::string& word : words) {
    for (size_t at = 0; (at = word.find(kByteEscape, at)) != std::string::npos; ++at) {
      const std::string escape = word.substr(at, kByteEscape.size() + 3);
      const char* digits = escape.data() + kByteEscape.size();
      unsigned char byte = 0;
      if (escape.size() != kByteEscape.size() + 3 || !escape.ends_with('}') ||
          std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2 || byte == 0) {
        throw InputError(in_quotes(escape) + " is not a byte; write it like \\x{0a}");
      }
      word.replace(at, escape.size(), 1, static_cast<char>(byte));
    }
  }
  return words;
}

std::string format_stall(const StallRule& rule) {
  std::string text = "stall " + format_duration(Duration(rule.microseconds));
  for (const auto& [name, value] :
       {std::pair{"process", rule.process}, {"stream", rule.stream}, {"launch", rule.launch}}) {
    text += value != kAny ? fmt::format(" {} {}", name, value) : "";
  }
  text += rule.percent != 0 ? fmt::format(" chance {}% seed {}", rule.percent, rule.seed) : "";
  return text + (rule.until_blocked ? " until-blocked" : "");
}

std::string format_poison(const PoisonRule& rule) {
  const Marker marker = rule.marker == preload::kFiniteMarker ? Marker::Finite : Marker::Nan;
  return "poison " + name_of(marker) +
         (rule.first != 1 ? fmt::format(" from {}", rule.first) : "") +
         (rule.last != kAny ? fmt::format(" to {}", rule.last) : "");
}

/// A number with a unit, which may stand apart from it.
std::string take_amount(Words& words, const char* what) {
  static const std::set<std::string_view> kUnits{"us", "ms", "s",   "m",   "min", "h",   "b", "kb",
                                                 "mb", "gb", "kib", "mib", "gib", "tib", "%"};
  std::string amount(words.take(what));
  return kUnits.contains(words.peek()) ? amount.append(words.take(what)) : amount;
}

uint64_t take_count(Words& words, const char* what, uint64_t least = 0) {
  const std::string_view text = words.take(what);
  const auto value = parse_number<uint64_t>(text);
  if (!value || *value < least || *value == kAny) {
    throw InputError(
        fmt::format("{} must be a whole number from {}, not {}", what, least, in_quotes(text)));
  }
  return *value;
}

uint64_t take_size(Words& words) {
  const uint64_t bytes = parse_size(take_amount(words, "a size"));
  return bytes != 0 ? bytes : throw InputError("the size must be above 0");
}

Duration take_duration(Words& words) {
  const Duration length = parse_duration(take_amount(words, "a duration"));
  return length.count() != 0 ? length : throw InputError("the duration must be above 0");
}

/// `given` holds the options that the line has had so far.
std::string take_option(Words& words, std::set<std::string>& given) {
  std::string name(words.take("an option"));
  return given.insert(name).second ? name : throw InputError(in_quotes(name) + " is given twice");
}

void expect_line_end(const Words& words) {
  if (!words.done()) {
    throw InputError("unexpected " + in_quotes(words.peek()) + " at the end of the line");
  }
}

uint32_t parse_percent(const std::string& text) {
  const auto percent = parse_number<uint32_t>(text.substr(0, text.size() - 1));
  if (!text.ends_with('%') || !percent || *percent < 1 || *percent > 100) {
    throw InputError(in_quotes(text) + " is not a chance; write a whole number from 1% to 100%");
  }
  return *percent;
}

StallRule parse_stall(Words& words) {
  const Duration length = take_duration(words);
  if (const Duration longest(preload::kLongestStallMicroseconds); length > longest) {
    throw InputError("a stall may last at most " + format_duration(longest));
  }
  StallRule rule{.microseconds = static_cast<uint32_t>(length.count()), .until_blocked = false};
  for (std::set<std::string> given; !words.done();) {
    const std::string option = take_option(words, given);
    if (option == "process") {
      rule.process = take_count(words, "the process");
    } else if (option == "stream") {
      rule.stream = take_count(words, "the stream");
    } else if (option == "launch") {
      rule.launch = take_count(words, "the launch");
    } else if (option == "chance") {
      rule.percent = parse_percent(take_amount(words, "a chance"));
    } else if (option == "seed") {
      rule.seed = take_count(words, "the seed");
    } else if (option == "until-blocked") {
      rule.until_blocked = true;
    } else {
      throw InputError("unknown option " + in_quotes(option) +
                       "; a stall takes process, stream, launch, chance, seed and until-blocked");
    }
  }
  if (rule.launch != kAny && rule.percent != 0) {
    throw InputError("a stall takes a launch or a chance, not both");
  }
  return rule;
}

PoisonRule parse_poison(Words& words) {
  const bool finite = parse_named<Marker>(words.take("finite or nan")) == Marker::Finite;
  PoisonRule rule{.marker = finite ? preload::kFiniteMarker : preload::kNanMarker};
  for (std::set<std::string> given; !words.done();) {
    const std::string option = take_option(words, given);
    if (option != "from" && option != "to") {
      throw InputError("unknown option " + in_quotes(option) + "; poison takes from and to");
    }
    uint64_t& end = option == "from" ? rule.first : rule.last;
    end = take_count(words, "the block", 1);
  }
  if (rule.first > rule.last) {
    throw InputError("the first block to poison comes after the last");
  }
  return rule;
}

void parse_statement(const std::string& keyword, std::string_view rest, Schedule& schedule) {
  Setup& setup = schedule.setup;
  if (keyword == "command") {
    setup.command = unescape_words(rest);
    if (setup.command.empty()) {
      throw InputError("the command is empty");
    }
    return;
  }
  if (keyword == "directory") {
    const auto words = unescape_words(rest);
    std::error_code ignored;
    if (words.size() != 1 || !std::filesystem::is_directory(words[0], ignored)) {
      throw InputError(in_quotes(words.size() == 1 ? words[0] : trim(rest)) +
                       " is not a folder here; correct the line, or delete it to run in place");
    }
    setup.directory = words[0];
    return;
  }
  const std::string operands = lower_case(rest);
  Words words(operands);
  if (keyword == "compare") {
    setup.compare = parse_named<Compare>(words.take("status or stdout"));
  } else if (keyword == "timeout") {
    setup.timeout = take_duration(words);
  } else if (keyword == "memory") {
    setup.memory = take_size(words);
  } else if (keyword == "races") {
    setup.races = parse_named<RaceScope>(words.take("all or device"));
  } else if (keyword == "stall") {
    schedule.actions.emplace_back(parse_stall(words));
  } else if (keyword == "poison") {
    schedule.actions.emplace_back(parse_poison(words));
  } else if (keyword == "evict" || keyword == "small-heap") {
    schedule.actions.emplace_back(Shortage{parse_named<Stress>(keyword), take_size(words)});
  } else if (keyword == "fail-alloc") {
    schedule.actions.emplace_back(
        Shortage{Stress::FailAlloc, take_count(words, "the allocation", 1)});
  } else {
    throw InputError("unknown statement " + in_quotes(keyword) +
                     "; choose from command, directory, compare, timeout, memory, races, stall, "
                     "poison, evict, fail-alloc, small-heap");
  }
  expect_line_end(words);
}

void parse_header(const std::string& keyword, std::string_view rest) {
  if (keyword != kScheduleHeader) {
    throw InputError(fmt::format("a schedule starts with '{} 1'", kScheduleHeader));
  }
  const std::string operands = lower_case(rest);
  Words words(operands);
  if (const uint64_t version = take_count(words, "the version"); version != 1) {
    throw InputError(fmt::format("this gpufuzz reads schedules of version 1, not {}", version));
  }
  expect_line_end(words);
}

/// Empty for a blank line or a comment.
std::string keyword_of(std::string_view line) {
  line = trim(line);
  return lower_case(line.substr(0, line.find_first_of(" \t#")));
}

}  // namespace

Stress mode_of(const Action& action) {
  if (const auto* shortage = std::get_if<Shortage>(&action)) {
    return shortage->mode;
  }
  return std::holds_alternative<StallRule>(action) ? Stress::Stall : Stress::Poison;
}

StressModes modes_of(const Actions& actions) {
  StressModes modes;
  for (const Action& action : actions) {
    modes.insert(mode_of(action));
  }
  return modes;
}

std::string format_action(const Action& action) {
  if (const auto* stall = std::get_if<StallRule>(&action)) {
    return format_stall(*stall);
  }
  if (const auto* poison = std::get_if<PoisonRule>(&action)) {
    return format_poison(*poison);
  }
  const auto [mode, amount] = std::get<Shortage>(action);
  return name_of(mode) + " " +
         (mode == Stress::FailAlloc ? std::to_string(amount) : format_size(amount));
}

std::string format_command(const std::vector<std::string>& command) {
  std::vector<std::string> words(command.size());
  std::ranges::transform(command, words.begin(), escape_word);
  return join(words, " ");
}

std::string format_schedule(const Schedule& schedule) {
  const Setup& setup = schedule.setup;
  std::string text =
      fmt::format("{} 1\ncommand {}\n", kScheduleHeader, format_command(setup.command));
  text +=
      setup.directory.empty() ? "" : "directory " + escape_word(setup.directory.string()) + "\n";
  text += "compare " + name_of(setup.compare) + "\n";
  text += setup.timeout ? "timeout " + format_duration(*setup.timeout) + "\n" : "";
  text += setup.memory != 0 ? "memory " + format_size(setup.memory) + "\n" : "";
  text += setup.races ? "races " + name_of(*setup.races) + "\n" : "";
  for (const Action& action : schedule.actions) {
    text += format_action(action) + "\n";
  }
  return text;
}

bool is_schedule_text(std::string_view text) {
  for (const std::string_view line : split(text, '\n')) {
    if (const std::string keyword = keyword_of(line); !keyword.empty()) {
      return keyword == kScheduleHeader;
    }
  }
  return false;
}

std::vector<std::string> command_in(std::string_view text, const std::string& file) {
  std::vector<std::string_view> lines = split(text, '\n');
  std::ranges::replace_if(
      lines, [](std::string_view line) { return keyword_of(line) == "directory"; }, "");
  return parse_schedule(join(lines, "\n"), file).setup.command;
}

Schedule parse_schedule(std::string_view text, const std::string& file) {
  Schedule schedule;
  std::set<std::string> seen;
  int number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    const std::string keyword = keyword_of(line);
    if (keyword.empty()) {
      continue;
    }
    const std::string_view rest = trim(line).substr(keyword.size());
    try {
      if (seen.contains(keyword) && keyword != "stall") {
        throw InputError("a schedule has at most one " + in_quotes(keyword) + " line");
      }
      if (seen.empty()) {
        parse_header(keyword, rest);
      } else {
        parse_statement(keyword, rest, schedule);
      }
      seen.insert(keyword);
      if (schedule.actions.size() > preload::kMaxStallRules) {
        throw InputError(fmt::format("a schedule has at most {} actions", preload::kMaxStallRules));
      }
    } catch (const InputError& error) {
      throw InputError(file, number, error.what());
    }
  }
  if (schedule.setup.command.empty()) {
    throw InputError(file, 0, "has no command; add a line like 'command python3 train.py'");
  }
  return schedule;
}

}  // namespace gpufuzz::exec
