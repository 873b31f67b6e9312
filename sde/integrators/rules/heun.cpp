// z  = x + f(t, x) h + g(t + h/2, x) dW
// x+ = z + (f(t + h, z) - f(t, x)) h/2
//
// The diffusion is taken at the old state, so the limit is Itô's on any noise. Strong order 1 and weak order
// 2 if the noise is additive, else 1/2 and 1; order 2 without noise. Two drifts and one diffusion a step.

#include <mirrorflow/sde/integrators/explicit_integrator.hpp>

namespace mirrorflow {

namespace {

class Heun final : public ExplicitIntegrator {
 public:
  Expression next(const Equation& e) const override {
    const Expression first = e.drift(e.t, e.x);
    const Expression z = e.x + (e.h * first + e.diffuse(e.t + e.h / 2, e.x, e.dw));
    return z + (e.h / 2) * (e.drift(e.t_next, z) - first);
  }

  double strong_order(NoiseKind noise) const override {
    if (noise == NoiseKind::none) return 2;
    return noise == NoiseKind::additive ? 1 : 0.5;
  }

  double effort(const Sde& /*sde*/) const override { return 1.7; }
};

}  // namespace

std::shared_ptr<const Integrator> heun() { return std::make_shared<Heun>(); }

}  // namespace mirrorflow
