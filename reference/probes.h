#pragma once

#include <unordered_map>

#include "reference/call.h"

namespace gpufuzz {

using Values = std::unordered_map<Name, SharedArray>;
using Definitions = std::unordered_map<Name, Compute>;

/// The result of an op that reads a huge array and makes an ordinary one. Only the elements that
/// it needs are worked out, from the definitions in `huge`. Throws UndefinedBehaviour.
Array probe(const Compute& compute, const Definitions& huge, const Values& values,
            const Accuracy& accuracy);

}  // namespace gpufuzz
