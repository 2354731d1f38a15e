#pragma once

#include <string>
#include <vector>

#include "harness/run/case_subject.h"
#include "harness/triage/tester.h"

namespace gpufuzz {

/// Lines for the header of a reduced case: what went wrong, the first statement whose value is
/// wrong, which stress is needed, and what the wrong data look like.
std::vector<std::string> explain(const Case& reduced, const Tally& tally,
                                 const CaseSubject& subject, const Tester& tester);

/// What the wrong elements of a mismatch resemble, in words; empty if nothing.
std::string describe_wrong_data(const Case& failing, const Verdict& failure,
                                const Accuracy& accuracy);

}  // namespace gpufuzz
