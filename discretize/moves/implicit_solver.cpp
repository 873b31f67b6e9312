// The equation is y = T(w(y)), where T is the dual step and w the mirror map. It says that w minimises a
// strongly convex function phi, with condition number 1 + kappa, kappa = L/M.
//
// For a small kappa, a damped iteration gains digits at one gradient each. Otherwise Newton's method solves
// ((1 + nu) I + C P) delta = T - y, with P the slope of the mirror map and C = -dT/dw. Each lane raises its
// shift nu when phi would rise and lowers it when phi falls. A large shift makes the step a mirror descent
// step, which always descends, so the method converges from anywhere.

#include <mirrorflow/discretize/moves/gradient_guess.hpp>
#include <mirrorflow/discretize/moves/implicit_solver.hpp>
#include <mirrorflow/discretize/verify/resolution.hpp>
#include <mirrorflow/lib/tile/finite_difference.hpp>

namespace mirrorflow {

namespace {

constexpr double relative_tolerance = 1e-13;

template <class Condition>
Lanes where(const Condition& condition) {
  return condition.template cast<double>();
}

class Solver {
 public:
  explicit Solver(SchemeStep& step)
      : step_(step),
        geometry_(step.flow.geometry()),
        y_(step.y),
        w_(step.w),
        target_(step.y),
        gain_(step.weights.theta / step.weights.divisor),
        reach_(gain_ * (step.flow.definition().accelerated ? step.weights.theta : 1)),
        kappa_(reach_ * step.flow.problem().smoothness()) {}

  void solve() {
    const bool gentle = kappa_ <= 2 && gain_ * step_.flow.definition().mu <= 0.5;
    const bool guessed = gentle && guess_gradient(step_);
    if (!guessed) step_.ask_at_mix({w_, step_.y}, step_.x);
    Scratch mismatch(y_);
    step_.dual_target(target_);
    const auto update = [](auto& sum, auto target, auto y) {
      sum = {sum[0] + (target - y) * (target - y), sum[1] + y * y};
      return target - y;
    };
    const auto sums = fold_and_map<2>(mismatch, {}, update, target_, step_.y);
    residual_ = sums[0].sqrt();
    scale_ = sums[1].sqrt() + residual_;
    set_tolerance();
    if (!gentle || !iterate(mismatch, guessed) || lost().sum() > 0) {
      drops_idle_part_ = true;
      y_ = step_.y;
      geometry_.to_primal(y_, w_);
      residual_ = evaluate({w_, y_}, target_);
      newton();
    }
    finish();
    remember_gradient(step_);
  }

 private:
  /// No less than what rounding does to the gradient at the last query point.
  void set_tolerance() {
    const Problem& problem = step_.flow.problem();
    tolerance_ = relative_tolerance * scale_ +
                 4 * epsilon * gain_ * (problem.smoothness() * problem.value_scale(step_.p)).sqrt();
  }

  Lanes evaluate(Mirrored trial, TileOut target) {
    step_.ask_at_mix(trial, step_.x);
    step_.dual_target(target);
    if (drops_idle_part_) {
      // On the simplex a long step adds a huge constant to y, which would swamp the digits that matter.
      target -= trial.dual;
      geometry_.drop_idle_part(trial.primal, target);
      target += trial.dual;
    }
    return squared_distance(target, trial.dual).sqrt();
  }

  /// The lanes that began the step alive, and whose trial has no gradient.
  Lanes lost() const {
    if (residual_.allFinite()) return Lanes::Zero(residual_.size());
    return where(!residual_.isFinite() && step_.y.isFinite().rowwise().all());
  }

  /// A failed path has a NaN residual, and so counts as done.
  Lanes unfinished() const { return where(residual_ > tolerance_); }

  /// y += damping (T - y). Each lane takes its damping from its last step (Barzilai and Borwein), since the
  /// mirror map often hides most of the curvature that kappa allows for. False if some lane does not get
  /// there, as where L understates the curvature.
  bool iterate(TileOut mismatch, bool guessed) {
    Lanes damping = Lanes::Constant(y_.rows(), 2 / (2 + kappa_));
    for (int iteration = 0; iteration < 50; ++iteration) {
      const Lanes active = unfinished();
      if (active.sum() == 0 && iteration == 0) y_ = step_.y;
      // A guess never ends the solve.
      if (active.sum() == 0 && (iteration > 0 || !guessed)) return true;
      add_scaled(iteration == 0 ? step_.y : y_, damping * active, mismatch, y_);
      geometry_.to_primal(y_, w_);
      step_.ask_at_mix({w_, y_}, step_.x);
      step_.dual_target(target_);
      const auto update = [](auto& sum, auto target, auto y, auto before) {
        const auto gained = before - (target - y);
        sum = {sum[0] + (target - y) * (target - y), sum[1] + before * gained, sum[2] + gained * gained};
        return target - y;
      };
      const auto sums = fold_and_map<3>(mismatch, {}, update, target_, y_, mismatch);
      residual_ = sums[0].sqrt();
      if ((residual_ - 10 * scale_).maxCoeff() > 0) break;
      damping = (active > 0).select((damping * sums[1] / (sums[2] + 1e-300)).max(0.25).min(2), damping);
    }
    return false;
  }

  void newton() {
    Scratch y(y_);
    Scratch w(y_);
    Scratch target(y_);
    Lanes shift = Lanes::Zero(y_.rows());
    Lanes active = unfinished();
    Lanes least = residual_;
    Lanes fruitless = Lanes::Zero(y_.rows());  // iterations since the residual last fell by half
    Lanes given_up = Lanes::Zero(y_.rows());
    for (int iteration = 0; iteration < 20'000 && active.sum() > 0; ++iteration) {
      newton_step(shift, active, y);
      map_tile(
          y, [](auto move, auto from, auto moves) { return moves != 0 ? from + move : from; }, y, y_, active);
      geometry_.to_primal(y, w);
      const Lanes residual = evaluate({w, y}, target);

      // The trapezoid would give phi's change exactly for a quadratic, but accept a jump to and fro across a
      // sharp bend. More weight on the far end makes each overshoot smaller than the last.
      const auto along = [](auto from, auto target_0, auto target_1, auto w_0, auto w_1) {
        return (from - 0.25 * target_0 - 0.75 * target_1) * (w_1 - w_0);
      };
      const Lanes climb =
          sum_components(along, y_, target_, target, w_, w) + geometry_.coupling({w, y}, {w_, y_});
      const Lanes size = squared_norm(y_).sqrt() + residual_;
      const Lanes accepted =
          active *
          where(climb <= 8 * epsilon * size * (squared_norm(w_).sqrt() + squared_distance(w, w_).sqrt()) +
                             tolerance_ * squared_distance(w, w_).sqrt());
      // The last bit of y moves the residual kappa times as far, so a full step that gains nothing there is
      // the end.
      const Lanes stalled =
          where(shift == 0 && residual > 0.5 * residual_ &&
                residual.max(residual_) <= std::min(16 * epsilon * (1 + kappa_), 1e-3) * size &&
                squared_distance(w, w_).sqrt() <= 64 * epsilon * (size + squared_norm(w_).sqrt()));
      copy_lanes(accepted, y, y_);
      copy_lanes(accepted, w, w_);
      copy_lanes(accepted, target, target_);
      residual_ = (accepted > 0).select(residual, residual_);
      shift = (accepted > 0).select((shift > 0.1).select(shift / 3, 0.0), 4 * shift + 1);
      if ((active * (1 - accepted)).sum() > 0) evaluate({w_, y_}, target_);
      set_tolerance();
      fruitless = active * (residual_ < least / 2).select(0.0, fruitless + 1);
      least = (fruitless == 0).select(residual_, least);
      active *= unfinished() * (1 - stalled) * (1 - at_noise(fruitless));
      given_up = given_up.max(active * is_hopeless(fruitless));
      active *= 1 - given_up;
    }
    evaluate({w_, y_}, target_);
    active = active.max(given_up).max(lost());
    step_.state.note(incident::unsolved, step_.step.number, step_.step.end, active,
                     Lanes::Zero(active.size()));
    y.setConstant(not_a_number);
    copy_lanes(active, y, y_);
  }

  /// Terms may cancel inside the gradient, as in exp(x) - 1 near zero, and leave more error than the
  /// tolerance knows of. A small residual that no longer falls is that error.
  Lanes at_noise(const Lanes& fruitless) {
    constexpr double patience = 12;
    constexpr double small = 1e-9;
    const double longest = fruitless.maxCoeff();
    if (longest < patience) return Lanes::Zero(fruitless.size());
    const Problem& problem = step_.flow.problem();
    // Measuring it takes many values of f, so that is the last resort.
    if (longest >= 2 * patience && !gradient_error_) gradient_error_ = Resolution(problem).gradient;
    return where(fruitless >= patience &&
                 residual_ <= small * usual_size() + gain_ * gradient_error_.value_or(0));
  }

  /// A residual that stays where a gradient in single precision leaves it will not reach the tolerance.
  Lanes is_hopeless(const Lanes& fruitless) const {
    constexpr double patience = 300;
    if (fruitless.maxCoeff() < patience) return Lanes::Zero(fruitless.size());
    return where(fruitless >= patience && residual_ <= 1e-5 * usual_size());
  }

  /// Of the equation's terms, with a gradient as large as those on the way from the start.
  Lanes usual_size() const {
    const Problem& problem = step_.flow.problem();
    return scale_ + gain_ * (problem.is_solved()
                                 ? problem.smoothness() * (problem.start() - problem.optimum()).norm()
                                 : problem.objective().gradient_at(problem.start()).norm());
  }

  /// Conjugate gradients in the inner product of P, in which the system is symmetric.
  void newton_step(const Lanes& shift, Lanes active, TileOut move) {
    Scratch rest(y_);
    Scratch rest_image(y_);
    Scratch direction(y_);
    Scratch direction_image(y_);
    Scratch product(y_);
    move.setZero();
    rest = target_ - y_;
    geometry_.primal_slope({w_, y_}, rest, rest_image);
    direction = rest;
    direction_image = rest_image;
    Lanes error = dot(rest, rest_image);
    const Lanes enough = error * (1e-2 / (1 + kappa_ / (1 + shift))).max(1e-15).square();
    for (Index iteration = 0; iteration < 20 + 4 * y_.cols(); ++iteration) {
      active *= where(error > enough && error > 0);
      if (active.sum() == 0) break;
      apply_curvature(direction_image, product);
      add_scaled(product, 1 + shift, direction, product);
      const Lanes bend = dot(direction_image, product);
      active *= where(bend > 0);
      const Lanes length = (active > 0).select(error / bend, 0.0);
      add_scaled(move, length, direction, move);
      add_scaled(rest, -length, product, rest);
      geometry_.primal_slope({w_, y_}, rest, rest_image);
      const Lanes next_error = dot(rest, rest_image);
      const Lanes carry = (active > 0).select(next_error / error, 0.0);
      add_scaled(rest, carry, direction, direction);
      add_scaled(rest_image, carry, direction_image, direction_image);
      error = next_error;
    }
    // What P does not see, the iteration cannot either; there the system is (1 + nu) I.
    add_scaled(move, 1 / (1 + shift), rest, move);
  }

  /// out = C v.
  void apply_curvature(TileIn v, TileOut out) {
    const MirrorFlow& flow = step_.flow;
    const Objective& objective = flow.problem().objective();
    if (flow.definition().noise.batch > 0) {
      const auto batch = [&](TileIn at, TileOut slope) { flow.noisy_gradient(step_.step, at, at, slope); };
      // One row's loss can bend within a millionth of the length of x.
      directional_difference(batch, step_.p, v, out, objective.is_quadratic() ? 1 : std::sqrt(epsilon));
    } else {
      objective.curvature(step_.p, v, out);
    }
    ++step_.state.gradient_calls;
    if (flow.definition().mu > 0) {
      Scratch bend(v);
      geometry_.dual_slope(step_.p, v, bend);
      out -= flow.definition().mu * bend;
    }
    out *= reach_;
    geometry_.drop_idle_part(w_, out);
  }

  void finish() {
    step_.y = y_;
    step_.state.tiles[dual_error_tile] = residual_;
    double& largest = step_.state.largest_residual;
    for (Index lane = 0; lane < step_.state.live; ++lane) {
      if (residual_[lane] > largest * scale_[lane]) largest = residual_[lane] / scale_[lane];
    }
  }

  SchemeStep& step_;
  const Geometry& geometry_;
  Scratch y_;
  TileOut w_;
  Scratch target_;
  double gain_;   // of G in the dual step
  double reach_;  // of a change of w, through p
  double kappa_;
  bool drops_idle_part_ = false;
  Lanes residual_;
  Lanes scale_;
  Lanes tolerance_;
  std::optional<double> gradient_error_;
};

}  // namespace

void solve_implicit_step(SchemeStep& step) { Solver(step).solve(); }

}  // namespace mirrorflow
