#pragma once

// A bug report for a runtime's tracker. Its readers have never heard of cases, stalls or radii.

#include "backends/export/exporters.h"
#include "harness/run/verdict.h"

namespace gpufuzz {

/// One form of a finding's script, and what came of running it.
struct ScriptRun {
  std::string label;  ///< In Markdown.
  Script script;
  std::string outcome;
  std::string printed;
  Rate rate;  ///< It has no runs if the script could not be run.
};

struct IssueFacts {
  const Case& reduced;
  const Verdict& failure;
  std::string backend;              ///< NAME:DEVICE.
  std::span<const ScriptRun> runs;  ///< The script itself comes first.
  std::string environment;          ///< What the runtime prints about the machine.

  const Script& script() const { return runs.front().script; }
};

std::string issue_text(const IssueFacts& facts);

}  // namespace gpufuzz
