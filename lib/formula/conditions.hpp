#pragma once

// Comparisons and choices, made of two operations. below(a, b) is 1 or 0, or undefined if a or b is.
// gate(c, a) is a where c is 1 and zero where c is 0, whatever a is there; a program skips an `a` that no
// lane lets through.

#include <mirrorflow/lib/formula/expression.hpp>

namespace mirrorflow {

inline Expression is_below(const Expression& a, const Expression& b) {
  return Expression::apply(Op::below, a, b);
}
inline Expression differs(const Expression& a, const Expression& b) {
  return is_below(a, b) + is_below(b, a);
}

inline Expression gated(const Expression& truth, const Expression& value) {
  return Expression::apply(Op::gate, truth, value);
}

/// 1 where the value is not zero.
Expression truth_of(const Expression& value);
Expression choice(const Expression& condition, const Expression& then, const Expression& otherwise);

bool has_condition(std::span<const Expression> formulas);

/// How many gradients or drifts one path needs to get `values`: those in branches that it does not take are
/// left out.
Expression needed_gradients(std::span<const Expression> values);

}  // namespace mirrorflow
