#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/objectives/linear_model.hpp>
#include <mirrorflow/lib/optimum/data_search.hpp>
#include <mirrorflow/lib/problem.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>

namespace mirrorflow {

namespace {

/// The largest curvature at points on the way from `from` to `to`, and a little beyond, where momentum
/// carries.
CurvatureBound sampled_curvature(const Objective& objective, const Geometry& geometry, const Vector& from,
                                 const Vector& to) {
  constexpr int points = 32;
  CurvatureBound bound{.certain = false};
  for (int k = 0; k <= points + points / 2; ++k) {
    stop_if_interrupted();
    const Vector x = from + (to - from) * k / points;
    if (k > 0 && (from == to || !geometry.contains(x))) break;
    const Matrix hessian = objective.hessian(x);
    if (hessian.allFinite())
      bound.largest = std::max(bound.largest, eigenvalues(hessian).cwiseAbs().maxCoeff());
  }
  return bound;
}

/// A Gram matrix is quicker than its rows, but large offsets make its terms cancel between the start and the
/// optimum. Their rounding must not show in the gap.
std::shared_ptr<const Objective> with_sharp_gap(std::shared_ptr<const Objective> objective,
                                                const Vector& start, const Vector& optimum,
                                                const Vector& curvatures) {
  const auto* loss = dynamic_cast<const LinearModel*>(objective.get());
  if (loss == nullptr || !loss->is_quadratic()) return objective;
  const double error = epsilon * curvatures.dot((start - optimum).cwiseAbs2());
  if (error <= 1e-8 * std::abs(loss->value_at(start) - loss->value_at(optimum))) return objective;
  auto by_rows = loss->by_rows();
  return by_rows ? by_rows : objective;
}

}  // namespace

Problem::Problem(std::shared_ptr<const Objective> objective, std::shared_ptr<const Geometry> geometry,
                 const ProblemOptions& options)
    : objective_(std::move(objective)), geometry_(std::move(geometry)) {
  const Index size = objective_->dimension();
  for (const auto& point : {options.start, options.optimum}) {
    if (point && point->size() != size)
      refuse("a point has {} entries; the objective has {} variables", point->size(), size);
  }
  start_ = options.start ? *options.start : geometry_->primal_of(Vector::Zero(size));
  geometry_->check_start(start_);
  if (!std::isfinite(objective_->value_at(start_) + objective_->gradient_at(start_).squaredNorm())) {
    refuse(
        "the objective or its gradient is not finite at the start; choose another x0, or rescale the data");
  }

  auto known = objective_->curvature_bound();
  curvature_ = known ? std::move(*known) : sampled_curvature(*objective_, *geometry_, start_, start_);
  // Not the user's L: writing the computed one into a file must not change the optimum's last bits.
  optimum_ =
      options.optimum ? *options.optimum : find_checked_optimum(*objective_, *geometry_, start_, curvature_);
  if (!known) {
    curvature_ = sampled_curvature(*objective_, *geometry_, start_, optimum_);
    const double scale = curvature_.largest > 0 ? curvature_.largest : 1;
    const bool stationary = objective_->gradient_at(optimum_).norm() <= 1e-10 * scale * (1 + optimum_.norm());
    if (stationary && eigenvalues(objective_->hessian(optimum_)).minCoeff() < -1e-6 * curvature_.largest) {
      refuse(
          "the search for the minimum ends at a saddle or a maximum, so f is not convex; start from another "
          "x0");
    }
  }

  computed_smoothness_ = geometry_->smoothness(curvature_);
  smoothness_ = options.smoothness.value_or(computed_smoothness_);
  const Vector curvatures = curvature_.along_axes(size);
  axis_curvatures_ = curvature_.matrix.size() > 0 ? Vector(curvature_.matrix.diagonal())
                                                  : Vector::Constant(size, curvature_.largest);
  curvature_.matrix = Matrix();
  if (!(smoothness_ > 0 && smoothness_ < infinity)) {
    refuse(
        "the objective has no curvature {} (L = {}), and the default step is 1/(2 sqrt(L)); give a positive "
        "L",
        curvature_.certain ? "on this set" : "between the start and the end of a local search", smoothness_);
  }
  objective_ = with_sharp_gap(objective_, start_, optimum_, curvatures);
  settle_optimum(options.optimum.has_value(), curvatures);
}

void Problem::settle_optimum(bool given, const Vector& curvatures) {
  optimum_dual_ = geometry_->dual_of(optimum_);
  const bool at_kink = !curvature_.certain && is_lowest_kink(*objective_, optimum_);
  optimum_gradient_ = at_kink ? Vector::Zero(dimension()) : objective_->gradient_at(optimum_);
  optimal_value_ = objective_->value_at(optimum_);
  residual_ = geometry_->optimality_residual(optimum_, optimum_gradient_, smoothness_);
  const Vector start_gradient = objective_->gradient_at(start_);
  if (given && !geometry_->contains(optimum_))
    refuse("the given optimum must lie in the {}", geometry_->name());
  if (given && !at_kink) {
    // An optimum with three right digits passes both tests.
    const double fall = std::abs(objective_->value_at(start_) - optimal_value_);
    const double allowed_gain = 1e-2 * fall + 1e-5 * curvatures.dot(optimum_.cwiseAbs2());
    if (!(residual_ <= 1e-3 * (start_gradient.norm() + smoothness_ * optimum_.norm())) ||
        promised_gain(*objective_, *geometry_, optimum_, curvatures) > allowed_gain) {
      refuse(
          "the given optimum is not a minimum: its optimality residual is {:.3g}. Correct it, or leave it "
          "out",
          residual_);
    }
  }
  const auto size_of = [&](const Vector& slope) {
    return slope.cwiseQuotient(curvatures.cwiseSqrt()).norm();
  };
  if (!given &&
      (geometry_->is_whole_space() || size_of(optimum_gradient_) <= 16 * epsilon * size_of(start_gradient)))
    optimum_gradient_.setZero();
  fixed_scale_ = optimum_gradient_.norm() * (optimum_.norm() + start_.norm()) +
                 (objective_->is_quadratic() ? 0 : std::abs(optimal_value_));
}

Problem Problem::rotated() const {
  if (!geometry_->is_rotation_invariant() || basis_.size() > 0) return *this;
  // Small eigenvalues are known only to the rounding of the largest. That must not show in the gap.
  const double error = epsilon * curvature_.largest * optimum_.squaredNorm();
  if (condition_number() > 1e6 && error > 1e-11 * gap(as_tile(start_))[0]) return *this;
  auto found = objective_->rotated();
  if (!found) return *this;
  Problem turned = *this;
  turned.objective_ = found->objective;
  turned.basis_ = std::move(found->axes);
  turned.to_user_ = std::make_shared<const PackedMatrix>(turned.basis_.transpose());
  turned.axis_curvatures_.setConstant(curvature_.largest);
  for (Vector* point : {&turned.start_, &turned.optimum_, &turned.optimum_dual_, &turned.optimum_gradient_}) {
    *point = turned.basis_.transpose() * *point;
  }
  return turned;
}

Lanes Problem::gap(TileIn x) const {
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
  return sum_components(trapezoid, x, gradient, optimum_, optimum_gradient_) / 2;
}

double Problem::gap_resolution(double relative_error) const {
  const Vector size = optimum_.cwiseAbs().cwiseMax(start_.cwiseAbs());
  const double direct = objective_->is_quadratic() ? 0 : 16 * epsilon * std::abs(optimal_value_);
  return relative_error * (relative_error * axis_curvatures_.dot(size.cwiseAbs2()) +
                           optimum_gradient_.norm() * optimum_.norm()) +
         direct;
}

Lanes Problem::value_scale(TileIn x) const {
  const auto term = [](auto v, auto best, auto curvature) { return curvature * (v * v + best * best); };
  return sum_components(term, x, optimum_, axis_curvatures_) + fixed_scale_;
}

Lanes Problem::coupling(Mirrored y) const { return geometry_->coupling_to(optimum_, optimum_dual_, y); }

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
