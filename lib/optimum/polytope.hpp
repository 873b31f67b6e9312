#pragma once

#include <mirrorflow/lib/geometry.hpp>

namespace mirrorflow {

/// A box, or with `unit_sum` and bounds of 0 and infinity, the simplex.
struct Polytope {
  Vector lower;
  Vector upper;
  bool unit_sum = false;
};

/// An active-set method. Nothing if the model is not strictly convex.
std::optional<Vector> minimize_over(const Polytope& set, const QuadraticModel& model);

}  // namespace mirrorflow
