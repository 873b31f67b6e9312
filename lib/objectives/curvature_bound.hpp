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
  Vector along_axes(Index size) const {
    const double fallback = largest > 0 ? largest : 1;
    const Vector known = matrix.size() > 0 ? Vector(matrix.diagonal()) : diagonal;
    if (known.size() == 0) return Vector::Constant(size, fallback);
    const double weakest = (known.array() > 0).select(known, fallback).minCoeff();
    return known.cwiseMax(weakest);
  }

  /// Of a constant Hessian with these eigenvalues. One that is zero to rounding counts as zero.
  static CurvatureBound of(Matrix hessian, const Vector& eigenvalues) {
    const double top = eigenvalues.cwiseAbs().maxCoeff();
    const double bottom = eigenvalues.minCoeff();
    const double rounding = 16 * epsilon * top * std::sqrt(static_cast<double>(eigenvalues.size()));
    return {top, std::abs(bottom) <= rounding ? 0 : bottom, std::move(hessian)};
  }
};

}  // namespace mirrorflow
