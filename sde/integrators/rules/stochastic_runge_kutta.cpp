// Rößler's SRI1W1 (SIAM J. Numer. Anal. 48, 2010). With stages H1 = x, H2, H3, H4 for the diffusion and K for
// the drift,
//
// x+ = x + (f(t, x) + 2 f(t + 3h/4, K)) h/3 + sum over i of g(H_i) (b1_i I1 + b2_i I11/sqrt(h) + b3_i I10/h +
// b4_i I111/h)
//
// where the I are the iterated Itô integrals of one Brownian motion. For additive noise the sum reduces to
// g(t) I10/h + g(t + h) (I1 - I10/h). Additive or diagonal noise. Strong order 1.5. Weak order 2 if g is
// affine in x, else 1.5; order 2 without noise. Two drifts a step, and two diffusions if the noise is
// additive, else eight.

#include <mirrorflow/sde/integrators/explicit_integrator.hpp>

#include <array>
#include <cmath>

namespace mirrorflow {

namespace {

constexpr std::array stage_times{0.0, 0.25, 1.0, 0.25};
constexpr std::array b1{-1.0, 4.0 / 3, 2.0 / 3, 0.0};
constexpr std::array b2{-1.0, 4.0 / 3, -1.0 / 3, 0.0};
constexpr std::array b3{2.0, -4.0 / 3, -2.0 / 3, 0.0};
constexpr std::array b4{-2.0, 5.0 / 3, -2.0 / 3, 1.0};

class StochasticRungeKutta final : public ExplicitIntegrator {
 public:
  Expression next(const Equation& e) const override {
    const Expression drift = e.drift(e.t, e.x);
    const Expression i10 = 0.5 * e.dw + e.area;  // over h
    const Expression early = e.diffuse(e.t, e.x, i10);
    const Expression stage = e.x + (0.75 * e.h * drift + 1.5 * early);
    Expression change = (e.h / 3) * (drift + 2 * e.drift(e.t + 0.75 * e.h, stage));
    if (e.noise <= NoiseKind::additive) return e.x + (change + early + e.diffuse(e.t_next, e.x, e.dw - i10));

    const auto time = [&](int i) { return e.t + stage_times[i] * e.h; };
    std::array<Expression, 4> stages{e.x};
    const auto spread = [&](int i) { return e.diffuse(time(i), stages[i], sqrt(e.h)); };
    stages[1] = e.x + (e.h / 4) * drift + 0.5 * spread(0);
    stages[2] = e.x + e.h * drift - spread(0);
    stages[3] = e.x + (e.h / 4) * drift - 5 * spread(0) + 3 * spread(1) + 0.5 * spread(2);
    const Expression i11 = e.dw * e.dw - e.h;                // times 2
    const Expression i111 = e.dw * (e.dw * e.dw - 3 * e.h);  // times 6
    for (int i = 0; i < 4; ++i) {
      const Expression weights =
          b1[i] * e.dw + b2[i] / (2 * sqrt(e.h)) * i11 + (b3[i] * i10 + b4[i] / (6 * e.h) * i111);
      change = change + e.diffuse(time(i), stages[i], weights);
    }
    return e.x + change;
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
