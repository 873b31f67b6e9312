#pragma once

#include <mirrorflow/lib/geometry.hpp>
#include <mirrorflow/lib/objective.hpp>

namespace mirrorflow {

/// What the Hessian is like at some points of the set.
struct SampledCurvature {
  double largest = 0;  ///< the size of an eigenvalue
  /// A curvature that is negative beyond rounding, which shows that f is not convex; else zero.
  double negative = 0;
};

/// At points on the way from `from` to `to`, and a little beyond, where momentum carries.
SampledCurvature sample_curvature(const Objective& objective, const Geometry& geometry, const Vector& from,
                                  const Vector& to);

/// Whether f is level at x and bends down into the set. `scale` is the size of its curvature nearby.
bool is_saddle(const Objective& objective, const Geometry& geometry, const Vector& x, double scale);

}  // namespace mirrorflow
