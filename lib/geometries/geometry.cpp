#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/geometry.hpp>
#include <mirrorflow/lib/tile/finite_difference.hpp>

namespace mirrorflow {

Lanes Geometry::coupling(Mirrored u, Mirrored y) const {
  const auto term = [](auto dual, auto to, auto from) { return dual * (to - from); };
  return potential(u.primal) - potential(y.primal) - sum_components(term, y.dual, u.primal, y.primal);
}

Lanes Geometry::coupling_to(const Vector& u, const Vector& u_dual, Mirrored y) const {
  return coupling({repeated(u, y.dual.rows()), repeated(u_dual, y.dual.rows())}, y);
}

Lanes Geometry::dual_norm_squared(TileIn gradient) const { return squared_norm(gradient); }

void Geometry::primal_slope(Mirrored y, TileIn direction, TileOut out) const {
  directional_difference([&](TileIn at, TileOut w) { to_primal(at, w); }, y.dual, direction, out);
}

void Geometry::dual_slope(TileIn x, TileIn direction, TileOut out) const {
  directional_difference([&](TileIn at, TileOut y) { to_dual(at, y); }, x, direction, out);
}

Lanes Geometry::noise_trace(Mirrored y, const Vector& variances) const {
  Scratch axis(y.dual);
  Scratch slope(y.dual);
  Lanes trace = Lanes::Zero(axis.rows());
  for (Index j = 0; j < axis.cols(); ++j) {
    axis.setZero();
    axis.col(j).setOnes();
    primal_slope(y, axis, slope);
    trace += variances[j] * slope.col(j);
  }
  return trace;
}

void Geometry::dual_of_mix(TileIn mixed, double /*theta*/, Mirrored /*x*/, Mirrored /*w*/,
                           TileOut out) const {
  to_dual(mixed, out);
}

void Geometry::check_start(const Vector& x) const {
  if (!contains(x)) refuse("it must lie in the {}", name());
}

bool Geometry::contains(const Vector& x) const {
  const Vector y = dual_of(x);
  return y.allFinite() && (primal_of(y) - x).norm() <= 1e-12 * x.norm();
}

Lanes Geometry::distance_outside(TileIn x) const {
  Scratch dual(x);
  Scratch back(x);
  to_dual(x, dual);
  to_primal(dual, back);
  const Lanes distance = squared_distance(back, x).sqrt();
  // A point without a dual is outside, unless it only rounded onto the edge, where the dual is infinite.
  return (distance.isNaN() && dual.isNaN().rowwise().any() && x.isFinite().rowwise().all())
      .select(infinity, distance);
}

double Geometry::optimality_residual(const Vector& x, const Vector& gradient, double smoothness) const {
  return smoothness * (x - primal_of(dual_of(x) - gradient / smoothness)).norm();
}

Vector Geometry::primal_of(const Vector& y) const {
  Vector x(y.size());
  to_primal(as_tile(y), into(x));
  return x;
}

Vector Geometry::dual_of(const Vector& x) const {
  Vector y(x.size());
  to_dual(as_tile(x), into(y));
  return y;
}

}  // namespace mirrorflow
