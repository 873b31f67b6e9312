// Odeint's Dormand-Prince 5(4) pair, with as many inner steps as the tolerance asks. No noise.

#include <mirrorflow/sde/integrator.hpp>

#include <boost/numeric/odeint/stepper/controlled_runge_kutta.hpp>
#include <boost/numeric/odeint/stepper/generation.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>

namespace mirrorflow {

namespace {

namespace odeint = boost::numeric::odeint;

class ErrorControlled final : public Integrator {
 public:
  explicit ErrorControlled(double tolerance) : tolerance_(tolerance) {}

  void step(const Sde& sde, const Step& step, TileOut x, IntegratorMemory& memory) const override {
    using State = std::vector<double>;
    State state(x.data(), x.data() + x.size());
    State next(state.size());
    State slope(state.size());
    State next_slope(state.size());
    const auto system = [&](const State& at, State& out, double t) {
      sde.drift(t, {at.data(), x.rows(), x.cols()}, {out.data(), x.rows(), x.cols()});
      ++memory.drift_calls;
    };
    // The absolute part follows the size of the state, so that the units do not matter.
    const double size = x.abs().maxCoeff();
    auto stepper = odeint::make_controlled(1e-3 * tolerance_ * (size > 0 ? size + 1e-280 : 1), tolerance_,
                                           odeint::runge_kutta_dopri5<State>());
    double t = step.time;
    double proposed = memory.next_size > 0 ? memory.next_size : step.size();
    system(state, slope, t);
    while (t < step.end && proposed > 4 * epsilon * std::max(std::abs(t), step.size()) && x.allFinite()) {
      const double left = step.end - t;
      const double pieces = std::ceil(left / proposed);
      const double from = t;
      double h = left / pieces;
      if (stepper.try_step(system, state, slope, t, next, next_slope, h) == odeint::fail) {
        proposed = h;
      } else if (!TileIn(next_slope.data(), x.size(), 1).allFinite()) {
        // Odeint takes a NaN error for a small one.
        t = from;
        proposed = left / pieces / 4;
      } else {
        state.swap(next);
        slope.swap(next_slope);
        proposed = std::max(proposed, h);
        if (pieces == 1) t = step.end;
      }
    }
    memory.next_size = proposed;
    x = TileIn(state.data(), x.rows(), x.cols());
    if (t < step.end) x.setConstant(not_a_number);
  }

  double strong_order(NoiseKind noise) const override { return noise == NoiseKind::none ? 5 : 0; }
  double tolerance() const override { return tolerance_; }

 private:
  double tolerance_;
};

}  // namespace

std::shared_ptr<const Integrator> error_controlled(double tolerance) {
  return std::make_shared<ErrorControlled>(tolerance);
}

}  // namespace mirrorflow
