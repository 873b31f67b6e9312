// Rößler's SRI1W1 (SIAM J. Numer. Anal. 48, 2010). With stages H1 = x, H2, H3, H4 for the diffusion and K for
// the drift,
//
// x+ = x + (f(t, x) + 2 f(t + 3h/4, K)) h/3 + sum over i of g(H_i) (b1_i I1 + b2_i I11/sqrt(h) + b3_i I10/h +
// b4_i I111/h)
//
// where the I are the iterated Itô integrals of one Brownian motion. For additive noise the sum reduces to
// g(t) I10/h + g(t + h) (I1 - I10/h). Additive or diagonal noise. Strong order 1.5, weak order 2; order 2
// without noise. Two drifts a step, and two diffusions if the noise is additive, else eight.

#include <mirrorflow/sde/integrator.hpp>

#include <array>
#include <cmath>

namespace mirrorflow {

namespace {

constexpr std::array stage_times{0.0, 0.25, 1.0, 0.25};
constexpr std::array b1{-1.0, 4.0 / 3, 2.0 / 3, 0.0};
constexpr std::array b2{-1.0, 4.0 / 3, -1.0 / 3, 0.0};
constexpr std::array b3{2.0, -4.0 / 3, -2.0 / 3, 0.0};
constexpr std::array b4{-2.0, 5.0 / 3, -2.0 / 3, 1.0};

class StochasticRungeKutta final : public Integrator {
 public:
  void step(const Sde& sde, const Step& step, TileOut x, IntegratorMemory& memory) const override {
    const double t = step.time;
    const double h = step.size();
    const TileIn dw = step.noise.values;
    Scratch drift(x);
    Scratch change(x);
    Scratch stage(x);
    Scratch weights(dw);
    sde.drift(t, x, drift);
    weights = dw / 2 + step.noise.area;  // I10 / h
    Scratch term(x);
    sde.diffuse(t, x, {h, weights}, term);
    stage = x + 0.75 * h * drift + 1.5 * term;
    sde.drift(t + 0.75 * h, stage, change);
    change = (h / 3) * (drift + 2 * change);
    memory.drift_calls += 2;

    if (sde.noise().kind <= NoiseKind::additive) {
      weights = dw - weights;
      sde.diffuse(step.end, x, {h, weights}, stage);
      x += change + term + stage;
      return;
    }

    Scratch spreads(x.rows(), 3 * x.cols());  // g(H_i) sqrt(h)
    const auto spread = [&](Index i) { return spreads.columns(i * x.cols(), x.cols()); };

    stage = x;
    for (int i = 0; i < 4; ++i) {
      const double time = t + stage_times[i] * h;
      weights = b1[i] * dw + (b2[i] / (2 * std::sqrt(h))) * (dw * dw - h) +
                b3[i] * (dw / 2 + step.noise.area) + (b4[i] / (6 * h)) * dw * (dw * dw - 3 * h);
      sde.diffuse(time, stage, {h, weights}, term);
      change += term;
      if (i == 3) break;
      weights.setConstant(std::sqrt(h));
      sde.diffuse(time, stage, {h, weights}, spread(i));
      if (i == 0) stage = x + (h / 4) * drift + 0.5 * spread(0);
      if (i == 1) stage = x + h * drift - spread(0);
      if (i == 2) stage = x + (h / 4) * drift - 5 * spread(0) + 3 * spread(1) + 0.5 * spread(2);
    }
    x += change;
  }

  double strong_order(NoiseKind noise) const override {
    if (noise == NoiseKind::none) return 2;
    return noise <= NoiseKind::diagonal ? 1.5 : 0;
  }

  bool uses_area() const override { return true; }
  double effort(const Sde& sde) const override { return sde.noise().kind <= NoiseKind::additive ? 3 : 6; }
};

}  // namespace

std::shared_ptr<const Integrator> stochastic_runge_kutta() {
  return std::make_shared<StochasticRungeKutta>();
}

}  // namespace mirrorflow
