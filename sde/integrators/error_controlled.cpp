// As many inner steps as the tolerance asks, for an equation without noise. They are those of Odeint's
// Dormand-Prince 5(4) pair or, where the equation is stiff, of a Rosenbrock method. Now and then the rule
// that is not in use tries a step of the length at which it would be the cheaper one, and takes over if that
// passes.

#include <mirrorflow/lib/system/interrupt.hpp>
#include <mirrorflow/sde/integrator.hpp>
#include <mirrorflow/sde/integrators/rosenbrock.hpp>

#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>

#include <bit>
#include <utility>

namespace mirrorflow {

namespace {

constexpr double usual_most_work = 3e9;
constexpr double usual_drifts_a_step = 1000;
constexpr Index most_stiff_states = 2000;
/// A solver has stalled if this many attempts gain under a thousandth of a step, and are not gaining speed.
constexpr int attempts_a_watch = 20'000;
/// Below this size numbers lose digits.
constexpr double least_size = 1e-290;

/// One path over one step of the grid.
class Solve {
 public:
  Solve(const Sde& sde, const Step& step, double tolerance, const Vector& start, IntegratorMemory& memory)
      : sde_(sde),
        step_(step),
        tolerance_(tolerance),
        memory_(memory),
        t_(step.time),
        x_(start.begin(), start.end()),
        slope_(x_),
        next_(x_),
        next_slope_(x_),
        error_(x_),
        start_(start),
        rounding_(Eigen::ArrayXd::Zero(start.size())),
        roughness_(rounding_) {
    drift(x_, slope_, t_);
    memory.largest_drift.resize(x_.size());
    note_drift();
    if (!(memory.next_size > 0)) memory.next_size = step.size();
  }

  /// NaN if it cannot get there within this many drifts since the run began.
  Vector to_the_end(const std::function<double()>& most_drifts) {
    double watched_time = t_;
    double last_gain = 0;
    for (int attempts = 1; t_ < step_.end; ++attempts) {
      if (!attempt(attempts)) break;
      if (attempts % 32 == 0) {
        stop_if_interrupted();
        if (memory_.drift_calls > most_drifts()) break;
      }
      if (attempts % attempts_a_watch != 0) continue;
      const double gain = t_ - std::exchange(watched_time, t_);
      if (gain < 1e-3 * step_.size() && gain < 1.5 * last_gain) break;
      last_gain = gain;
    }
    return t_ < step_.end ? Vector(Vector::Constant(size(), not_a_number)) : Vector(view(x_));
  }

 private:
  using State = std::vector<double>;

  static Eigen::Map<Eigen::ArrayXd> view(State& state) { return {state.data(), std::ssize(state)}; }
  Index size() const { return std::ssize(x_); }

  void drift(const State& at, State& out, double t) {
    sde_.drift(t, {at.data(), 1, size()}, {out.data(), 1, size()});
    ++memory_.drift_calls;
  }

  /// The work of a Rosenbrock step over that of an explicit one.
  double stiff_effort() {
    const auto n = static_cast<double>(size());
    if (stiff_effort_ == 0)
      stiff_effort_ = 3 + (2 * sde_.work(size()) + n * n * (3 + n / 60)) / (6 * sde_.work(1));
    return stiff_effort_;
  }

  /// False if no step can be taken from here.
  bool attempt(int number) {
    const double left = step_.end - t_;
    const double shortest = 8 * epsilon * std::max(std::abs(t_), 1e-6 * step_.size());
    const double h = left / std::ceil(left / std::max(memory_.next_size, shortest));
    if (number % 8 == 0) measure_rounding();
    if (++memory_.since_race > 16 && race(h, left)) return true;
    const double excess = try_step(memory_.stiff, h);
    const double factor = std::clamp(0.9 * std::pow(excess, memory_.stiff ? -0.25 : -0.2), 0.2, 5.0);
    if (excess <= 1) {
      // A step that the grid cut short says nothing against the size before it.
      memory_.next_size = std::max(factor * h, factor >= 1 ? memory_.next_size : 0);
    } else {
      memory_.next_size = factor * h;
      if (!memory_.stiff && std::isfinite(excess)) measure_roughness(h);
      if (h > shortest) return true;
      if (!std::isfinite(excess) || !crosses_a_switch(h)) return false;
    }
    accept(h);
    return true;
  }

  /// Whether the other rule has taken a step, and taken over.
  bool race(double h, double left) {
    if (size() > most_stiff_states || (!memory_.stiff && 4 * h > left)) return false;
    const double effort = stiff_effort();
    if (!memory_.stiff && (memory_.since_race < 16 * effort || h * effort > left)) return false;
    memory_.since_race = 0;
    const double rival = memory_.stiff ? h / effort : std::min(left, 2 * h * effort);
    if (try_step(!memory_.stiff, rival) > 1) return false;
    memory_.stiff = !memory_.stiff;
    memory_.next_size = rival;
    accept(rival);
    return true;
  }

  /// The largest of the components' errors, over what each may have.
  double try_step(bool stiff, double h) {
    if (stiff) {
      const TriedStep tried = rosenbrock_step(sde_, t_, h, view(x_), view(slope_));
      view(next_) = tried.state;
      view(error_) = tried.error;
      drift(next_, next_slope_, t_ + h);
      memory_.drift_calls += 6 * stiff_effort() - 1;
    } else {
      explicit_.do_step([this](const State& at, State& out, double t) { drift(at, out, t); }, x_, slope_, t_,
                        next_, next_slope_, h, error_);
    }
    if (!view(next_).allFinite() || !view(next_slope_).allFinite() || !view(error_).allFinite())
      return infinity;
    double excess = 0;
    for (Index j = 0; j < size(); ++j) excess = std::max(excess, std::abs(error_[j]) / allowed(j, h));
    return excess;
  }

  double allowed(Index j, double h) const {
    return tolerance_ * std::max(std::abs(x_[j]), std::abs(next_[j])) +
           std::min(h * rounding_[j], most_rounding_) + (memory_.stiff ? 0 : h * roughness_[j]) + least_size;
  }

  /// A component that is a small difference of large terms can be no more exact than they are. Shaking the
  /// last digits of the state and of t shows by how much.
  void measure_rounding() {
    rounding_.setZero();
    for (int shake = 0; shake < 2; ++shake) {
      for (Index j = 0; j < size(); ++j) {
        const double sign =
            std::popcount(static_cast<std::uint64_t>(j + 1) * (shake == 0 ? 1 : 2654435761U)) % 2;
        next_[j] = x_[j] * (1 + (sign - 0.4) * 8 * epsilon * (1 + static_cast<double>(j % 3)));
      }
      drift(next_, next_slope_, t_ * (1 + 4 * shake * epsilon));
      rounding_ = rounding_.max((view(next_slope_) - view(slope_)).abs());
    }
    rounding_ = rounding_.isFinite().select(rounding_, 0.0);
    // A stiff step damps that rounding, and a switch between the two points is none.
    most_rounding_ = tolerance_ * view(x_).abs().maxCoeff();
  }

  /// Where terms of a fixed size cancel, as in exp(x) - 1 near zero, the drift is a staircase, and shaking
  /// shows nothing. But two rejected steps do: the error falls only like h. Stairs that are negligible beside
  /// what the drift has been are rounding.
  void measure_roughness(double h) {
    const Eigen::ArrayXd rate = view(error_).abs() / h;
    if (rejected_rate_.size() > 0) {
      const auto largest = view(memory_.largest_drift);
      const auto is_rounding = rate > std::sqrt(h / rejected_size_) * rejected_rate_ &&
                               rate < tolerance_ * largest + 8 * epsilon * largest.maxCoeff();
      roughness_ = is_rounding.select(roughness_.max(4 * rate), roughness_);
    }
    rejected_rate_ = rate;
    rejected_size_ = h;
  }

  void note_drift() { view(memory_.largest_drift) = view(memory_.largest_drift).max(view(slope_).abs()); }

  /// No step is short enough for a component that runs out to zero, or is zero until its drift is switched
  /// on. Unlike at a pole, its error is negligible beside what it was or will soon be.
  bool crosses_a_switch(double h) {
    State later = x_;
    drift(next_, later, std::min(t_ + 1e6 * h, step_.end));
    for (Index j = 0; j < size(); ++j) {
      if (!(std::abs(error_[j]) <=
            allowed(j, h) + 4 * h * std::abs(later[j]) + tolerance_ * std::abs(start_[j])))
        return false;
    }
    return true;
  }

  void accept(double h) {
    t_ = h >= step_.end - t_ ? step_.end : t_ + h;
    x_.swap(next_);
    slope_.swap(next_slope_);
    rejected_rate_.resize(0);
    note_drift();
  }

  const Sde& sde_;
  const Step& step_;
  double tolerance_;
  IntegratorMemory& memory_;
  boost::numeric::odeint::runge_kutta_dopri5<State> explicit_;
  double stiff_effort_ = 0;
  double t_;
  State x_;
  State slope_;
  State next_;
  State next_slope_;
  State error_;
  const Vector& start_;
  Eigen::ArrayXd rounding_;
  double most_rounding_ = 0;
  Eigen::ArrayXd roughness_;
  Eigen::ArrayXd rejected_rate_;  // the error over h of the last attempt, if that failed
  double rejected_size_ = 0;
};

class ErrorControlled final : public Integrator {
 public:
  ErrorControlled(double tolerance, std::optional<double> most_work)
      : tolerance_(tolerance), most_work_(most_work) {}

  void step(const Sde& sde, const Step& step, TileOut x, IntegratorMemory& memory) const override {
    const auto most_drifts = [&] {
      return most_work_.value_or(usual_most_work) / sde.work(1) +
             (most_work_ ? 0 : usual_drifts_a_step * static_cast<double>(step.number));
    };
    Vector start;
    Vector end;
    for (Index lane = 0; lane < x.rows(); ++lane) {
      // Without noise the lanes are mostly the same path.
      if (lane == 0 || (x.row(lane).transpose() != start.array()).any()) {
        start = x.row(lane);
        end = start.allFinite() ? Solve(sde, step, tolerance_, start, memory).to_the_end(most_drifts) : start;
      }
      x.row(lane) = end;
    }
  }

  double strong_order(NoiseKind noise) const override { return noise == NoiseKind::none ? 5 : 0; }
  double tolerance() const override { return tolerance_; }
  double effort(const Sde& /*sde*/) const override { return 12; }

 private:
  double tolerance_;
  std::optional<double> most_work_;
};

}  // namespace

std::shared_ptr<const Integrator> error_controlled(double tolerance, std::optional<double> most_work) {
  return std::make_shared<ErrorControlled>(tolerance, most_work);
}

}  // namespace mirrorflow
