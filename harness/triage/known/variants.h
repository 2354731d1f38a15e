#pragma once

#include "harness/triage/known/sites.h"
#include "program/capabilities.h"

// Programs that differ from a validated one in one aspect. A variant may be invalid. Its sites
// keep their keys.
namespace gpufuzz::variants {

using Programs = std::vector<Program>;

/// The site's op replaced by a few that have nothing in common with it, or with each other. Each
/// comes in one form that reads the op's operands, and if its result then has another type, in a
/// second form that keeps the type.
std::vector<Programs> unlike_ops(const Program& program, const Site& site);

/// The site's op replaced by each that a runtime may run with the same code.
Programs kindred_ops(const Program& program, const Site& site);

/// The site without each of its hints, without its call, and on one stream with its operands.
Programs usual_placements(const Program& program, const Site& site);

/// The site with each hint that it lacks.
Programs further_hints(const Program& program, const Site& site, const Capabilities& backend);

Programs other_attributes(const Program& program, const Site& site);

/// All data of the site's type in each other type. Indices keep theirs.
Programs other_types(const Program& program, const Site& site);

/// With an axis more at either end, and with an axis fewer.
Programs other_ranks(const Program& program);

/// With every extent `from` changed to `to`. Indices that spanned the old extent span the new one.
Program resized(Program program, int64_t from, int64_t to);

/// With values from 0 to 3, beside which any error of a fixed size is gross.
Program with_small_values(Program program);

/// With further data sets, so that no one set decides a variant by coincidence.
Program with_more_data(Program program, size_t data_sets);

}  // namespace gpufuzz::variants
