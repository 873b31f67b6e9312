// The order at which a sequence of changes falls as the step is halved.
#pragma once

#include <mirrorflow/lib/tile/statistics.hpp>

namespace mirrorflow {

/// What successive halvings of the step change, from the longest step on.
struct Changes {
  Vector means;
  Matrix covariance;  ///< of the means; its diagonal is positive
  /// How far below the order that of a hidden term may lie: 1/2 for distances under noise, otherwise 1.
  double order_spacing = 1;
  double first_steps = 1;  ///< how many the run has before the first halving

  /// The last that stands out of its noise; -1 if none does.
  Index last_clear() const;
};

/// The order in the limit of short steps. Its interval holds the sampling error and the bias of the steps,
/// and is wide where the changes do not tell. No change is left out for being small.
Estimate limiting_order(const Changes& changes);

}  // namespace mirrorflow
