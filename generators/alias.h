#pragma once

#include "generators/builder.h"

// The family `alias`: programs in which several names share one piece of memory.
namespace gpufuzz {

/// What a runtime may do without a copy, and what writes into an array.
constexpr Ops kAliasOps{Op::Alias,   Op::Reshape, Op::Transpose, Op::Broadcast, Op::Slice,
                        Op::Reverse, Op::SliceAt, Op::Update,    Op::UpdateAt,  Op::Add,
                        Op::Sub,     Op::Mul,     Op::Neg,       Op::Gather,    Op::ScatterAdd,
                        Op::Concat,  Op::Pad,     Op::Scan,      Op::Sort};

/// One on which the backend has views and updates; from the palette if that has one.
DType draw_number_type(Builder& builder);

/// Makes a share of the ops run in place, and donates a share of the inputs.
void add_alias_hints(Program& program, const Capabilities& backend, Random& random);

bool has_aliases(const Capabilities& backend);
Program build_alias(Random& random, const GeneratorOptions& options);

}  // namespace gpufuzz
