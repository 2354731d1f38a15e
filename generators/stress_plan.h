#pragma once

#include "generators/options.h"
#include "program/random.h"

namespace gpufuzz {

/// A family that favours these gets caps below what the contract asks for.
constexpr StressModes kCrowdingStress{Stress::Evict, Stress::Stall, Stress::EarlyRelease};

/// What it takes to see an array released too soon.
constexpr StressModes kLifetimeStress{Stress::EarlyRelease, Stress::Stall};

/// Adds streams, hints and a random subset of the allowed stress modes to a validated program that
/// has none. The `favourite` modes are nearly always among them. The outputs keep their values.
void add_stress(Program& program, const GeneratorOptions& options, StressModes favourite,
                Random& random);

/// Replaces whatever a worker need not compile again: a program's settings and stress statements,
/// and on a backend that works op by op, also its streams and its ways to upload and download.
void redraw_stress(Program& program, const GeneratorOptions& options, StressModes favourite,
                   Random& random);

/// From 100 us to 50 ms: a stall must outlast whatever the host does meanwhile, and a collection
/// takes some runtimes tens of milliseconds.
Duration draw_stall_length(Random& random);

}  // namespace gpufuzz
