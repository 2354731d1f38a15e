#pragma once

#include <set>

#include "generators/passes/features.h"
#include "harness/triage/known/sites.h"
#include "harness/triage/symptom.h"

namespace gpufuzz {

/// The values that one aspect of a statement may have: some words, or a range of numbers.
struct Condition {
  std::string aspect;
  std::set<std::string> words;
  int64_t low = 0;
  int64_t high = INT64_MAX;

  /// It also holds where the aspect does not apply.
  bool holds_for(const Site& site) const;
  bool operator==(const Condition&) const = default;
};

/// A kind of statement. Each aspect that it does not name is left open. Without a condition on
/// the op it stands for any op, but not for inputs, loops and outputs.
struct Pattern {
  std::vector<Condition> conditions;

  bool matches(const Site& site) const;
  const Condition* find(std::string_view aspect) const;
  /// Whether the aspect has to have just this value.
  bool demands(std::string_view aspect, const std::string& word) const;
  /// Whether it names ops or a call, and so tells its bug from others whatever the stress.
  bool is_specific() const;

  bool operator==(const Pattern&) const = default;
};

/// What a bug needs in order to show, and how it shows. docs/known-bugs.md describes its text.
struct Signature {
  Symptom symptom;
  std::vector<Pattern> statements;  ///< A pattern that is here twice needs two statements.
  Features stress;                  ///< None of kOfStatements, which the patterns hold.
  bool evicts = false;              ///< An array has to leave the device.

  /// Adds a pattern, unless it would say nothing new.
  void add(Pattern pattern);
  bool is_specific() const;
  bool needs_stress() const { return !stress.empty() || evicts; }
  /// The stress, hints and calls that it names in any way.
  Features features() const;

  bool operator==(const Signature&) const = default;
};

/// Stalls and poison only make a bug likelier to show. A GPU can lose a race without a stall, and
/// a reused block can be as stale as a poisoned one.
constexpr Features kAmplifiers{Feature::Stall, Feature::Poison};

/// The cap under which a runtime has to evict nothing to run the program.
uint64_t roomy_cap(const Program& program, const MemoryModel& memory);

/// Whether the program has an `evict`, or a cap below that.
bool evicts(const Program& program, const MemoryModel& memory);

/// Whether a validated program has the signature's statements and, amplifiers aside, its stress.
bool has_signature(const Program& program, const Signature& signature, const MemoryModel& memory);

/// The symptom with the program's stress, and no statements.
Signature stress_signature(const Program& program, Symptom symptom, bool lazy);

/// The signature of a reduced program as far as its text tells: its ops, hints, calls and stress.
Signature outline_of(const Program& reduced, Symptom symptom, bool lazy);

/// "mismatch gross { op=fold with=min }".
std::string print_signature(const Signature& signature);

/// The inverse. Throws InputError.
Signature parse_signature(std::string_view text);

/// A signature is stored as a comment of its case or schedule, so that it travels with the file.
std::string signature_note(const Signature& signature);

/// The signature among a file's comments. Nothing if there is none that can be read.
std::optional<Signature> stored_signature(std::span<const std::string> notes);

bool is_signature_note(std::string_view note);

/// The stored signature of a case that fails in this way, or else its outline.
Signature signature_of_stored(const Case& stored, Kind kind, bool lazy);

/// "mismatch-3fa9c1d2".
std::string finding_id(const std::string& backend, const Signature& signature);

/// "fold-min-mismatch": a name for the bug's file. Where several ops would do, it has those
/// among `sites`.
std::string name_after(const Signature& signature, std::span<const Site> sites);

}  // namespace gpufuzz
