#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/geometries/projection.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>

namespace mirrorflow {

namespace {

class Ball final : public ProjectionGeometry {
 public:
  explicit Ball(double radius) : radius_(radius) {}

  std::string name() const override { return "ball"; }
  bool is_rotation_invariant() const override { return true; }

  void to_primal(TileIn y, TileOut w) const override {
    map_tile(w, [](auto v, auto factor) { return v * factor; }, y, shrink_factor(squared_norm(y)));
  }

  std::optional<Expression> primal_formula(const Expression& y) const override {
    return y * (radius_ / sqrt(max(dot(y, y), radius_ * radius_)));
  }

  void primal_slope(Mirrored y, TileIn direction, TileOut out) const override {
    const Lanes length_squared = squared_norm(y.dual);
    const Lanes radial = outside_only(length_squared, dot(y.dual, direction));
    map_tile(
        out, [](auto v, auto dual, auto along, auto factor) { return factor * (v - along * dual); },
        direction, y.dual, radial, shrink_factor(length_squared));
  }

  Lanes noise_trace(Mirrored y, const Vector& variances) const override {
    const Lanes length_squared = squared_norm(y.dual);
    const Lanes radial =
        sum_components([](auto v, auto variance) { return variance * v * v; }, y.dual, variances);
    return shrink_factor(length_squared) * (variances.sum() - outside_only(length_squared, radial));
  }

  void check_start(const Vector& x) const override {
    if (!contains(x)) refuse("its length is {}; it must lie in the ball of radius {}", x.norm(), radius_);
  }

  /// Newton's method on 1/|z(multiplier)| = 1/radius, which after one step rises to its root (Moré and
  /// Sorensen).
  std::optional<Vector> minimize(const QuadraticModel& model) const override {
    // From a centre on the sphere, the multiplier that it implies is close already.
    const bool on_sphere = model.centre.norm() > (1 - 1e-9) * radius_;
    double multiplier =
        on_sphere ? std::max(0.0, -model.gradient.dot(model.centre)) / (radius_ * radius_) : 0;
    Vector z;
    for (int iteration = 0; iteration < 100; ++iteration) {
      Matrix shifted = model.hessian;
      shifted.diagonal().array() += multiplier;
      const auto factors = Cholesky::of(std::move(shifted));
      if (!factors) return std::nullopt;
      z = model.centre - factors->solve(model.gradient + multiplier * model.centre);
      const double excess = z.norm() / radius_ - 1;
      if (excess <= 4 * epsilon && (multiplier == 0 || excess >= (iteration == 0 ? -4 * epsilon : -1e-12)))
        break;
      const double next = std::max(0.0, multiplier + excess * z.squaredNorm() / z.dot(factors->solve(z)));
      if (next == multiplier) break;
      multiplier = next;
    }
    return primal_of(z);
  }

 private:
  Lanes shrink_factor(const Lanes& length_squared) const {
    Lanes factor(length_squared.size());
    for (Index lane = 0; lane < factor.size(); ++lane)
      factor[lane] = radius_ / std::sqrt(at_least(length_squared[lane], radius_ * radius_));
    return factor;
  }

  Lanes outside_only(const Lanes& length_squared, const Lanes& value) const {
    return (length_squared > radius_ * radius_).select(value / length_squared, 0.0);
  }

  double radius_;
};

}  // namespace

std::shared_ptr<const Geometry> ball(double radius) {
  if (!(radius > 1e-150 && radius < 1e150))
    refuse("a ball needs a positive radius, between 1e-150 and 1e150");
  return std::make_shared<Ball>(radius);
}

}  // namespace mirrorflow
