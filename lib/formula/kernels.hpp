#pragma once

#include <mirrorflow/lib/formula/expression.hpp>

namespace mirrorflow {

/// Runs an operation on `size` adjacent numbers. A uniform operand is one number.
using Kernel = void (*)(const double* a, const double* b, double* out, Index size);

Kernel element_kernel(Op op, bool a_is_uniform, bool b_is_uniform);

/// out = alpha a + beta b, the commonest three operations in one pass.
void combination_kernel(double alpha, const double* a, double beta, const double* b, double* out, Index size);

}  // namespace mirrorflow
