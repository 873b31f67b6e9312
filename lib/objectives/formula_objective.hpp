#pragma once

#include <mirrorflow/lib/formula/expression.hpp>
#include <mirrorflow/lib/objective.hpp>

namespace mirrorflow {

/// `formula` reads the point as column_inputs(0, dimension). One with a constant Hessian becomes a quadratic,
/// whose L and optimum are certain.
std::shared_ptr<const Objective> formula_objective(const Expression& formula, Index dimension);

}  // namespace mirrorflow
