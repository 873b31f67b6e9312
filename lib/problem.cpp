#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/problem.hpp>

namespace mirrorflow {

Lanes Problem::value(TileIn x) const {
  if (is_solved() && objective_->is_quadratic()) return gap(x) + optimal_value_;
  return objective_->value(x);
}

Lanes Problem::gap(TileIn x) const {
  if (!is_solved()) refuse_unsolved();
  if (!objective_->is_quadratic()) return objective_->value(x) - optimal_value_;
  Scratch offset(x);
  Scratch image(x);
  map_tile(offset, [](auto v, auto best) { return v - best; }, x, optimum_);
  objective_->curvature(x, offset, image);
  return sum_components([](auto v, auto qv, auto slope) { return v * (0.5 * qv + slope); }, offset, image,
                        optimum_gradient_);
}

Lanes Problem::gap(TileIn x, TileIn gradient) const {
  if (!objective_->is_quadratic()) return gap(x);
  const auto trapezoid = [](auto v, auto slope, auto best, auto best_slope) {
    return (v - best) * (slope + best_slope);
  };
  return sum_components(trapezoid, x, gradient, optimum(), optimum_gradient_) / 2;
}

double Problem::gap_resolution(double relative_error) const {
  const Vector size = optimum().cwiseAbs().cwiseMax(start_.cwiseAbs());
  const double direct = objective_->is_quadratic() ? 0 : 16 * epsilon * std::abs(optimal_value_);
  return relative_error * (relative_error * axis_curvatures_.dot(size.cwiseAbs2()) +
                           optimum_gradient_.norm() * optimum_.norm()) +
         direct;
}

Lanes Problem::value_scale(TileIn x) const {
  const auto term = [](auto v, auto best, auto curvature) { return curvature * (v * v + best * best); };
  return sum_components(term, x, optimum_, axis_curvatures_) + fixed_scale_;
}

Lanes Problem::coupling(Mirrored y) const { return geometry_->coupling_to(optimum(), optimum_dual_, y); }

void Problem::to_user_basis(TileIn working, TileOut out) const {
  if (basis_.size() == 0) {
    out = working;
  } else {
    to_user_->multiply(working, out);
  }
}

Vector Problem::in_user_basis(const Vector& working) const {
  return basis_.size() == 0 ? working : Vector(basis_ * working);
}

}  // namespace mirrorflow
