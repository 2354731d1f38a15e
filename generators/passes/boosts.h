#pragma once

#include <vector>

#include "program/capabilities.h"

// Changes to a program's stress that may make it fail more often.
namespace gpufuzz {

/// Gives each stall a length that outlasts whatever a host does meanwhile, on any machine.
void make_stalls_long(Block& block);

/// Long stalls, poison, and after every drop a collection and a write of the same size; then ever
/// fewer of these. What a nursery, a cap or a reused block brought about by chance is spelled out,
/// and so survives the deletion of other lines.
std::vector<Program> plain_boosts(const Program& program, const Capabilities& backend);

/// Each has one stall aimed anew: at another launch, or at another statement.
std::vector<Program> aimed_stalls(const Program& program, const Capabilities& backend);

/// Each has its stalls where an edit may have moved their launches to.
std::vector<Program> moved_stalls(const Program& program, const Capabilities& backend);

}  // namespace gpufuzz
