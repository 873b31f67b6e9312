// x+ = x + f h + g dW + (the slope of g dW along g dW)/2 - (Itô's correction) h
//
// Noise that commutes, so that the double integrals reduce to products of increments. Strong and weak
// order 1. One drift, and two slopes of the diffusion if it is diagonal, else one more for each driver.

#include <mirrorflow/sde/integrators/explicit_integrator.hpp>

namespace mirrorflow {

namespace {

class Milstein final : public ExplicitIntegrator {
 public:
  Expression next(const Equation& e) const override {
    const Expression noise = e.diffuse(e.t, e.x, e.dw);
    return e.x + (e.h * (e.drift(e.t, e.x) - e.ito_correction()) + noise + 0.5 * e.diffusion_slope(noise));
  }

  double strong_order(NoiseKind noise) const override { return noise <= NoiseKind::commutative ? 1 : 0; }

  double effort(const Sde& sde) const override {
    return 2 + (sde.noise().kind == NoiseKind::commutative ? static_cast<double>(sde.noise().drivers) : 1);
  }
};

}  // namespace

std::shared_ptr<const Integrator> milstein() { return std::make_shared<Milstein>(); }

}  // namespace mirrorflow
