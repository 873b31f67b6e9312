#pragma once

#include <mirrorflow/lib/formula/rule.hpp>

#include <optional>

namespace mirrorflow {

/// A rule in which, with the vectors V_j and the drawn rows' part R of the gradient,
///
///     query = sum of q_j V_j,        next V_i = sum of M_ij V_j + u_i R,
///
/// and all coefficients are the same on every path. What no step reads is left out.
struct LinearStep {
  std::vector<Expression> vectors;
  Index moving = 0;  ///< the first so many are states that change, and the rest are constant, as x0 is
  /// For each of those, whether V_j stands for its difference from the first. Points that a rule subtracts
  /// from one another are kept so, or rounding in M would push them along even where they should rest.
  std::vector<bool> is_offset;
  /// The rule's uniform states, and then one for each of `scalars`.
  Rule numbers;
  /// The states that each path keeps for itself, though they have one value.
  std::vector<Expression> scalars;
  /// In those numbers: q, u, and M by columns.
  std::vector<Expression> coefficients;
};

/// Nothing unless the rule has that form, with one call of G, which is R + `ridge_slope` times its point.
std::optional<LinearStep> linear_step(const Rule& rule, double ridge_slope);

}  // namespace mirrorflow
