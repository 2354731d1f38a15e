#include "harness/cli/flags.h"

#include <fstream>
#include <random>

#include "generators/case_source.h"
#include "program/case_limits.h"
#include "program/parse.h"

namespace gpufuzz {
namespace {

/// A generated case holds up to about 4 times its inputs' elements for each statement.
constexpr uint64_t kMostElements = 1 << 20;
constexpr uint64_t kMostStatements = 10'000;
constexpr uint64_t kMostSize = limits::kCaseElements / 8;

template <class Enum>
EnumSet<Enum> parse_set(const std::string& text) {
  EnumSet<Enum> set;
  for (const std::string_view name : split(text, ',')) {
    set.insert(parse_named<Enum>(trim(name)));
  }
  return set;
}

std::vector<std::string> parse_families(const std::string& text) {
  std::vector<std::string> names;
  for (const std::string_view name : split(text, ',')) {
    check_family(names.emplace_back(lower_case(trim(name))));
  }
  return names;
}

std::pair<uint64_t, uint64_t> parse_shard(const std::string& text) {
  const std::vector<std::string_view> parts = split(text, '/');
  const auto shard = parse_number<uint32_t>(parts.front());
  const auto shards = parse_number<uint32_t>(parts.back());
  if (parts.size() != 2 || !shard || !shards || *shard >= *shards) {
    throw InputError(in_quotes(text) + " is not I/N with I from 0 to N - 1");
  }
  return {*shard, *shards};
}

}  // namespace

std::optional<uint64_t> whole_flag(const char* name, const Flag& flag, uint64_t low,
                                   uint64_t high) {
  return parse_flag(name, flag, [&](const std::string& text) {
    const auto number = parse_number<uint64_t>(text);
    if (!number || *number < low || *number > high) {
      throw InputError(in_quotes(text) + " is not a whole number from " + std::to_string(low) +
                       " to " + std::to_string(high));
    }
    return *number;
  });
}

Ops ops_flag(const char* name, const Flag& flag) {
  return parse_flag(name, flag, parse_set<Op>).value_or(Ops());
}

std::optional<Duration> duration_flag(const char* name, const Flag& flag) {
  return parse_flag(name, flag, parse_duration);
}

TargetChoice TargetFlags::choice() const {
  job_count();  // It is checked also where one worker does all.
  parse_flag("--worker", worker, own_worker_spec);
  return {parse_flag("--backend", backend, canonical_backend).value_or(""),
          worker.value_or(""),
          parse_flag("--fault", fault, parse_faults),
          careless,
          require_eviction,
          races};
}

TargetChoice TargetFlags::choice_near(const GenerationChoice& generation) const {
  return generation.from ? choice().over(TargetChoice::of(generation.from->header)) : choice();
}

std::optional<size_t> TargetFlags::job_count() const { return whole_flag("--jobs", jobs, 1, 256); }

GenerationChoice GenerationFlags::choice() const {
  GenerationChoice chosen{
      .families = parse_flag("--family", family, parse_families).value_or(Names()),
      .statements = whole_flag("--statements", statements, 1, kMostStatements),
      .elements = whole_flag("--elements", elements, 1, kMostElements),
      .pack = whole_flag("--pack", pack, 1, kMostPacked),
      .skipped_ops = ops_flag("--skip-op", skip_op),
      .recipes = !no_recipes};
  const auto in_all =
      static_cast<uint64_t>(chosen.statements.value_or(16) * chosen.pack.value_or(1));
  if (in_all > kMostStatements) {
    throw InputError("--statements times --pack is past the limit of " +
                     std::to_string(kMostStatements));
  }
  if (in_all * chosen.elements.value_or(1) > kMostSize) {
    throw InputError(std::string("--statements times --elements") + (pack ? " times --pack" : "") +
                     " is past the limit of " + std::to_string(kMostSize));
  }
  if (const std::string modes = lower_case(stress.value_or("all")); modes != "all") {
    chosen.stress =
        modes == "none" ? StressModes() : parse_flag("--stress", stress, parse_set<Stress>);
  }
  if (from) {
    chosen.from = read_case(*from);
    trial_of_file(*chosen.from, *from, every_capability());
  }
  return chosen;
}

uint64_t GenerationFlags::seed_value() const {
  return whole_flag("--seed", seed, 0, UINT64_MAX).value_or(std::random_device()());
}

CampaignOptions CampaignFlags::options(const TargetFlags& target,
                                       const GenerationFlags& generation) const {
  CampaignOptions chosen{generation.choice(), generation.seed_value(),
                         duration_flag("--time", time), whole_flag("--cases", cases, 0, INT64_MAX)};
  if (!chosen.time && !chosen.cases) {
    chosen.time = std::chrono::seconds(60);
  }
  std::tie(chosen.shard, chosen.shards) =
      parse_flag("--shard", shard, parse_shard).value_or(std::pair{0, 1});
  chosen.jobs = target.job_count();
  chosen.out = out.value_or(chosen.out);
  chosen.out_named = out.has_value();
  chosen.corpus = corpus.value_or("");
  chosen.max_findings =
      whole_flag("--max-findings", max_findings, 1, 1'000'000).value_or(chosen.max_findings);
  chosen.min_cases = whole_flag("--min-cases", min_cases, 0, INT64_MAX).value_or(0);
  for (const std::string& setting : baseline) {
    const size_t equals = setting.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw InputError("--baseline: " + in_quotes(setting) + " is not VAR=VALUE");
    }
    chosen.baseline[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  chosen.reduce = !no_reduce;
  chosen.reduce_time = duration_flag("--reduce-time", reduce_time).value_or(chosen.reduce_time);
  return chosen;
}

std::vector<std::string> command_after_separator(const std::string& name,
                                                 const std::vector<std::string>& parsed) {
  std::ifstream arguments("/proc/self/cmdline");
  std::vector<std::string> words;
  bool separated = false;
  for (std::string word; std::getline(arguments, word, '\0'); separated |= word == "--") {
    if (separated) {
      words.push_back(word);
    }
  }
  if (words.empty() || parsed.empty() || words.front() != parsed.front()) {
    throw InputError(name + " needs a command after --, as in: gpufuzz " + name +
                     " -- python3 train.py");
  }
  return words;
}

}  // namespace gpufuzz
