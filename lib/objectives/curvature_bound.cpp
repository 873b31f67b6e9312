#include <mirrorflow/lib/objectives/curvature_bound.hpp>

namespace mirrorflow {

Vector CurvatureBound::along_axes(Index size) const {
  const double fallback = largest > 0 ? largest : 1;
  const Vector known = matrix.size() > 0 ? Vector(matrix.diagonal()) : diagonal;
  if (known.size() == 0) return Vector::Constant(size, fallback);
  const double weakest = (known.array() > 0).select(known, fallback).minCoeff();
  return known.cwiseMax(weakest);
}

CurvatureBound CurvatureBound::of(Matrix hessian, const Vector& eigenvalues) {
  const double top = eigenvalues.cwiseAbs().maxCoeff();
  const double bottom = eigenvalues.minCoeff();
  const double rounding = 16 * epsilon * top * std::sqrt(static_cast<double>(eigenvalues.size()));
  return {top, std::abs(bottom) <= rounding ? 0 : bottom, std::move(hessian)};
}

}  // namespace mirrorflow
