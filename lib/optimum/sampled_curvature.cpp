#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/optimum/sampled_curvature.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>

namespace mirrorflow {

namespace {

/// Of the largest curvature. A Hessian from differences has errors well below this.
constexpr double negligible_bend = 1e-6;

/// The unit vector of least curvature, among those along which the set extends.
Vector softest_direction(const Geometry& geometry, Matrix hessian) {
  const Vector centre = geometry.primal_of(Vector::Zero(hessian.rows()));
  for (int side = 0; side < 2; ++side) {
    for (Index j = 0; j < hessian.cols(); ++j)
      geometry.drop_idle_part(as_tile(centre), {&hessian(0, j), 1, hessian.rows()});
    hessian.transposeInPlace();
  }
  Vector direction = spectrum(hessian).vectors.col(0);
  geometry.drop_idle_part(as_tile(centre), into(direction));
  return direction;
}

/// The curvature along `direction` if it is negative, else zero. It is measured afresh: near a kink, a
/// Hessian from differences can be indefinite though f is convex, but the slope along a line cannot fall.
double downward_bend(const Objective& objective, const Vector& x, const Vector& direction) {
  Vector image(x.size());
  objective.curvature(as_tile(x), as_tile(direction), into(image));
  const double rounding = 1e-8 * objective.gradient_at(x).norm() / (1 + x.norm());
  return image.dot(direction) < -rounding ? image.dot(direction) : 0;
}

}  // namespace

SampledCurvature sample_curvature(const Objective& objective, const Geometry& geometry, const Vector& from,
                                  const Vector& to) {
  constexpr int points = 32;
  SampledCurvature found;
  const auto counts = [&](double curvature) { return curvature < -negligible_bend * found.largest; };
  for (int k = 0; k <= points + points / 2; ++k) {
    stop_if_interrupted();
    const Vector x = from + (to - from) * k / points;
    if (k > 0 && (from == to || !geometry.contains(x))) break;
    const Matrix hessian = objective.hessian(x);
    if (!hessian.allFinite()) continue;
    const Vector values = eigenvalues(hessian);
    found.largest = std::max(found.largest, values.cwiseAbs().maxCoeff());
    // The Hessian's formula may go on where f has no value, as that of x log(x) does.
    if (!counts(found.negative) && counts(values.minCoeff()) && std::isfinite(objective.value_at(x)))
      found.negative = downward_bend(objective, x, softest_direction(geometry, hessian));
  }
  if (!counts(found.negative)) found.negative = 0;
  return found;
}

bool is_saddle(const Objective& objective, const Geometry& geometry, const Vector& x, double scale) {
  if (!(objective.gradient_at(x).norm() <= 1e-10 * scale * (1 + x.norm()))) return false;
  const Matrix hessian = objective.hessian(x);
  if (!hessian.allFinite() || eigenvalues(hessian).minCoeff() >= -negligible_bend * scale) return false;
  const Vector direction = softest_direction(geometry, hessian);
  const Vector move = 1e-6 * (1 + x.norm()) * direction;
  return downward_bend(objective, x, direction) < -negligible_bend * scale &&
         (geometry.contains(x + move) || geometry.contains(x - move));
}

}  // namespace mirrorflow
