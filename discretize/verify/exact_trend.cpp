#include <mirrorflow/discretize/verify/exact_trend.hpp>
#include <mirrorflow/discretize/verify/linear_system.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>
#include <mirrorflow/sde/integrator.hpp>

namespace mirrorflow {
namespace {

constexpr double moments_work = 3e8;

/// The state is the mean, the covariance, and the integrals of the quantity's two parts.
class MomentFlow final : public Sde {
 public:
  MomentFlow(const LinearSystem& system, const TimeGrid& grid)
      : system_(system), grid_(grid), n_(system.size()) {}

  Vector initial_state() const override {
    Vector state = Vector::Zero(n_ + n_ * n_ + 2);
    state.head(n_) = system_.start();
    return state;
  }
  NoiseStructure noise() const override { return {}; }
  void diffuse(double /*t*/, TileIn /*x*/, const Increment& /*increment*/, TileOut out) const override {
    out.setZero();
  }
  double work(Index lanes) const override { return static_cast<double>(lanes) * system_.work(); }

  void drift(double t, TileIn states, TileOut out) const override {
    for (Index lane = 0; lane < states.rows(); ++lane)
      out.row(lane) = advanced((t - grid_.start) / grid_.step_size, states.row(lane));
  }

  /// As LinearSystem::advance(), with the quantity's parts last.
  Vector advanced(double step, Vector state) const {
    Vector mean = state.head(n_);
    Matrix covariance = Matrix::Map(&state[n_], n_, n_);
    const auto parts = system_.quantity(mean, covariance);
    system_.advance(step, mean, covariance);
    state << mean, Vector::Map(covariance.data(), n_ * n_), parts[0], parts[1];
    spent_ += system_.work();
    return state;
  }

  double spent() const { return spent_; }

 private:
  const LinearSystem& system_;
  const TimeGrid& grid_;
  Index n_;
  mutable double spent_ = 0;
};

}  // namespace

std::optional<ExactTrend> exact_trend(const Method& method, const LyapunovClaim* claim, const TimeGrid& grid,
                                      const SavePoints& bounds) {
  // The solver's error, and the rounding of the quantity's coefficients, lie a little below this share of its
  // peak.
  constexpr double least_share = 1e-13;
  const std::optional<LinearSystem> system = LinearSystem::of(method, claim, grid);
  const bool is_discrete = method.integrator() == nullptr;
  if (!system || static_cast<double>(grid.steps) * system->work() > (is_discrete ? moments_work : infinity))
    return std::nullopt;
  const MomentFlow moments(*system, grid);
  const auto solver = error_controlled(1e-8, moments_work);
  IntegratorMemory memory;
  Vector state = moments.initial_state();
  ExactTrend exact;
  double peak = 0;
  for (std::size_t k = 1; k < bounds.size() && moments.spent() < moments_work && !exact.is_complete; ++k) {
    stop_if_interrupted();
    const SavePoint& from = bounds[k - 1];
    const SavePoint& to = bounds[k];
    Eigen::Vector2d parts = Eigen::Vector2d::Zero();
    if (is_discrete) {
      for (Index step = from.step; step < to.step; ++step) {
        state = moments.advanced(static_cast<double>(step), state);
        parts += state.tail(2) / static_cast<double>(to.step - from.step);
      }
    } else {
      state.tail(2).setZero();
      solver->step(moments, {from.time, to.time, 1, {to.time - from.time, {nullptr, 1, 0}}}, into(state),
                   memory);
      parts = state.tail(2) / (to.time - from.time);
    }
    if (!parts.allFinite()) break;
    peak = std::max(peak, parts.sum());
    exact.is_complete = parts.sum() < least_share * peak || peak > 1e100;
    if (parts.sum() < least_share * peak) break;
    // A discrete method's quantity was taken before each step.
    const double shift = is_discrete ? grid.step_size : 0;
    exact.whole.add(from.time - shift, to.time - shift, shift, parts.sum());
    exact.noise.add(from.time - shift, to.time - shift, shift, parts[1]);
  }
  return exact;
}

}  // namespace mirrorflow
