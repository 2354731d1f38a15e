#include <algorithm>

#include "harness/cli/command_line.h"
#include "harness/triage/manifest.h"
#include "harness/triage/replayer.h"
#include "program/files.h"
#include "program/parse.h"
#include "program/print.h"

namespace gpufuzz {
namespace {

namespace fs = std::filesystem;

struct CorpusAddFlags {
  TargetFlags target;
  std::vector<std::string> cases;
  Flag corpus;
  Flag link;
  Flag note;
};

/// Where the case goes: under its own name, unless another case has that.
fs::path place_in(const fs::path& corpus, const fs::path& source, const Case& added) {
  for (int number = 1;; ++number) {
    fs::path path = corpus / (one_line(source.stem().string()) + number_suffix(number) + ".case");
    if (!fs::exists(path) || read_text_file(path) == print_case(added) ||
        (fs::equivalent(path, source) && print_case(read_case(path)) == print_case(added))) {
      return path;
    }
  }
}

ManifestRow observe(Replayer& replayer, const Case& added, const fs::path& source,
                    TargetChoice choice) {
  try {
    const auto [target, tally, subject] = replayer.replay(added, source, choice, {});
    // A bare runtime stays bare, so that the row runs on whichever device there is.
    const bool named = choice.worker.empty() && !choice.backend.empty();
    choice.backend = named ? canonical_backend(choice.backend) : target.header().backend;
    return {source, choice, tally.fails > 0 ? tally.failure.kind : std::nullopt};
  } catch (const BackendMissing&) {
    if (!added.header.rate) {
      throw;
    }
    return {source, choice, added.header.rate->kind};
  }
}

int add_to_corpus(const CorpusAddFlags& flags, Console& console) {
  const TargetChoice chosen = flags.target.choice();
  const fs::path corpus = flags.corpus.value_or("corpus");
  stop_waiting_after_interrupts();
  std::vector<Case> cases;
  std::ranges::transform(flags.cases, std::back_inserter(cases), read_case);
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
  for (size_t i = 0; i < cases.size(); ++i) {
    const fs::path source = flags.cases[i];
    Header& header = cases[i].header;
    ManifestRow row = observe(replayer, cases[i], source, chosen.over(TargetChoice::of(header)));
    // The manifest has no column for these.
    header.careless = row.choice.careless;
    header.require_eviction = row.choice.require_eviction;
    row.path = place_in(corpus, source, cases[i]);
    row.link = flags.link.value_or("");
    row.note = flags.note.value_or("");
    const auto is_same = [&](const ManifestRow& other) {
      return other.path == row.path && other.choice.backend == row.choice.backend &&
             other.choice.faults.value_or(Names()) == row.choice.faults.value_or(Names());
    };
    if (std::ranges::any_of(rows, is_same)) {
      console.say(row.path.string() + " is listed already");
      continue;
    }
    fs::create_directories(corpus);
    if (!fs::exists(row.path)) {
      write_file(row.path, print_case(cases[i]));
    }
    append_to_manifest(corpus, row);
    console.say("added " + row.path.string() + ", expecting " +
                (row.expect ? name_of(*row.expect) : "a pass"));
    rows.push_back(std::move(row));
  }
  return kNothingNew;
}

}  // namespace

void add_corpus_command(CommandLine& line) {
  CLI::App* corpus = line.add_group("corpus", "Keep a regression corpus: corpus add");
  const auto [add, flags] = line.add("add", "Copy cases into a corpus", add_to_corpus, corpus);
  add_target_flags(add, flags->target);
  add->add_option("CASE", flags->cases, "The cases")->required();
  add_option(add, "--corpus", flags->corpus, "DIR", "The corpus (corpus)");
  add_option(add, "--link", flags->link, "URL", "The upstream report");
  add_option(add, "--note", flags->note, "TEXT", "A note for the manifest");
}

}  // namespace gpufuzz
