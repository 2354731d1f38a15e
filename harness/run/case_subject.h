#pragma once

#include "harness/run/runner.h"

namespace gpufuzz {

/// Cases on the workers of one backend. It has to outlive the experiments that it makes.
class CaseSubject final : public Subject {
 public:
  CaseSubject(std::vector<Runner*> runners, const Capabilities& backend)
      : runners_(std::move(runners)), backend_(backend) {}

  /// Gives further runners. Its list may grow, but must not otherwise change.
  std::function<std::vector<Runner*>()> borrow;

  const Capabilities& backend() const { return backend_; }

  /// Validates the case. Nothing if it is invalid, undefined or beyond the backend.
  std::optional<Experiment> prepare(Case& candidate) const;
  Experiment prepare(Trial trial) const;

  size_t lanes() const override { return runners().size(); }
  void restart(size_t lane) override { runners()[lane]->restart(); }
  Effort effort(Kind kind) const override;

 private:
  std::vector<Runner*> runners() const;

  std::vector<Runner*> runners_;
  const Capabilities& backend_;
};

}  // namespace gpufuzz
