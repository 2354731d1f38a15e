#include "program/parse.h"

#include <algorithm>
#include <set>
#include <utility>

#include "program/case_limits.h"
#include "program/files.h"
#include "program/parse_statement.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

Rate parse_rate(Words& words) {
  const std::vector<std::string_view> counts = split(words.take("a rate such as 20/20"), '/');
  Rate rate{Kind::Mismatch, parse_integer(counts.front()), parse_integer(counts.back())};
  if (counts.size() != 2 || rate.fails < 0 || rate.runs < std::max<int64_t>(rate.fails, 1)) {
    throw InputError("write the rate as FAILS/RUNS, such as 19/20");
  }
  rate.kind = parse_named<Kind>(words.take("the kind of failure"));
  return rate;
}

/// Reads a case line by line, keeping a stack of the blocks that are open.
class CaseReader {
 public:
  explicit CaseReader(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void read_line(std::string_view text, int line) {
    text = trim(text);
    if (text.starts_with('#') && statements_ == 0) {
      read_.header.notes.emplace_back(trim(text.substr(1)));
      return;
    }
    if (has_version_ && read_seen(text)) {
      return;
    }
    Words words(text);
    if (words.done()) {
      return;
    }
    const bool defines = words.at_key() || (words.contains("=") && words.contains("{"));
    if (!has_version_) {
      read_version(words);
    } else if (defines ||
               !(read_header(words) || read_setting(words) || read_nesting(words, line))) {
      read_statement(words, line);
    }
    words.expect_end();
  }

  Case finish() {
    if (!has_version_) {
      throw InvalidProgram(1, "the file is empty; a case starts with 'gpufuzz 1'");
    }
    if (!loops_.empty() || warmup_line_ != 0) {
      throw InvalidProgram(loops_.empty() ? warmup_line_ : loops_.back().line,
                           "this block is never closed with }");
    }
    for (Program& warmup : read_.warmups) {
      validate(warmup);
    }
    validate(read_.program);
    return std::move(read_);
  }

 private:
  Program& program() { return warmup_line_ != 0 ? read_.warmups.back() : read_.program; }
  Block& block() { return loops_.empty() ? program().statements : loops_.back().as<Loop>()->body; }

  void read_version(Words& words) {
    if (!words.take_if("gpufuzz")) {
      throw InputError("a case starts with the line 'gpufuzz 1'");
    }
    if (const int64_t version = words.take_integer("the format's version");
        version != kCaseFormat) {
      throw InputError("this gpufuzz reads case format 1, not " + std::to_string(version) +
                       "; use a newer gpufuzz");
    }
    has_version_ = true;
  }

  /// A version is free text, so it is not split into words.
  bool read_seen(std::string_view text) {
    const std::string_view rest = trim(text.substr(std::min<size_t>(4, text.size())));
    const std::string start = lower_case(text.substr(0, 5));
    if ((start != "seen " && start != "seen\t") || rest.starts_with('=') || statements_ > 0) {
      return false;
    }
    const size_t blank = std::min(rest.find_first_of(" \t"), rest.size());
    read_.header.seen[std::string(rest.substr(0, blank))] = trim(rest.substr(blank));
    return true;
  }

  /// Takes a keyword that may stand only once in each program.
  bool take_once(Words& words, const char* keyword, size_t program_number = 0) {
    if (!words.take_if(keyword)) {
      return false;
    }
    if (!given_.emplace(program_number, keyword).second) {
      throw InputError(std::string(keyword) + " is given twice");
    }
    return true;
  }

  bool read_header(Words& words) {
    Header& header = read_.header;
    if (take_once(words, "backend")) {
      header.backend = lower_case(words.take("a backend such as builtin:sim"));
    } else if (take_once(words, "fault")) {
      std::string list(words.take("a fault's name"));
      while (!words.done()) {
        list.append(",").append(words.take(""));
      }
      header.faults = parse_faults(list);
    } else if (take_once(words, "careless")) {
      header.careless = true;
    } else if (take_once(words, "require-eviction")) {
      header.require_eviction = true;
    } else if (take_once(words, "races")) {
      header.races = true;
    } else if (words.peek(1) != "{" && take_once(words, "warmup")) {
      header.warm_runs = words.take_integer("a number of runs, or {");
      if (header.warm_runs < 0 || header.warm_runs > limits::kWarmRuns) {
        throw InputError("a warm-up is from 0 to 100 runs");
      }
    } else if (take_once(words, "fails")) {
      header.rate = parse_rate(words);
    } else {
      return false;
    }
    return true;
  }

  bool read_setting(Words& words) {
    Settings& settings = program().settings;
    const size_t number = warmup_line_ != 0 ? read_.warmups.size() : 0;
    const auto take_size = [&] { return parse_size(words.take("a size such as 4KiB")); };
    if (take_once(words, "nursery", number)) {
      settings.nursery = take_size();
    } else if (take_once(words, "lazy-gc", number)) {
      settings.lazy_gc = true;
    } else if (take_once(words, "cap", number)) {
      settings.cap = take_size();
    } else if (take_once(words, "poison", number)) {
      settings.poison = words.done() ? Marker::Finite : parse_named<Marker>(words.take(""));
    } else if (take_once(words, "heap", number)) {
      settings.heap = take_size();
    } else {
      return false;
    }
    return true;
  }

  bool read_nesting(Words& words, int line) {
    if (words.take_if("warmup")) {
      if (warmup_line_ != 0 || !loops_.empty()) {
        throw InputError("a warmup cannot stand inside another block");
      }
      words.expect("{");
      read_.warmups.emplace_back();
      warmup_line_ = line;
    } else if (words.take_if("yield")) {
      if (loops_.empty() || has_yield_) {
        throw InputError("yield stands once, at the end of a loop's body");
      }
      for (Carried& carried : loops_.back().as<Loop>()->carried) {
        carried.next = words.take_name();
      }
      has_yield_ = true;
    } else if (words.take_if("}")) {
      close_block();
    } else {
      return false;
    }
    return true;
  }

  void close_block() {
    if (loops_.empty()) {
      if (std::exchange(warmup_line_, 0) == 0) {
        throw InputError("this } closes nothing");
      }
      return;
    }
    if (!std::exchange(has_yield_, false)) {
      throw InputError("a loop's body ends with 'yield' and the values to carry on");
    }
    Statement loop = std::move(loops_.back());
    loops_.pop_back();
    block().push_back(std::move(loop));
  }

  void read_statement(Words& words, int line) {
    if (has_yield_) {
      throw InputError("only } may follow yield");
    }
    if (++statements_ > limits::kStatements) {
      throw InputError("the case is past the limit of 100,000 statements");
    }
    Statement statement{parse_statement(words, folder_), line};
    if (!statement.is<Loop>()) {
      block().push_back(std::move(statement));
    } else if (loops_.size() < limits::kNesting) {
      loops_.push_back(std::move(statement));
    } else {
      throw InputError("loops are nested past the limit of 8");
    }
  }

  std::filesystem::path folder_;
  Case read_;
  std::vector<Statement> loops_;
  std::set<std::pair<size_t, std::string>> given_;
  size_t statements_ = 0;
  int warmup_line_ = 0;
  bool has_version_ = false;
  bool has_yield_ = false;
};

}  // namespace

Case parse_case(std::string_view text, const std::filesystem::path& path) {
  CaseReader reader(path.parent_path());
  int line = 0;
  try {
    while (!text.empty()) {
      const size_t end = std::min(text.find('\n'), text.size());
      reader.read_line(text.substr(0, end), ++line);
      text.remove_prefix(std::min(end + 1, text.size()));
    }
    return reader.finish();
  } catch (const InputError& error) {
    throw InputError(path, line, error.what());
  } catch (const InvalidProgram& error) {
    throw InputError(path, error.line, error.what());
  }
}

Case read_case(const std::filesystem::path& path) {
  try {
    return parse_case(read_text_file(path), path);
  } catch (const std::bad_alloc& error) {
    throw EnvironmentError(path.string() + ": " + error.what());
  }
}

std::vector<std::string> parse_faults(std::string_view text) {
  std::string list = lower_case(text);
  std::ranges::replace(list, ';', ',');
  std::set<std::string> faults;
  for (std::string_view fault : split(list, ',')) {
    fault = trim(fault);
    if (fault.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != std::string::npos) {
      throw InputError(in_quotes(fault) + " is not the name of a fault");
    }
    if (!fault.empty() && fault != "none") {
      faults.emplace(fault);
    }
  }
  return {faults.begin(), faults.end()};
}

}  // namespace gpufuzz
