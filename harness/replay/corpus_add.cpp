#include "harness/replay/corpus_add.h"

#include <algorithm>

#include "harness/replay/manifest.h"
#include "harness/replay/replay.h"
#include "program/files.h"
#include "program/parse.h"
#include "program/print.h"

namespace gpufuzz {
namespace {

namespace fs = std::filesystem;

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
    const auto [target, tally, runner] =
        replayer.replay(added, source, choice, std::nullopt, false);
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

}  // namespace

int run_corpus_add(const CorpusAddOptions& options, Console& console) {
  std::vector<Case> cases;
  std::ranges::transform(options.cases, std::back_inserter(cases), read_case);
  // A new corpus hides the one that was installed, so it starts with what that knows.
  Names remarks;
  if (const fs::path shipped = or_shipped_corpus(options.corpus, remarks);
      shipped != options.corpus && fs::exists(shipped / kManifestName)) {
    fs::create_directories(options.corpus);
    fs::copy(shipped, options.corpus, fs::copy_options::recursive);
    console.say("started " + options.corpus.string() + " as a copy of " + shipped.string());
  }
  const bool listed = fs::exists(options.corpus / kManifestName);
  std::vector<ManifestRow> rows =
      listed ? read_manifest(options.corpus) : std::vector<ManifestRow>();
  Replayer replayer;
  for (size_t i = 0; i < cases.size(); ++i) {
    const fs::path& source = options.cases[i];
    Header& header = cases[i].header;
    ManifestRow row =
        observe(replayer, cases[i], source, options.target.over(TargetChoice::of(header)));
    // The manifest has no column for these.
    header.careless = row.choice.careless;
    header.require_eviction = row.choice.require_eviction;
    row.path = place_in(options.corpus, source, cases[i]);
    row.link = options.link;
    row.note = options.note;
    const auto is_same = [&](const ManifestRow& other) {
      return other.path == row.path && other.choice.backend == row.choice.backend &&
             other.choice.faults.value_or(Names()) == row.choice.faults.value_or(Names());
    };
    if (std::ranges::any_of(rows, is_same)) {
      console.say(row.path.string() + " is listed already");
      continue;
    }
    fs::create_directories(options.corpus);
    if (!fs::exists(row.path)) {
      write_file(row.path, print_case(cases[i]));
    }
    append_to_manifest(options.corpus, row);
    console.say("added " + row.path.string() + ", expecting " +
                (row.expect ? name_of(*row.expect) : "a pass"));
    rows.push_back(std::move(row));
  }
  return kNothingNew;
}

}  // namespace gpufuzz
