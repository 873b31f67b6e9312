#pragma once

#include <mirrorflow/lib/formula/expression.hpp>

namespace mirrorflow {

/// Runs an operation on `size` adjacent numbers. A uniform operand is one number.
using Kernel = void (*)(const double* a, const double* b, double* out, Index size);

Kernel element_kernel(Op op, bool a_is_uniform, bool b_is_uniform);

/// out = gamma (alpha a c + beta b), the commonest run of operations, in one pass. A null c is left out.
void combination_kernel(double alpha, const double* a, const double* c, double beta, const double* b,
                        double gamma, double* out, Index size);

}  // namespace mirrorflow
