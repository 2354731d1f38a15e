#include "reports/combine.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "reports/console.h"
#include "reports/digest.h"

namespace gpufuzz {
namespace {

/// One run: an input, or a part of an input that is itself a merge.
struct MergedRun {
  size_t input;
  std::string name;
  Summary summary;
  bool counts = true;
};

std::string outcome_of(const Summary& run) {
  const std::string problem = problem_of(run);
  if (run.role == Role::Canary) {
    return problem.empty() && !run.findings.empty() ? "caught, as " + run.findings[0].id : problem;
  }
  const std::string found =
      run.failures() == 0 ? "nothing new" : counted(run.failures(), "new finding");
  return problem.empty() ? found : run.failures() == 0 ? problem : found + "; " + problem;
}

std::vector<MergedRun> runs_in(const std::vector<MergeInput>& inputs) {
  std::vector<MergedRun> runs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [name, summary] = inputs[i];
    for (const Summary& part : summary.parts) {
      runs.push_back(
          {i, name + "/" + part.folder.lexically_relative(summary.folder).string(), part});
    }
    if (summary.role != Role::Merge) {
      Summary& part = runs.emplace_back(MergedRun{i, name, summary}).summary;
      part.outcome = outcome_of(summary);
      part.findings.clear();
      part.replayed.clear();
      part.unsorted.clear();
      part.lost.clear();
    }
  }
  return runs;
}

/// Equal for the shards of one campaign. Any other run has its own, which only a copy shares.
std::string campaign_key(const MergedRun& run) {
  const Summary& of = run.summary;
  const std::string common = fmt::format("{}|{}|{}|", name_of(of.role), of.label(), of.seed);
  return common + (of.plan ? fmt::format("{}|{}", of.plan->shards, of.plan->flags)
                   : of.totals().cases == 0
                       ? run.name
                       : fmt::format("{}|{}|{}", of.started, of.seconds, of.executions));
}

/// Of the attempts at one shard, the one that got furthest counts.
void discount_repeats(std::vector<MergedRun>& runs) {
  const auto merit = [](const MergedRun& run) {
    return std::pair(problem_of(run.summary).empty(), run.summary.totals().cases);
  };
  std::map<std::pair<std::string, uint64_t>, MergedRun*> best;
  for (MergedRun& run : runs) {
    MergedRun*& rival = best[{campaign_key(run), run.summary.plan ? run.summary.plan->shard : 0}];
    MergedRun* loser =
        rival == nullptr || merit(run) > merit(*rival) ? std::exchange(rival, &run) : &run;
    if (loser != nullptr) {
      loser->counts = false;
      loser->summary.outcome = "a repeat, whose cases are not counted";
    }
  }
}

using Campaigns = std::map<std::string, std::vector<const Summary*>>;

std::string missing_shards(const std::vector<const Summary*>& present) {
  constexpr size_t kMostNamed = 20;
  const Summary& first = *present.front();
  const uint64_t shards = first.plan ? first.plan->shards : 1;
  std::set<uint64_t> there;
  for (const Summary* run : present) {
    there.insert(run->plan ? run->plan->shard : 0);
  }
  std::vector<std::string> named;
  for (uint64_t shard = 0; shard < shards && named.size() < kMostNamed; ++shard) {
    if (!there.contains(shard)) {
      named.push_back(fmt::format("shard {}/{}", shard, shards));
    }
  }
  const uint64_t more = shards - there.size() - named.size();
  return named.empty()
             ? ""
             : fmt::format("{}{} {} missing from the search of {}, seed {}{}", join(named),
                           more > 0 ? fmt::format(" and {} more", more) : "",
                           named.size() == 1 ? "is" : "are", first.label(), first.seed,
                           first.plan->flags.empty() ? "" : " (" + first.plan->flags + ")");
}

void add_totals(Summary& total, const Summary& run) {
  total.jobs += run.jobs;
  total.executions += run.executions;
  total.lost_cases += run.lost_cases;
  total.out_of_memory += run.out_of_memory;
  total.skipped += run.skipped;
  total.unanswered += run.unanswered;
  total.unsorted_cases += run.unsorted_cases;
  total.avoided_cases += run.avoided_cases;
  total.time_spent.add(run.time_spent);
  total.baseline = run.baseline.empty() ? total.baseline : run.baseline;
  for (const auto& [name, family] : run.families) {
    total.families[name].cases += family.cases;
    total.families[name].undetermined += family.undetermined;
  }
  total.modes = total.modes | run.modes;
  for (const Stress mode : all_of<Stress>()) {
    total.stress[mode] += run.stress[mode];
    total.stressed_cases[mode] += run.stressed_cases[mode];
  }
  total.coverage.add(run.coverage);
}

/// The backend, the faults and the seed are given where the searches agree on them.
void describe_whole(Summary& total, const Campaigns& campaigns) {
  std::vector<const Summary*> searches;
  std::map<std::string, std::set<std::string>> versions;
  for (const auto& [key, shards] : campaigns) {
    double longest = 0;  // Shards run side by side, and campaigns one after the other.
    for (const Summary* run : shards) {
      longest = std::max(longest, run->seconds);
      for (const auto& [what, version] : run->versions) {
        versions[what].insert(version);
      }
      if (total.started.empty() || (!run->started.empty() && run->started < total.started)) {
        total.started = run->started;
      }
    }
    total.seconds += longest;
    if (!shards[0]->backend.empty() && (shards[0]->role == Role::Search || campaigns.size() == 1)) {
      searches.push_back(shards[0]);
    }
  }
  for (const auto& [what, seen] : versions) {
    total.versions[what] = join(seen);
  }
  const auto agreed = [&]<class Field>(Field Summary::*field, const Field& otherwise) {
    const auto agrees = [&](const Summary* run) { return run->*field == searches[0]->*field; };
    total.*field = !searches.empty() && std::ranges::all_of(searches, agrees) ? searches[0]->*field
                                                                              : otherwise;
  };
  agreed(&Summary::backend, std::string(total.totals().cases == 0 ? "" : "several"));
  agreed(&Summary::faults, Names());
  agreed(&Summary::careless, false);
  agreed(&Summary::seed, uint64_t{0});
  // The case numbers of two campaigns have nothing to do with each other.
  auto& indices = total.coverage.indices;
  indices = searches.size() == 1 ? interleave(indices) : std::vector<IndexRun>();
}

bool is_better_repro(const Finding& one, const Finding& other) {
  const auto merit = [](const Finding& finding) {
    const double rate = static_cast<double>(finding.fails) /
                        static_cast<double>(std::max<int64_t>(finding.runs, 1));
    return std::tuple(!finding.known, rate, -static_cast<int64_t>(finding.statements));
  };
  return merit(one) > merit(other);
}

/// Findings of one input stay apart even if they share an id, as two cases of a corpus can.
void add_findings(std::vector<Finding>& total, const std::vector<Finding>& more, bool counts) {
  std::vector<bool> matched(total.size());
  for (const Finding& finding : more) {
    size_t i = 0;
    while (i < matched.size() &&
           (matched[i] || total[i].id != finding.id || total[i].target != finding.target)) {
      ++i;
    }
    if (i == matched.size()) {
      total.push_back(finding);
      continue;
    }
    matched[i] = true;
    const uint64_t sightings = total[i].sightings + (counts ? finding.sightings : 0);
    const uint64_t avoided = total[i].avoided + (counts ? finding.avoided : 0);
    if (is_better_repro(finding, total[i])) {
      total[i] = finding;
    }
    total[i].sightings = sightings;
    total[i].avoided = avoided;
  }
}

}  // namespace

Summary combine(const std::vector<MergeInput>& inputs) {
  std::vector<MergedRun> runs = runs_in(inputs);
  discount_repeats(runs);
  Summary total{.jobs = 0, .role = Role::Merge};
  Campaigns campaigns;
  std::vector<bool> input_counts(inputs.size());
  for (const MergedRun& run : runs) {
    total.parts.push_back(run.summary);
    if (const std::string problem = problem_of(run.summary); run.counts && !problem.empty()) {
      total.problems.push_back(
          run.name + (run.summary.backend.empty() ? "" : " (" + describe_run(run.summary) + ")") +
          ": " + problem);
    }
    if (run.counts && run.summary.role != Role::Canary) {
      add_totals(total, run.summary);
      campaigns[campaign_key(run)].push_back(&run.summary);
      input_counts[run.input] = true;
    }
  }
  for (const auto& [key, shards] : campaigns) {
    if (const std::string missing = missing_shards(shards); !missing.empty()) {
      total.problems.push_back(missing);
    }
  }
  // Beside a search, replayed cases have a list of their own and are not among the cases.
  if (total.families.size() > 1) {
    total.families.erase("replay");
  }
  describe_whole(total, campaigns);
  for (const bool counts : {true, false}) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Summary& input = inputs[i].summary;
      if (input_counts[i] == counts && input.role != Role::Canary) {
        add_findings(total.findings, input.findings, counts);
        total.unsorted.insert(total.unsorted.end(), input.unsorted.begin(), input.unsorted.end());
        total.lost.insert(total.lost.end(), input.lost.begin(), input.lost.end());
        std::ranges::copy_if(input.replayed, std::back_inserter(total.replayed),
                             [&](const Replayed&) { return counts; });
      }
    }
  }
  return total;
}

Changes compare_with(const Summary& previous, const Summary& now) {
  const auto entries_of = [](const Summary& summary) {
    std::map<std::pair<std::string, std::string>, Changes::Entry> entries;
    for (const Finding& finding : summary.findings) {
      entries[{finding.target, finding.id}] = {finding.id, finding.target, finding.detail};
    }
    return entries;
  };
  auto before = entries_of(previous);
  Changes changes;
  for (auto& [key, entry] : entries_of(now)) {
    auto& list = before.erase(key) > 0 ? changes.still_there : changes.fresh;
    list.push_back(std::move(entry));
  }
  for (auto& [key, entry] : before) {
    changes.gone.push_back(std::move(entry));
  }
  return changes;
}

}  // namespace gpufuzz
