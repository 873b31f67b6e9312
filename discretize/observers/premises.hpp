#pragma once

#include <mirrorflow/discretize/verify/resolution.hpp>

namespace mirrorflow {

/// What a proof assumes of f between the points that a step touches, and the optimum.
struct Premises {
  const Problem* problem = nullptr;
  const Resolution* resolution = nullptr;
  bool smoothness = false;  ///< that L bounds its curvature
  double mu = 0;            ///< if positive, that it is so strongly convex relative to h
  double slack = 1e-8;      ///< the share by which either may fail

  bool are_any() const { return smoothness || mu > 0; }
  /// 1 in the lanes where one fails by more than rounding.
  Lanes fail(std::vector<Tile> points) const;
};

}  // namespace mirrorflow
