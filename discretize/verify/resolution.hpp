#pragma once

#include <mirrorflow/lib/formula/expression.hpp>
#include <mirrorflow/lib/problem.hpp>

namespace mirrorflow {

/// A claim fails only by this many times the bound on its rounding error.
inline constexpr double rounding_margin = 64;

/// Below this, products have lost digits to underflow.
inline constexpr double underflow_level = std::numeric_limits<double>::min() / (epsilon * epsilon);

/// The errors that stay as a run nears the optimum, where those in proportion to its terms vanish.
struct Resolution {
  /// For an equation without a problem.
  Resolution() = default;
  explicit Resolution(const Problem& problem);

  double gap = underflow_level;  ///< of f(x) - f(x*), with the terms that cancel inside f
  double gradient = 0;           ///< of its gradient, from the same terms
  double slope = 0;              ///< the gradient at the optimum that a quadratic's gap leaves out
  double point = 0;              ///< of a component: how far a step may move the optimum itself

  /// The problem if it is quadratic. Its terms then also cancel far from x*, as at another minimiser.
  const Problem* quadratic = nullptr;
  /// The problem if its x* is not known. `gap` is then the error of f, whose terms may cancel anywhere.
  const Problem* unsolved = nullptr;

  /// What those terms may leave in the gap at x, with the margin.
  Lanes distant_gap_error(TileIn x) const;
  /// The most that rounding and these errors may do to a formula's value, with the margin.
  Expression error_of(const Expression& formula) const;
};

/// Such a bound has no value at a kink, and must not then excuse everything.
Lanes finite_or_zero(Lanes error);

}  // namespace mirrorflow
