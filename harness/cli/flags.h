#pragma once

#include <optional>
#include <string>

#include "harness/search/campaign.h"

// Flags as they were typed, and what they mean. Every function throws an InputError that names
// the flag.
namespace gpufuzz {

using Flag = std::optional<std::string>;

/// Applies `parse` to a flag that was given, and puts the flag's name before any complaint.
template <class Parse>
auto parse_flag(const char* name, const Flag& flag, Parse parse)
    -> std::optional<decltype(parse(*flag))> {
  try {
    return flag ? std::optional(parse(*flag)) : std::nullopt;
  } catch (const InputError& error) {
    throw InputError(std::string(name) + ": " + error.what());
  }
}

/// The same, for a value that has to be above 0.
template <class Parse>
auto positive_flag(const char* name, const Flag& flag, Parse parse) {
  return parse_flag(name, flag, [&](const std::string& text) {
    const auto value = parse(text);
    return value > decltype(value){} ? value : throw InputError("it must be above 0");
  });
}

/// The user's own command, for the gpufuzz command `name`. CLI11 reads a word such as [1,2] as a
/// list, so it is taken from the raw arguments, and `parsed` only checks it.
std::vector<std::string> command_after_separator(const std::string& name,
                                                 const std::vector<std::string>& parsed);

struct TargetFlags {
  Flag backend;
  Flag worker;
  Flag fault;
  Flag jobs;
  bool careless = false;
  bool require_eviction = false;
  bool races = false;

  TargetChoice choice() const;
  /// With its gaps filled from the case that --from names.
  TargetChoice choice_near(const GenerationChoice& generation) const;
  std::optional<size_t> job_count() const;
};

struct GenerationFlags {
  Flag seed;
  Flag family;
  Flag stress;
  Flag statements;
  Flag elements;
  Flag pack;
  Flag skip_op;
  Flag from;
  bool no_recipes = false;

  /// Reads the case that --from names.
  GenerationChoice choice() const;
  /// A fresh one, if none was given.
  uint64_t seed_value() const;
};

struct CampaignFlags {
  Flag time;
  Flag cases;
  Flag out;
  Flag shard;
  Flag corpus;
  Flag max_findings;
  Flag reduce_time;
  Flag min_cases;
  std::vector<std::string> baseline;
  bool no_reduce = false;

  CampaignOptions options(const TargetFlags& target, const GenerationFlags& generation) const;
};

std::optional<uint64_t> whole_flag(const char* name, const Flag& flag, uint64_t low, uint64_t high);
/// Empty if the flag was not given.
Ops ops_flag(const char* name, const Flag& flag);
std::optional<Duration> duration_flag(const char* name, const Flag& flag);

}  // namespace gpufuzz
