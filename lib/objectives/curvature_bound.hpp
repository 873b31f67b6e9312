#pragma once

#include <mirrorflow/lib/tile.hpp>

namespace mirrorflow {

/// What is known of an objective's Hessian everywhere.
struct CurvatureBound {
  double largest = 0;   ///< no eigenvalue is above this in size
  double smallest = 0;  ///< nor below this; negative only if f is not convex
  Matrix matrix{};      ///< at least the Hessian; empty where it is unknown or too large to form
  bool certain = true;  ///< false if it rests on sampled points
  Vector diagonal{};    ///< that of `matrix`, where only this much is formed

  /// A positive curvature along each of the axes.
  Vector along_axes(Index size) const;

  /// Of a constant Hessian with these eigenvalues. One that is zero to rounding counts as zero.
  static CurvatureBound of(Matrix hessian, const Vector& eigenvalues);
};

}  // namespace mirrorflow
