#pragma once

#include <mirrorflow/lib/formula/expression.hpp>

namespace mirrorflow {

/// sign * exp(log_size): a number far outside the range of a double.
struct LogNumber {
  double sign = 0;
  double log_size = -infinity;

  /// This number divided by exp(log_scale).
  double over(double log_scale) const;
};

/// Evaluates a formula in t where doubles overflow, as exp(t) does past t = 710.
LogNumber evaluate_logarithmically(const Expression& formula, double t);

}  // namespace mirrorflow
