#pragma once

#include <mirrorflow/lib/formula/expression.hpp>

namespace mirrorflow {

/// The change of `formula` when each of `variables` (made by Expression::input) changes by its tangent.
Expression derivative(const Expression& formula, std::span<const Expression> variables,
                      std::span<const Expression> tangents);

/// False if it calls a function whose derivative is not known.
bool is_differentiable(const Expression& formula);

/// The partial derivative by one scalar variable.
Expression derivative(const Expression& formula, const Expression& variable);

/// `formula` with each of `variables` replaced by its value.
Expression substitute(const Expression& formula, std::span<const Expression> variables,
                      std::span<const Expression> values);

}  // namespace mirrorflow
