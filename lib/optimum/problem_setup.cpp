// What a Problem works out once: its curvature, its optimum and its rotation.
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/linalg/fixed_blocking.hpp>
#include <mirrorflow/lib/optimum/data_search.hpp>
#include <mirrorflow/lib/optimum/sampled_curvature.hpp>
#include <mirrorflow/lib/problem.hpp>

namespace mirrorflow {

namespace {

/// A Gram matrix is quicker than its rows, but large offsets make its terms cancel between the start and the
/// optimum. Their rounding must not show in the gap.
std::shared_ptr<const Objective> with_sharp_gap(std::shared_ptr<const Objective> objective,
                                                const Vector& start, const Vector& optimum,
                                                const Vector& curvatures) {
  if (!objective->is_quadratic()) return objective;
  const double error = epsilon * curvatures.dot((start - optimum).cwiseAbs2());
  if (error <= 1e-8 * std::abs(objective->value_at(start) - objective->value_at(optimum))) return objective;
  auto sharper = objective->without_cancellation();
  return sharper ? sharper : objective;
}

}  // namespace

Problem::Problem(std::shared_ptr<const Objective> objective, std::shared_ptr<const Geometry> geometry,
                 const ProblemOptions& options)
    : objective_(std::move(objective)), geometry_(std::move(geometry)) {
  const FixedBlocking blocking;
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
  curvature_ = known ? std::move(*known) : CurvatureBound{.certain = false};
  optimum_ = options.optimum.value_or(start_);
  if (!options.optimum) search_optimum();
  check_convexity(options.optimum.has_value());

  // Geometries read the matrix as that of a convex function.
  if (curvature_.smallest < 0) curvature_.matrix = Matrix();
  computed_smoothness_ = geometry_->smoothness(curvature_);
  smoothness_ = options.smoothness.value_or(computed_smoothness_);
  if (options.smoothness && !has_smoothness()) refuse("L is {}; give a positive L", smoothness_);
  const Vector curvatures =
      has_smoothness() ? curvature_.along_axes(size) : Vector::Constant(size, curvature_scale());
  axis_curvatures_ = curvature_.matrix.size() > 0 ? Vector(curvature_.matrix.diagonal().cwiseAbs())
                                                  : Vector::Constant(size, curvature_.largest);
  if (has_minimum_) objective_ = with_sharp_gap(objective_, start_, optimum_, curvatures);
  settle_optimum(options.optimum.has_value(), curvatures);
  if (options.optimum && improve_optimum(curvatures)) settle_optimum(false, curvatures);
  curvature_.matrix = Matrix();
}

void Problem::search_optimum() {
  if (curvature_.smallest < 0) {
    has_minimum_ = false;
    why_unsolved_ = fmt::format(
        "the Hessian Q has the eigenvalue {:.6g}, so on the whole space f is not convex, and no minimum is "
        "sought. Make Q positive semidefinite, or give problem.optimum",
        curvature_.smallest);
    return;
  }
  // Not the user's L: writing the computed one into a file must not change the optimum's last bits.
  if (!curvature_.certain)
    curvature_.largest = sample_curvature(*objective_, *geometry_, start_, start_).largest;
  try {
    optimum_ = find_checked_optimum(*objective_, *geometry_, start_, curvature_);
  } catch (const NoMinimum& failure) {
    has_minimum_ = false;
    why_unsolved_ = failure.what();
  }
}

void Problem::check_convexity(bool given) {
  if (!has_minimum_ || (curvature_.certain && curvature_.smallest >= 0)) return;
  const SampledCurvature sampled =
      curvature_.certain ? SampledCurvature{} : sample_curvature(*objective_, *geometry_, start_, optimum_);
  if (!curvature_.certain) curvature_.largest = sampled.largest;
  if (is_saddle(*objective_, *geometry_, optimum_, curvature_.largest)) {
    if (given)
      refuse("the given optimum is not a minimum, but a saddle or a maximum. Correct it, or leave it out");
    has_minimum_ = false;
    optimum_ = start_;
    why_unsolved_ =
        "the search for the minimum ends at a saddle or a maximum, so f is not convex; "
        "give problem.optimum if you know it";
  } else if (sampled.negative < 0 && !given) {
    constexpr Index most_shown = 8;
    why_unsolved_ = fmt::format(
        "f is not convex (it has the curvature {:.3g} at a point), so the minimum that a local search found, "
        "where f = {:.6g}, may not be the lowest. If it is, give problem.optimum{}",
        sampled.negative, objective_->value_at(optimum_),
        dimension() <= most_shown ? fmt::format(" = [{}]", fmt::join(optimum_, ", ")) : "");
  }
}

/// L or, where there is none, the curvature that would undo the slope over the size of the problem.
double Problem::curvature_scale() const {
  if (has_smoothness()) return smoothness_;
  const double slope = objective_->gradient_at(start_).norm();
  const double size = start_.norm() + optimum_.norm();
  return slope > 0 && size > 0 ? slope / size : 1;
}

void Problem::check_given_optimum(const Vector& curvatures) {
  // An optimum with three right digits passes both tests.
  const double fall = std::abs(objective_->value_at(start_) - optimal_value_);
  const double allowed_gain = 1e-2 * fall + 1e-5 * curvatures.dot(optimum_.cwiseAbs2());
  if (residual_ <= 1e-3 * (objective_->gradient_at(start_).norm() + curvature_scale() * optimum_.norm()) &&
      !(promised_gain(*objective_, *geometry_, optimum_, curvatures) > allowed_gain))
    return;
  const auto level = curvature_.certain
                         ? std::nullopt
                         : level_subgradient(*objective_, *geometry_, optimum_, start_, curvature_scale());
  if (!level) {
    refuse(
        "the given optimum is not a minimum: its optimality residual is {:.3g}. Correct it, or leave it out",
        std::isnan(residual_) ? infinity : residual_);
  }
  optimum_gradient_ = geometry_->is_whole_space() ? Vector::Zero(dimension()) : *level;
  residual_ = geometry_->optimality_residual(optimum_, *level, curvature_scale());
}

/// A stiff variable hides another's error from every test on norms, so a search starts from the given point.
bool Problem::improve_optimum(const Vector& curvatures) {
  const double rounding = 1e-13 * std::abs(optimal_value_) + 1e-26 * curvatures.dot(optimum_.cwiseAbs2());
  // Along a faint direction a search gains up to this many times what one step promises.
  const double shortfall = geometry_->is_whole_space() && convexity() > 0
                               ? static_cast<double>(dimension()) * condition_number()
                               : infinity;
  if (dimension() > max_dense_dimension || curvature_.smallest < 0 ||
      !(promised_gain(*objective_, *geometry_, optimum_, curvatures) > rounding / shortfall))
    return false;
  try {
    Vector found = find_checked_optimum(*objective_, *geometry_, optimum_, curvature_);
    if (!(objective_->value_at(found) < optimal_value_ - rounding)) return false;
    optimum_ = std::move(found);
    return true;
  } catch (const NoMinimum&) {
    return false;
  }
}

void Problem::settle_optimum(bool given, const Vector& curvatures) {
  optimum_dual_ = geometry_->dual_of(optimum_);
  const bool at_kink = !curvature_.certain && is_lowest_kink(*objective_, optimum_);
  optimum_gradient_ = at_kink ? Vector::Zero(dimension()) : objective_->gradient_at(optimum_);
  optimal_value_ = objective_->value_at(optimum_);
  residual_ = geometry_->optimality_residual(optimum_, optimum_gradient_, curvature_scale());
  const Vector start_gradient = objective_->gradient_at(start_);
  if (given && !geometry_->contains(optimum_))
    refuse("the given optimum must lie in the {}", geometry_->name());
  if (given && !at_kink) check_given_optimum(curvatures);
  const auto size_of = [&](const Vector& slope) {
    return slope.cwiseQuotient(curvatures.cwiseSqrt()).norm();
  };
  if (!given && has_minimum_ &&
      (geometry_->is_whole_space() || size_of(optimum_gradient_) <= 16 * epsilon * size_of(start_gradient)))
    optimum_gradient_.setZero();
  fixed_scale_ = optimum_gradient_.norm() * (optimum_.norm() + start_.norm()) +
                 (objective_->is_quadratic() && has_minimum_ ? 0 : std::abs(optimal_value_));
}

void Problem::need_optimum(std::string_view who) const {
  if (!is_solved()) refuse("{} needs the optimum, which is not known: {}", who, why_unsolved_);
}

void Problem::refuse_unsolved() const { throw InputError(why_unsolved_); }

void Problem::refuse_smoothness() const { throw InputError(why_no_smoothness()); }

std::string Problem::why_no_smoothness() const {
  if (has_smoothness()) return "";
  const char* sampled = has_minimum_ ? "between the start and the end of a local search" : "at the start";
  return fmt::format("the objective has no curvature {} (L = {}); give a positive L as problem.L",
                     curvature_.certain ? "on this set" : sampled, smoothness_);
}

std::optional<Problem> Problem::about_local_minimum() const {
  if (is_solved() || !has_minimum_) return std::nullopt;
  Problem local = *this;
  local.why_unsolved_.clear();
  return local;
}

Problem Problem::assuming(std::optional<double> smoothness, std::optional<double> convexity,
                          std::shared_ptr<const Geometry> geometry) const {
  Problem assumed = *this;
  assumed.smoothness_ = smoothness.value_or(smoothness_);
  assumed.curvature_.smallest = convexity.value_or(curvature_.smallest);
  if (geometry) assumed.geometry_ = std::move(geometry);
  return assumed;
}

Problem Problem::rotated() const {
  // Without x* there is no telling whether the rounding of another basis would show.
  if (!is_solved()) return *this;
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

}  // namespace mirrorflow
