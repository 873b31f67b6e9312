#pragma once

// The searches that find_optimum() chooses from.

#include <mirrorflow/lib/optimum/optimum.hpp>

namespace mirrorflow {

struct Search {
  const Objective& objective;
  const Geometry& geometry;
  Vector start;
  const CurvatureBound& curvature;

  /// Whether the set goes on without end in about this direction.
  bool is_open_along(const Vector& direction) const;
  [[noreturn]] static void refuse_unbounded();
  [[noreturn]] void refuse_unsettled() const;
};

/// Newton's method. Nothing if the set has no direct method for its steps.
std::optional<Vector> newton_minimum(const Search& search);

/// Accelerated mirror descent with restarts. Nothing if it has not settled within `iterations`.
std::optional<Vector> first_order_minimum(const Search& search, Index iterations);

/// As many iterations as the last resort gets. At their end it makes do with fewer digits.
inline constexpr Index most_first_order_iterations = 200'000;

}  // namespace mirrorflow
