// x+ = x + f(t, x) h + g(t, x) dW
//
// Any noise. Strong order 1/2, or 1 if the noise is additive; weak order 1. One drift and one diffusion a
// step.

#include <mirrorflow/sde/integrators/explicit_integrator.hpp>

namespace mirrorflow {

namespace {

class EulerMaruyama final : public ExplicitIntegrator {
 public:
  Expression next(const Equation& e) const override {
    // The drift comes last, since a lone path waits for it longest.
    return (e.x + e.diffuse(e.t, e.x, e.dw)) + e.h * e.drift(e.t, e.x);
  }

  double strong_order(NoiseKind noise) const override { return noise <= NoiseKind::additive ? 1 : 0.5; }
};

}  // namespace

std::shared_ptr<const Integrator> euler_maruyama() { return std::make_shared<EulerMaruyama>(); }

}  // namespace mirrorflow
