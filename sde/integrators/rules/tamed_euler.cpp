// x+ = x + f h / (1 + h |f|) + g dW          (Hutzenthaler, Jentzen and Kloeden, 2012)
//
// For drifts that grow faster than linearly, where Euler's paths blow up. Any noise. Strong order 1/2, or 1
// if the noise is additive; weak order 1. One drift and one diffusion a step.

#include <mirrorflow/sde/integrators/explicit_integrator.hpp>

namespace mirrorflow {

namespace {

class TamedEuler final : public ExplicitIntegrator {
 public:
  Expression next(const Equation& e) const override {
    const Expression drift = e.drift(e.t, e.x);
    return e.x + (e.h / (1 + e.h * norm(drift)) * drift + e.diffuse(e.t, e.x, e.dw));
  }

  double strong_order(NoiseKind noise) const override { return noise <= NoiseKind::additive ? 1 : 0.5; }
};

}  // namespace

std::shared_ptr<const Integrator> tamed_euler() { return std::make_shared<TamedEuler>(); }

}  // namespace mirrorflow
