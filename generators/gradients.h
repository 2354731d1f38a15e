#pragma once

#include "generators/builder.h"

// The family `grad`, and how any program becomes an objective with its gradients.
namespace gpufuzz {

/// Whether it asks the runtime's own autograd for a gradient.
bool is_gradient(const Statement& statement);

bool has_gradients(const Capabilities& backend);
Program build_grad(Random& random, const GeneratorOptions& options);

enum class Differentiation : uint8_t {
  WrittenOut,  ///< As ordinary ops.
  Native,
  /// However wide their radii are, as long as those are finite, which still rules out NaN.
  NativeEvenIfBlurred,
};

/// Ends the builder's program with a sum of its values and the gradients of that. Nothing if those
/// need an op that the backend lacks, or come out blurred.
std::optional<Program> finish_with_gradients(Builder& builder, Differentiation how);

}  // namespace gpufuzz
