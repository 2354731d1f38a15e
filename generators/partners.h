#pragma once

#include "generators/builder.h"

namespace gpufuzz {

/// A further operand of that type for an elementwise op, in at most two new statements. For a
/// backend that takes the hint `implicit`, it is often what people write there: a constant, a
/// scalar, a row, or an array of a narrower type.
Name draw_partner(Builder& builder, const Type& type);

}  // namespace gpufuzz
