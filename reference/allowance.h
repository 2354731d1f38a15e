#pragma once

#include "program/capabilities.h"
#include "program/composites.h"
#include "reference/array.h"

// Widens the values that go into and come out of a composite's body by its Allowance.
namespace gpufuzz {

Array as_operand_of_body(Array array, const Allowance& allowance);
Array as_result_of_body(Array array, const Allowance& allowance);

/// Adds what the backend declares for the composite itself to the error of its body.
Array with_declared_error(Array result, Op op, const Accuracy& accuracy);

/// Lets each index in `result` be that of any element of `operand` that is equal to its own.
void allow_tied_indices(const Compute& compute, const Array& operand, Array& result);

}  // namespace gpufuzz
