#include "toy_runtime.h"

#include <generators/property.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

using gpufuzz::Op;

gpufuzz::Bytes run(const gpufuzz::Compute& op, const std::vector<gpufuzz::HostArray>& operands) {
  const auto kernel = op.op == Op::Add ? toy::add : toy::multiply;
  return gpufuzz::bytes_of(kernel(operands[0].values<int32_t>(), operands[1].values<int32_t>()));
}

RC_GTEST_PROP(ToyRuntime, AgreesWithTheReference, ()) {
  const gpufuzz::Case generated = *gpufuzz::cases({Op::Add, Op::Mul}, {gpufuzz::DType::I32});
  RC_ASSERT(gpufuzz::mismatch_of(generated, run) == "");
}
