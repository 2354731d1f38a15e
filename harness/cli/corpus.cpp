#include <fmt/format.h>

#include "harness/cli/command_line.h"
#include "harness/triage/known/corpus_add.h"
#include "harness/triage/known/schedules.h"
#include "program/files.h"
#include "program/parse.h"

namespace gpufuzz {
namespace {

struct CorpusFlags {
  TargetFlags target;
  std::vector<std::string> sources;
  Flag corpus;
  Flag results;
  Flag link;
  Flag note;
};

int add_rows(const CorpusFlags& flags, Console& console) {
  const CorpusAddOptions options{
      flags.sources,         flags.results.value_or("."), flags.corpus.value_or("corpus"),
      flags.target.choice(), flags.link.value_or(""),     flags.note.value_or("")};
  stop_waiting_after_interrupts();
  add_to_corpus(options, console);
  return kNothingNew;
}

/// The id under which a run reports the row, and its signature.
std::pair<std::string, std::string> identity_of(const ManifestRow& row) {
  const std::string text = read_text_file(row.path);
  constexpr const char* kNotStored = " (an outline; corpus add works out the rest)";
  if (!row.expect) {
    return {"pass", ""};
  }
  if (exec::is_schedule_text(text)) {
    const auto signature = exec::signature_in(text);
    return signature ? std::pair(exec::schedule_id(*signature), print_signature(*signature))
                     : std::pair("exec-" + name_of(*row.expect), name_of(*row.expect) + kNotStored);
  }
  const Case stored = parse_case(text, row.path);
  // A bare runtime stands for the device on which the case was found.
  const std::string& named = row.choice.backend;
  const bool is_bare = named.empty() || named == runtime_of(stored.header.backend);
  const std::string backend = !row.worker_name.empty() ? row.worker_name
                              : is_bare                ? stored.header.backend
                                                       : named;
  const Signature signature = signature_of_stored(stored, *row.expect, false);
  return {finding_id(backend, signature),
          print_signature(signature) +
              (stored_signature(stored.header.notes) == signature ? "" : kNotStored)};
}

int list_rows(const CorpusFlags& flags, Console& console) {
  Names remarks;
  const auto corpus = or_shipped_corpus(flags.corpus.value_or("corpus"), remarks);
  std::vector<std::string> lines = remarks;
  for (const ManifestRow& row : read_manifest(corpus)) {
    const auto [id, signature] = identity_of(row);
    const std::string backend =
        row.choice.backend + (row.worker_name.empty() ? "" : ":" + row.worker_name);
    const Names faults = row.choice.faults.value_or(Names());
    lines.push_back(fmt::format("{}  {}  {}", id, row.path.lexically_relative(corpus).string(),
                                label_of(backend, faults, false)));
    for (const auto& [name, text] :
         {std::pair{"signature", signature}, {"link", row.link}, {"note", row.note}}) {
      if (!text.empty()) {
        lines.push_back(fmt::format("  {}: {}", name, one_line(text, 2000)));
      }
    }
  }
  console.say(lines.empty() ? "the corpus has no rows" : join(lines, "\n"));
  return kNothingNew;
}

}  // namespace

void add_corpus_command(CommandLine& line) {
  CLI::App* corpus = line.add_group("corpus", "Keep a regression corpus: corpus add, corpus list");
  const auto [add, flags] =
      line.add("add", "Copy cases, schedules or findings into a corpus", add_rows, corpus);
  add_target_flags(add, flags->target);
  add->add_option("CASE", flags->sources, "Files, or the ids of findings")->required();
  add_option(add, "--corpus", flags->corpus, "DIR", "The corpus (corpus)");
  add_option(add, "--results", flags->results, "DIR", "Where to look for a finding's id (.)");
  add_option(add, "--link", flags->link, "URL", "The upstream report");
  add_option(add, "--note", flags->note, "TEXT", "A note for the manifest");
  const auto [list, list_flags] =
      line.add("list", "Print each row with its id, signature and link", list_rows, corpus);
  add_option(list, "--corpus", list_flags->corpus, "DIR", "The corpus (corpus)");
}

}  // namespace gpufuzz
