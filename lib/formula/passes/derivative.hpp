#pragma once

#include <mirrorflow/lib/formula/expression.hpp>

namespace mirrorflow {

/// The change of `formula` when each of `variables` (made by Expression::input) changes by its tangent.
/// Where abs, min or max is at a tie, every derivative is the limit from one and the same side.
Expression derivative(const Expression& formula, std::span<const Expression> variables,
                      std::span<const Expression> tangents);

/// Whether it is abs, min or max.
bool is_kink(const Node& part);

/// False if it calls a function whose derivative is not known.
bool is_differentiable(const Expression& formula);

/// The partial derivative by one scalar variable, or by a parameter.
Expression derivative(const Expression& formula, const Expression& variable);

/// A bound, to first order, on what rounding does to the formula's value, if its inputs and each operation
/// are off in their last bit. It sees terms that cancel, which the size of the value does not.
Expression rounding_error(const Expression& formula);

}  // namespace mirrorflow
