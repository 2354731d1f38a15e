#pragma once

#include "generators/options.h"
#include "program/random.h"

// The family `alias`: programs in which several names share one piece of memory.
namespace gpufuzz {

/// What a runtime may do without a copy, and what writes into an array.
constexpr Ops kAliasOps{Op::Alias,   Op::Reshape, Op::Transpose, Op::Broadcast, Op::Slice,
                        Op::Reverse, Op::SliceAt, Op::Update,    Op::UpdateAt,  Op::Add,
                        Op::Sub,     Op::Mul,     Op::Neg,       Op::Gather,    Op::ScatterAdd,
                        Op::Concat,  Op::Pad,     Op::Scan,      Op::Sort};

bool has_aliases(const Capabilities& backend);
Program build_alias(Random& random, const GeneratorOptions& options);

}  // namespace gpufuzz
