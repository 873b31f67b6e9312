// Every test here compares gains in f, or each variable with its own rounding. A test on a norm of x or of
// the gradient would see only the variable with the largest units.

#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/optimum/search.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>

namespace mirrorflow {

namespace {

/// exp(x) takes one step for each unit of x, and its square overflows from 355 on.
constexpr int most_newton_steps = 400;
/// A loss that flattens exponentially creeps toward a distant edge, with values that no longer matter.
constexpr int creeping_steps = 300;
constexpr double rounding = 16 * epsilon;

class NewtonSearch {
 public:
  explicit NewtonSearch(const Search& search)
      : search_(search), objective_(search.objective), geometry_(search.geometry), x_(search.start) {
    start_value_ = value_ = objective_.value_at(x_);
  }

  std::optional<Vector> run() {
    double least_gain = infinity;
    int idle_steps = 0;
    for (int count = 0; count < most_newton_steps; ++count) {
      stop_if_interrupted();
      const std::optional<Vector> target = propose();
      if (!target) return std::nullopt;
      previous_ = step_;
      step_.move = *target - x_;
      step_.gain = -model_.gradient.dot(step_.move);
      if (!std::isfinite(step_.gain)) break;
      if (count == 0) first_gain_ = std::abs(step_.gain);
      const bool settled = std::abs(step_.gain) <= gain_rounding();
      const bool negligible = std::abs(step_.gain) <= negligible_value() + 1000 * gain_rounding();
      if (!settled && levels_off()) Search::refuse_unbounded();
      move_toward(*target);
      if (!std::isfinite(x_.squaredNorm() + value_)) Search::refuse_unbounded();
      const bool fell = !objective_.is_quadratic() && fall_ > rounding * std::abs(value_);
      idle_steps = fell || std::abs(step_.gain) < least_gain / 2 ? 0 : idle_steps + 1;
      least_gain = std::min(least_gain, std::abs(step_.gain));
      const bool stalled = idle_steps >= 3 || count >= creeping_steps;
      if (!settled && !stalled) continue;
      if (leap()) continue;
      if (negligible) return checked_result();
      if (idle_steps >= 10 && !objective_.is_quadratic()) break;
    }
    if (is_lowest_kink(objective_, x_)) return x_;
    search_.refuse_unsettled();
  }

 private:
  struct Step {
    Vector move;
    double gain = 0;  ///< by the slope alone
  };

  /// The minimiser over the set of the second-order model at x.
  std::optional<Vector> propose() {
    model_.centre = x_;
    model_.gradient = objective_.gradient_at(x_);
    if (!model_.gradient.allFinite()) search_.refuse_unsettled();
    const bool fresh = !objective_.is_quadratic() || model_.hessian.size() == 0;
    if (fresh) {
      model_.hessian = objective_.hessian(x_).unaryExpr([](double v) { return std::isfinite(v) ? v : 0; });
      stiffening_ = Vector::Zero(x_.size());
    }
    const Vector size = x_.cwiseAbs() + epsilon * search_.start.cwiseAbs();
    slope_rounding_ = rounding * (absolute_product(model_.hessian, size) +
                                  (value_ * model_.hessian.diagonal()).cwiseAbs().cwiseSqrt());
    if (!geometry_.is_whole_space()) {
      if (fresh) stiffen();
      return geometry_.minimize(model_);
    }
    if (!search_.curvature.certain && is_saddle_shaped()) return x_ - stiffen().solve(model_.gradient);
    const Vector step = newton_step_of(model_.hessian, model_.gradient);
    // Where the Hessian is singular, the step may leave out a part of the gradient.
    const Vector left_out = model_.gradient + model_.hessian * step;
    const Vector allowed = 16 * slope_rounding_ + 1e-6 * model_.gradient.cwiseAbs() +
                           rounding * absolute_product(model_.hessian, step);
    if (step.allFinite() && step.dot(model_.gradient) <= 0 &&
        (left_out.array().abs() <= allowed.array()).all())
      return x_ + step;
    return x_ - stiffen().solve(model_.gradient);
  }

  bool is_saddle_shaped() const {
    const Vector values = eigenvalues(model_.hessian);
    return values.minCoeff() < -1e-6 * values.maxCoeff();
  }

  /// Makes the model's Hessian positive definite by the least addition to its diagonal that will do.
  /// The addition only slows the search: it does not move its limit.
  Cholesky stiffen() {
    Vector scale = model_.hessian.diagonal().cwiseAbs();
    const double weakest = scale.isZero(0) ? 1 : (scale.array() > 0).select(scale, infinity).minCoeff();
    const Vector keeps_steps_finite = 1e-12 * model_.gradient.array().abs() / (1 + x_.array().abs());
    scale = (scale.array() > 0 || keeps_steps_finite.array() > 0)
                .select(scale.cwiseMax(keeps_steps_finite), 1e-12 * weakest)
                .cwiseMax(1e-280);
    for (double share = 1e-12; share < 1e300; share *= share < 1e3 ? 10 : 1e6) {
      stop_if_interrupted();
      stiffening_ += share * scale;
      model_.hessian.diagonal() += share * scale;
      if (auto factors = Cholesky::of(model_.hessian)) return std::move(*factors);
    }
    search_.refuse_unsettled();
  }

  /// Of the gradient along the step, and of x itself where a constraint holds it against a slope.
  double gain_rounding() const {
    const double held = geometry_.is_whole_space() ? 0 : model_.gradient.cwiseAbs().dot(x_.cwiseAbs());
    return slope_rounding_.dot(step_.move.cwiseAbs()) + rounding * held;
  }

  /// Terms may cancel unseen inside f. They are taken to be of size 1 at most.
  double negligible_value() const {
    return 1e-12 * std::abs(value_) + 1e-16 * std::min(1.0, first_gain_) + 1e-30;
  }

  /// A loss over data squares its residuals after their terms have cancelled.
  double value_rounding(const Vector& point) const {
    const double terms = model_.hessian.diagonal().cwiseAbs().cwiseSqrt().dot(point.cwiseAbs());
    const bool over_data = objective_.finite_sum() != nullptr;
    return rounding * terms * (over_data ? std::sqrt(std::abs(value_)) + rounding * terms : terms);
  }

  /// A function that is not convex may be lower a very long step away by chance. So such a step is walked,
  /// in doubling lengths, only as far as f falls.
  Vector first_dip(Vector target) const {
    double share = (1 + x_.norm()) / step_.move.stableNorm();
    if (!(share > 0 && share < 1e-3)) return target;
    for (double value = value_; share < 1; share *= 2) {
      const double next = objective_.value_at(x_ + share * step_.move);
      if (!(next <= value + negligible_value())) return x_ + share * step_.move;
      value = next;
    }
    return target;
  }

  /// Takes the step, or the best of its halves where it gains much less than the model promised.
  void move_toward(Vector target) {
    if (!search_.curvature.certain && !objective_.is_quadratic()) target = first_dip(std::move(target));
    double value = objective_.value_at(target);
    if (!objective_.is_quadratic()) {
      const double slack = 1e-12 * std::abs(value_) + 1e-3 * std::max(fall_, 0.0);
      const bool doubtful = !(value <= value_ + slack - step_.gain / 10);
      // There are this many halvings from the largest double to the smallest.
      for (int cuts = 0; doubtful && cuts < 2100; ++cuts) {
        Vector nearer = target / 2 + x_ / 2;
        const double nearer_value = objective_.value_at(nearer);
        if (nearer == target || (value <= value_ && !(nearer_value < value))) break;
        target = std::move(nearer);
        value = nearer_value;
      }
      if (!(value <= value_ + slack)) {
        fall_ = 0;
        return;
      }
    }
    x_ = std::move(target);
    fall_ = value_ - value;
    value_ = value;
  }

  /// Where the addition to the Hessian is what kept the step short, looks much further along its line, by
  /// values alone. True if it moved to a better point.
  bool leap() {
    const Vector& step = step_.move;
    if (!(stiffening_.dot(step.cwiseAbs2()) > step.dot(model_.hessian * step) / 10)) return false;
    const Vector origin = x_;
    const double value_before = value_;
    // The sign may be rounding's.
    for (const double sign : {1.0, -1.0}) {
      for (int power = 1; power <= 20; ++power) {
        Vector point = origin + std::ldexp(sign, 2 * power) * step;
        if (geometry_.is_projection()) point = geometry_.primal_of(point);
        if (!geometry_.contains(point)) break;
        const double value = objective_.value_at(point);
        const double tolerance = negligible_value() + value_rounding(point);
        if (!(value <= value_ + tolerance)) break;
        if (value >= value_ - tolerance) continue;
        x_ = std::move(point);
        value_ = value;
      }
    }
    return value_ < value_before;
  }

  /// Toward a minimum the steps shrink as the gains do, and far beyond it f rises. Where f only levels off,
  /// as exp(-x) and 1/x do, neither is so.
  bool levels_off() const {
    if (objective_.is_quadratic() || search_.curvature.smallest > 0 || !(step_.gain > 0)) return false;
    const double growth = step_.move.norm() / previous_.move.norm();
    if (step_.gain > 1e-10 * std::abs(value_) + 1e-7 * std::min(1.0, first_gain_) || growth < 0.97 ||
        step_.gain >= (growth > 1.2 ? 1 : 0.8) * previous_.gain || step_.gain < previous_.gain / 20)
      return false;
    const Vector beyond = x_ + 200 * step_.move;
    return search_.is_open_along(step_.move) && geometry_.contains(beyond) &&
           objective_.gradient_at(beyond).dot(step_.move) <= 1e-6 * step_.gain;
  }

  /// A quadratic that falls along a line seems to settle once x is so large that rounding hides the slope.
  Vector checked_result() const {
    if (objective_.is_quadratic() && objective_.finite_sum() == nullptr &&
        value_rounding(x_) > std::max(1e-3 * (start_value_ - value_), 4 * value_rounding(search_.start)) &&
        search_.is_open_along(x_ - search_.start))
      search_.refuse_unsettled();
    return x_;
  }

  const Search& search_;
  const Objective& objective_;
  const Geometry& geometry_;
  Vector x_;
  double value_ = 0;
  double start_value_ = 0;
  double first_gain_ = 0;
  double fall_ = 0;  // of f, in the last step
  QuadraticModel model_;
  Vector stiffening_;
  Vector slope_rounding_;
  Step step_;
  Step previous_;
};

}  // namespace

std::optional<Vector> newton_minimum(const Search& search) { return NewtonSearch(search).run(); }

}  // namespace mirrorflow
