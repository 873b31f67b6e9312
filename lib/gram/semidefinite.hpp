#pragma once

#include <mirrorflow/lib/gram/form.hpp>

#include <functional>

namespace mirrorflow::gram {

/// form <= bound, or form = bound.
struct Condition {
  Form form;
  double bound = 0;
  bool is_equality = false;
};

/// The largest value of a form over the Gram matrices that meet some conditions.
struct SemidefiniteProgram {
  Form objective;
  std::vector<Condition> conditions;
  /// About how long each symbol is. The answer does not depend on it, but its accuracy does.
  std::vector<double> sizes;
  /// The solver stops once the two values are this close, as a share of their size or of `least_value` times
  /// the objective's terms. It also stops where rounding lets it get no closer.
  double tolerance = 1e-9;
  double least_value = 1;
};

struct Solution {
  enum class Status : std::uint8_t { solved, stalled, infeasible, unbounded };

  Status status = Status::stalled;
  GramMatrix gram{};
  /// Of the conditions: their weighted sum, less the objective, is a sum of squares.
  Vector weights{};
  double value = 0;         ///< of the objective at `gram`
  double bound = 0;         ///< the weighted sum of the bounds
  double error = infinity;  ///< on the scale of the tolerance
};

/// A primal-dual interior-point method, with Nesterov and Todd's scaling and Mehrotra's corrector. Symbols
/// that no product joins fall into separate blocks, and the cost follows the ranks of the conditions.
/// `is_enough` is asked once, of the first rough solution, whether that will do.
Solution solve(const SemidefiniteProgram& program,
               const std::function<bool(const Solution&)>& is_enough = {});

}  // namespace mirrorflow::gram
