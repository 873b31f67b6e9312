#pragma once

#include <mirrorflow/lib/tile.hpp>

namespace mirrorflow {

/// A convex combination of some points, and the same of their gains.
struct Mixture {
  Vector point;
  double gain = 0;
};

/// The one that minimises |point - target|^2 / 2 - gain, by Wolfe's active-set method. The points are
/// columns.
Mixture best_mixture(const Matrix& points, const Vector& gains, const Vector& target);

}  // namespace mirrorflow
