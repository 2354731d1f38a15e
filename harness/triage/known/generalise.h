#pragma once

#include "harness/reduce/reduction.h"
#include "harness/triage/known/signature.h"

namespace gpufuzz {

/// Works out the signature of a reduced case that fails. It runs variants of the case, each of
/// which differs in one op, hint, attribute, type or size. An aspect is restricted only where a
/// variant was seen to pass. Aspects that there is no time for are left open, except that ops,
/// hints and calls then stay as the case has them. `known` has the bugs to keep this one apart
/// from.
Signature generalise(const Repro& reduced, const CaseSubject& subject, const Tester& tester,
                     const Matcher* known = nullptr);

/// For a case that is not reduced, whose ops say nothing: its symptom, and the kinds of stress
/// without which it passes.
Signature rough_signature(const Repro& failing, const CaseSubject& subject, const Tester& tester);

}  // namespace gpufuzz
