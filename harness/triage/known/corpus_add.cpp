#include "harness/triage/known/corpus_add.h"

#include <algorithm>
#include <regex>

#include "harness/triage/known/corpus.h"
#include "harness/triage/replay_schedule.h"
#include "harness/triage/replayer.h"
#include "program/files.h"
#include "program/print.h"

namespace gpufuzz {
namespace {

namespace fs = std::filesystem;

/// It is spent once, and a signature that is cut short hides bugs on every night after.
constexpr auto kSignatureTime = std::chrono::minutes(10);

/// A night's reports lie three folders down, and a merge adds a copy three further down.
constexpr int kDeepestResults = 4;

struct Addition {
  fs::path source;
  bool by_id = false;
  Stored stored;
  ManifestRow row;
  std::optional<Signature> signature;
};

/// The reduced file of the latest finding with that id.
fs::path file_of_finding(const std::string& id, const fs::path& results) {
  std::optional<std::pair<fs::file_time_type, fs::path>> latest;
  std::error_code unreadable;
  for (fs::recursive_directory_iterator
           entry(results, fs::directory_options::skip_permission_denied, unreadable),
       end;
       entry != end; entry.increment(unreadable)) {
    if (entry.depth() >= kDeepestResults || entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    }
    if (entry->path().filename() != kSummaryName) {
      continue;
    }
    try {
      const fs::path folder = entry->path().parent_path();
      const std::vector<Finding> findings = load_summary(folder).findings;
      if (const auto found = std::ranges::find(findings, id, &Finding::id);
          found != findings.end() && (!latest || entry->last_write_time() > latest->first)) {
        latest = {entry->last_write_time(), (folder / found->reduced).lexically_normal()};
      }
    } catch (const InputError&) {
      continue;  // Other programs write files of that name too.
    }
  }
  return latest ? latest->second
                : throw InputError("no result folder in " + in_quotes(results.string()) +
                                   " has the finding " + id + "; name its folder with --results");
}

Addition read_addition(const std::string& word, const fs::path& results) {
  static const std::regex id("(exec-)?[a-z-]+-([0-9a-f]{8}|unrepeated|long-history)");
  const bool by_id = !fs::exists(word) && std::regex_match(word, id);
  const fs::path source = by_id ? file_of_finding(word, results) : fs::path(word);
  return {source, by_id, read_stored(source, by_id)};
}

void observe(Case& added, Addition& addition, Replayer& replayer, const TargetChoice& flags) {
  Header& header = added.header;
  TargetChoice choice = flags.over(TargetChoice::of(header));
  ManifestRow& row = addition.row;
  addition.signature = stored_signature(header.notes);
  try {
    const auto [target, tally, subject] = replayer.replay(added, addition.source, choice, {});
    const Header here = target.header();
    // A bare runtime stays bare, so that the row runs on whichever device there is.
    const bool named = choice.worker.empty() && !choice.backend.empty();
    choice.backend = named ? canonical_backend(choice.backend) : here.backend;
    row.worker_name = choice.worker.empty() ? "" : one_line(target.name());
    row.expect = tally.fails > 0 ? tally.failure.kind : std::nullopt;
    const bool fits =
        addition.signature && runtime_of(here.backend) == runtime_of(header.backend) &&
        here.faults == header.faults &&
        is_signature_of(*addition.signature, added, tally.failure, target.capabilities());
    if (row.expect && !fits) {
      addition.signature = work_out_signature(added, tally, subject, kSignatureTime);
    }
    if (interrupted()) {
      throw EnvironmentError("interrupted before " + addition.source.string() + " was added");
    }
  } catch (const BackendMissing&) {
    if (!header.rate) {
      throw;
    }
    row.expect = header.rate->kind;
  }
  row.choice = choice;
  // The manifest has no column for these.
  header.careless = choice.careless;
  header.require_eviction = choice.require_eviction;
  header.races = choice.races;
}

void observe(const exec::Schedule& added, Addition& addition, Console& console) {
  addition.row.choice.backend = kExecBackend;
  addition.signature = exec::signature_in(read_text_file(addition.source));
  if (!addition.signature && added.setup.races) {
    if (const auto found = exec::replay_race(added, std::nullopt, {}, console)) {
      addition.signature = found->signature;
    }
  } else if (!addition.signature) {
    exec::CommandSubject subject(added.setup);
    if (const auto finding =
            exec::replay_schedule(subject, added.actions, std::nullopt, console).finding) {
      addition.signature = exec::signature_of(*finding);
    }
  }
  if (addition.signature) {
    addition.row.expect = addition.signature->symptom.kind;
  }
}

/// The text with the signature as its only comment of that kind, at the end of the first comments.
std::string with_signature(const std::string& text, const std::optional<Signature>& signature) {
  if (!signature) {
    return text;
  }
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).starts_with('#') || !is_signature_note(trim(trim(line).substr(1)))) {
      lines.emplace_back(line);
    }
  }
  const auto is_comment = [](const std::string& line) { return line.starts_with('#'); };
  const auto first = is_comment(lines[0]) || lines.size() < 2 || !is_comment(lines[1])
                         ? lines.begin()
                         : lines.begin() + 1;
  lines.insert(std::find_if_not(first, lines.end(), is_comment), "# " + signature_note(*signature));
  return join(lines, "\n");
}

/// The races of one command have the same schedule, and differ in their signatures alone.
bool is_other_race(const fs::path& path, const Addition& addition) {
  const auto* added = std::get_if<exec::Schedule>(&addition.stored);
  return added != nullptr && added->setup.races &&
         exec::signature_in(read_text_file(path)) != addition.signature;
}

bool is_same(const Stored& one, const Stored& other) {
  const auto essence = [](Stored stored) {
    if (auto* found = std::get_if<Case>(&stored)) {
      std::erase_if(found->header.notes, is_signature_note);
    }
    return stored;
  };
  return essence(one) == essence(other);
}

/// Where the file goes: under the name of its source or its bug, unless another has that.
fs::path place_in(const fs::path& corpus, const Addition& addition) {
  const fs::path inside =
      fs::weakly_canonical(addition.source).lexically_relative(fs::weakly_canonical(corpus));
  const char* extension = std::holds_alternative<Case>(addition.stored) ? ".case" : ".schedule";
  if (!inside.empty() && *inside.begin() != ".." && inside.extension() == extension &&
      is_same(read_stored(addition.source, false), addition.stored)) {
    return corpus / inside;
  }
  const auto* added = std::get_if<Case>(&addition.stored);
  const auto sites = added != nullptr ? sites_of(added->program) : std::vector<Site>();
  const std::string name = addition.by_id && addition.signature
                               ? name_after(*addition.signature, sites)
                               : one_line(addition.source.stem().string());
  for (int number = 1;; ++number) {
    fs::path path = corpus / (name + number_suffix(number) + extension);
    try {
      if (!fs::exists(path) ||
          (is_same(read_stored(path, true), addition.stored) && !is_other_race(path, addition))) {
        return path;
      }
    } catch (const InputError&) {
      continue;  // Whatever has that name stays as it is.
    }
  }
}

void store(const Addition& addition) {
  const fs::path& path = addition.row.path;
  const Case* added = std::get_if<Case>(&addition.stored);
  std::string text = added != nullptr ? print_case(*added) : read_text_file(addition.source);
  if (fs::exists(path)) {
    text = read_text_file(path);  // It may have comments of its own.
  }
  if (const std::string signed_text = with_signature(text, addition.signature);
      !fs::exists(path) || signed_text != text) {
    fs::create_directories(path.parent_path());
    write_file(path, signed_text);
  }
}

}  // namespace

void add_to_corpus(const CorpusAddOptions& options, Console& console) {
  const fs::path& corpus = options.corpus;
  std::vector<Addition> additions;
  for (const std::string& word : options.sources) {
    additions.push_back(read_addition(word, options.results));
  }
  // A new corpus hides the one that was installed, so it starts with what that knows.
  Names remarks;
  if (const fs::path shipped = or_shipped_corpus(corpus, remarks);
      shipped != corpus && fs::exists(shipped / kManifestName)) {
    fs::create_directories(corpus);
    fs::copy(shipped, corpus, fs::copy_options::recursive);
    console.say("started " + corpus.string() + " as a copy of " + shipped.string());
  }
  const bool listed = fs::exists(corpus / kManifestName);
  std::vector<ManifestRow> rows = listed ? read_manifest(corpus) : std::vector<ManifestRow>();
  Replayer replayer;
  for (Addition& addition : additions) {
    std::visit(Overloaded{[&](Case& added) { observe(added, addition, replayer, options.target); },
                          [&](const exec::Schedule& added) { observe(added, addition, console); }},
               addition.stored);
    ManifestRow& row = addition.row;
    row.path = place_in(corpus, addition);
    row.link = options.link;
    row.note = options.note;
    const auto covers = [&](const ManifestRow& other) {
      const std::string& backend = other.choice.backend;
      return other.path == row.path && other.worker_name == row.worker_name &&
             (backend == row.choice.backend ||
              (backend == runtime_of(row.choice.backend) && other.expect == row.expect)) &&
             other.choice.faults.value_or(Names()) == row.choice.faults.value_or(Names());
    };
    store(addition);
    if (std::ranges::any_of(rows, covers)) {
      console.say(row.path.string() + " is listed already");
    } else {
      append_to_manifest(corpus, row);
      console.say("added " + row.path.string() + ", expecting " +
                  (row.expect ? name_of(*row.expect) : "a pass"));
      rows.push_back(row);
    }
    if (addition.signature && row.expect) {
      console.say("  signature: " + print_signature(*addition.signature));
    }
  }
}

}  // namespace gpufuzz
