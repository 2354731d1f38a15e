#pragma once

#include "program/case.h"
#include "reference/array.h"

// What the generators ask of a value, so that a wrong result cannot hide in it.
namespace gpufuzz {

/// It is finite, far from overflow, and all but determined; if `exact`, no float was rounded.
bool is_sharp(const Array& array, bool exact);

/// Each element is all but determined, however large it is, and even if it is infinite or NaN.
bool is_determined(const Array& array);

/// It has several elements, and they are all the same.
bool is_flat(const Array& array);

/// Whether garbage in place of the operand would almost surely change the result.
bool shows_operand(const Compute& compute, const Array& operand, const Array& result);

}  // namespace gpufuzz
