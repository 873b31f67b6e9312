// x+ = x + ((1 - theta) f(t, x) + theta f(t + h, x+)) h + g(t, x) dW
//
// For stiff drifts; stable at any step for theta >= 1/2. Any noise. Strong order 1/2, or 1 if the noise is
// additive; weak order 1. Each iteration of Newton's method takes d slopes of the drift and a d x d solve in
// each lane.

#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>
#include <mirrorflow/lib/tile/lane_solve.hpp>
#include <mirrorflow/sde/integrator.hpp>

namespace mirrorflow {

namespace {

/// Solves z = known + weight f(t, z), starting from z. Lanes that do not converge become NaN.
void solve_stage(const Sde& sde, double t, double weight, TileIn known, TileOut z, IntegratorMemory& memory) {
  const Index width = z.rows();
  const Index size = z.cols();
  Scratch residual(z);
  Scratch move(z);
  Scratch trial(z);
  Scratch jacobian(width, size * size);
  const auto measure = [&](TileIn at) {
    sde.drift(t, at, residual);
    residual = known + weight * residual - at;
    ++memory.drift_calls;
    return squared_norm(residual);
  };
  Lanes error = measure(z);
  Lanes active = error.isFinite().cast<double>();
  Lanes lost = 1 - active;
  for (int iteration = 0; iteration < 100 && active.sum() > 0; ++iteration) {
    stop_if_interrupted();
    for (Index j = 0; j < size; ++j) {
      trial.setZero();
      trial.col(j).setConstant(-weight);
      sde.drift_slope(t, z, trial, jacobian.columns(j * size, size));
      jacobian.col(j * size + j) += 1;
    }
    move = residual;
    solve_in_lanes(jacobian, move);
    const Lanes arrived =
        (squared_norm(move) <= 1e-22 * (squared_norm(z) + squared_norm(known))).cast<double>();
    Lanes length = Lanes::Ones(width);
    Lanes next_error;
    for (int cuts = 0; cuts < 40; ++cuts) {
      add_scaled(z, length, move, trial);
      next_error = measure(trial);
      const Lanes worse = active * (1 - arrived) * (1 - (next_error < error).cast<double>());
      if (worse.sum() == 0) break;
      length *= 1 - worse / 2;
    }
    copy_lanes(active, trial, z);
    error = next_error;
    active *= (1 - arrived) * (error > 1e-31 * squared_norm(known) || error.isNaN()).cast<double>();
  }
  lost += active;
  trial.setConstant(not_a_number);
  copy_lanes(lost, trial, z);
}

class ImplicitEuler final : public Integrator {
 public:
  explicit ImplicitEuler(double theta) : theta_(theta) {}

  void step(const Sde& sde, const Step& step, TileOut x, IntegratorMemory& memory) const override {
    Scratch known(x);
    sde.diffuse(step.time, x, step.noise, known);
    known += x;
    if (theta_ < 1) {
      Scratch drift(x);
      sde.drift(step.time, x, drift);
      known += (1 - theta_) * step.size() * drift;
      ++memory.drift_calls;
    }
    solve_stage(sde, step.end, theta_ * step.size(), known, x, memory);
  }

  double strong_order(NoiseKind noise) const override {
    if (noise == NoiseKind::none && theta_ == 0.5) return 2;
    return noise <= NoiseKind::additive ? 1 : 0.5;
  }

  double effort(const Sde& sde) const override {
    const auto size = static_cast<double>(sde.initial_state().size());
    return 4 * (2 + size) + size * size * size * 32 / sde.work(32);
  }

  /// The Jacobian.
  double extra_memory(const Sde& sde) const override { return std::pow(sde.initial_state().size(), 2); }

 private:
  double theta_;
};

}  // namespace

std::shared_ptr<const Integrator> implicit_euler(double theta) {
  if (!(theta >= 0 && theta <= 1)) refuse("theta must be from 0 to 1");
  return std::make_shared<ImplicitEuler>(theta);
}

}  // namespace mirrorflow
