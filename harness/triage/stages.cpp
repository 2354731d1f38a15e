#include "harness/triage/stages.h"

#include "generators/passes/boosts.h"
#include "harness/triage/known/generalise.h"
#include "program/files.h"
#include "program/parse.h"
#include "program/print.h"

namespace gpufuzz {
namespace {

/// How long to try to make a failure happen again before it counts as unrepeatable.
constexpr Duration kConfirmTime = std::chrono::seconds(20);
constexpr int64_t kRunsWithHistory = 3;
constexpr int64_t kRunsOfAimedStall = 2;  ///< The first may wait for kernels to load.

class Stages {
 public:
  Stages(const Suspect& suspect, const StageSetting& setting)
      : suspect_(suspect),
        setting_(setting),
        subject_(setting.subject),
        symptom_{*suspect.left.failure.kind},
        overtime_(overtime_for(setting.reduce_time, setting.target)),
        staged_{.draft = draft_of_case(suspect.index, suspect.original.program,
                                       suspect.original.failure, setting.target)} {
    staged_.draft.finding.found_after = suspect.seconds;
    staged_.draft.first = suspect.left.failure;
  }

  Staged run() {
    const std::optional<Repro> confirmed = confirm();
    if (interrupted() && (!confirmed || !suspect_.resembles.empty())) {
      return {Staged::Result::Unsorted};
    }
    setting_.on_confirmed();
    const auto start = Clock::now();
    shrinking_ = setting_.last_shrinking.within(setting_.reduce_time);
    if (!confirmed) {
      return as_unrepeated();
    }
    // Bisecting a history takes minutes, and the run is red already.
    if (has_long_history(confirmed->candidate) && setting_.is_reported(long_history_id())) {
      return {Staged::Result::Occurrence, {{.id = long_history_id()}}};
    }
    const Repro repro = reduce(*confirmed);
    staged_.draft.finding.reduce_seconds = seconds_in(Clock::now() - start);
    if (setting_.reduce && has_long_history(repro.candidate)) {
      return as_long_history(repro);
    }
    return identify(repro);
  }

 private:
  std::filesystem::path reduced_file() const {
    return setting_.folder / staged_.draft.finding.reduced;
  }
  std::string long_history_id() const { return name_of(symptom_.kind) + "-long-history"; }
  Tester tester() const { return {subject_, symptom_, shrinking_, overtime_}; }

  Tester brief_tester() const {
    return {subject_, symptom_, setting_.last_shrinking.extended(overtime_).within(kConfirmTime)};
  }

  /// A run may lose a race by luck, while its stalls are elsewhere. If another stall makes the
  /// case fail, `candidate` gets that stall.
  std::optional<Tally> confirm_by_aiming(Case& candidate) const {
    const Tester brief = brief_tester();
    Case aimed = candidate;
    for (Program& program : aimed_stalls(candidate.program, subject_.backend())) {
      if (brief.expired() || interrupted()) {
        break;
      }
      aimed.program = std::move(program);
      const auto experiment = subject_.prepare(aimed);
      const Tally tried = brief.first_failure(*experiment, kRunsOfAimedStall);
      if (tried.fails == 0 || setting_.matcher.could_explain(aimed, tried.failure, 0)) {
        continue;
      }
      if (auto tally = brief.confirm(*experiment)) {
        candidate = std::move(aimed);
        return tally;
      }
    }
    return std::nullopt;
  }

  std::optional<Repro> confirm() {
    const Tester brief = brief_tester();
    Case candidate = suspect_.left.program;
    std::optional<Tally> tally;
    const auto try_alone = [&] { tally = brief.confirm(*subject_.prepare(candidate)); };
    if (symptom_.kind == Kind::Oom) {
      setting_.alone(try_alone);
    } else {
      try_alone();
    }
    if (tally && is_worn_out(*tally)) {
      tally.reset();
    }
    if (!tally && symptom_.kind == Kind::Mismatch) {
      tally = confirm_by_aiming(candidate);
    }
    if (const auto past = tally || suspect_.left.failure.killed || interrupted()
                              ? std::vector<Program>()
                              : suspect_.past();
        !past.empty()) {
      // It passes alone, so it may need what its worker ran before. The reducer bisects that.
      candidate.warmups.insert(candidate.warmups.begin(), past.begin(), past.end());
      tally = brief.until(setting_.last_shrinking.within(setting_.reduce_time))
                  .confirm(*subject_.prepare(candidate), kRunsWithHistory);
    }
    if (!tally) {
      return std::nullopt;
    }
    symptom_ = brief.steady_symptom(*subject_.prepare(candidate), *tally);
    return Repro{std::move(candidate), *tally};
  }

  Repro reduce(const Repro& confirmed) {
    const Tester held = tester();
    const CaseReduction reduction{subject_, held, setting_.target.header(), reduced_file(),
                                  &setting_.matcher};
    try {
      Repro repro = setting_.reduce
                        ? reduction.reduce(confirmed.candidate, confirmed.tally, setting_.console)
                        : reduction.keep(confirmed.candidate);
      is_reduced_ = setting_.reduce && repro.is_complete;
      return repro;
    } catch (const Abandoned&) {
      // It is confirmed, so it is a finding, though there is no time left to measure it.
      out_of_time_ = true;
      if (setting_.reduce) {
        return {read_case(reduced_file())};
      }
      return {{setting_.target.header(), confirmed.candidate.warmups, confirmed.candidate.program}};
    }
  }

  Staged finish(const Repro& repro) {
    staged_.draft.measured = repro.tally;
    staged_.draft.show(repro.candidate, setting_.target, setting_.folder);
    return std::move(staged_);
  }

  Staged as_unrepeated() {
    // A wrong value or a fault in the worker is the runtime's doing even if it is seen only once.
    // The other kinds can come from a busy or a shared machine.
    constexpr EnumSet<Kind> kConclusive{Kind::Mismatch, Kind::EarlyFree, Kind::Crash, Kind::Race};
    if (suspect_.left.failure.killed || !kConclusive.has(symptom_.kind)) {
      return {Staged::Result::Lost};
    }
    staged_.draft.finding.id = name_of(symptom_.kind) + "-unrepeated";
    const Tester held = tester();
    return finish(CaseReduction{subject_, held, setting_.target.header(), reduced_file()}.keep(
        suspect_.left.program));
  }

  /// The history is no repro to read, so it gets a file of its own.
  Staged as_long_history(const Repro& repro) {
    const std::string cause = "it fails only after " +
                              counted(repro.candidate.warmups.size(), "earlier case") +
                              " on the same worker";
    const auto history =
        std::filesystem::path(staged_.draft.finding.original).replace_extension("history.case");
    Repro shown{{setting_.target.header(), {}, suspect_.left.program.program}, repro.tally};
    shown.candidate.header.notes = {name_of(symptom_.kind) + ": " + cause + "; " +
                                    history.string() + " holds them."};
    for (Verdict* failure : {&shown.tally.failure, &staged_.draft.first}) {
      failure->detail = cause + ": " + failure->detail;
    }
    staged_.draft.finding.id = long_history_id();
    staged_.draft.attachments.push_back(
        {{std::string(kHistoryLabel), history}, print_case(repro.candidate)});
    Staged staged = finish(shown);
    staged.draft.finding.replay = setting_.target.replay_command(setting_.folder / history);
    return staged;
  }

  /// Returns the subject on which to generalise. A bug that the baseline has too is generalised
  /// there, so that its signature cannot cover a regression.
  CaseSubject& compare_with_baseline(const Repro& repro, Deadline deadline) {
    if (setting_.baseline == nullptr) {
      return subject_;
    }
    const Tally tally = setting_.baseline->replay(repro, symptom_, deadline);
    Finding& finding = staged_.draft.finding;
    finding.baseline = {tally.fails, tally.runs};
    finding.known = tally.fails > 0;
    return finding.known ? setting_.baseline->subject() : subject_;
  }

  /// Gives the reduced case its signature, unless it has turned out to be a known bug after all.
  Staged identify(Repro repro) {
    const Deadline deadline = shrinking_.extended(overtime_);
    const bool lazy = subject_.backend().lazy;
    // A case that is this short says more by its ops than by its stress, even if time ran out.
    constexpr size_t kNearlyReduced = 10;
    const bool is_short =
        is_reduced_ || (setting_.reduce && statement_count(repro.candidate) <= kNearlyReduced);
    Signature signature =
        is_short ? outline_of(repro.candidate.program, symptom_, lazy) : Signature{symptom_};
    bool is_general = false;
    try {
      if (!out_of_time_ && repro.tally.fails > 0) {
        if (Failing reduced{repro.candidate, repro.tally.failure}; is_reduced_) {
          if (const Match match = setting_.matcher.match(reduced, deadline);
              match.result == Match::Result::Known) {
            return {Staged::Result::Occurrence, {{.id = match.bug}}};
          }
        }
        CaseSubject& subject = compare_with_baseline(repro, deadline);
        const Tester held(subject, symptom_, deadline);
        signature = is_reduced_ ? generalise(repro, subject, held,
                                             &subject == &subject_ ? &setting_.matcher : nullptr)
                    : is_short  ? signature
                                : rough_signature(repro, subject, held);
        is_general = is_reduced_ && !held.expired();
      }
    } catch (const Abandoned&) {
      out_of_time_ = true;
    }
    // A failure that resembles a known bug is new only once a whole reduction says so.
    if (setting_.reduce && !is_reduced_ && !suspect_.resembles.empty()) {
      return {Staged::Result::Unsorted};
    }
    if (is_general) {
      repro.candidate.header.notes.push_back(signature_note(signature));
    }
    staged_.draft.identify(setting_.target.name(), signature);
    staged_.signature = std::move(signature);
    // A script checks values, and a reduced race has lost the stalls that would spoil any.
    if (setting_.reduce && !out_of_time_ && !repro.candidate.header.careless &&
        symptom_.kind != Kind::Race) {
      staged_.to_export = repro.candidate;
    }
    return finish(repro);
  }

  const Suspect& suspect_;
  const StageSetting& setting_;
  CaseSubject& subject_;
  Symptom symptom_;
  Duration overtime_;
  Deadline shrinking_;
  Staged staged_;
  bool is_reduced_ = false;  ///< The reducer came to its end.
  bool out_of_time_ = false;
};

}  // namespace

Staged run_stages(const Suspect& suspect, const StageSetting& setting) {
  return Stages(suspect, setting).run();
}

}  // namespace gpufuzz
