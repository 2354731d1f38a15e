#pragma once

#include "harness/triage/known/matching.h"
#include "harness/triage/tester.h"

namespace gpufuzz {

/// Takes out of a signature the stress that only its example needs. One bug can be reached in
/// several ways, and no deletion leads from one of them to another. So for each kind of stress
/// this searches the example's neighbours for one that fails without it, and that passes without
/// any other part of the signature. A failure that `known` could explain does not count.
Signature without_needless_stress(Signature signature, const Case& example,
                                  const CaseSubject& subject, const Tester& tester,
                                  const Matcher* known);

}  // namespace gpufuzz
