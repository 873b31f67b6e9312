// x+ = x + f h + g dW + (the slope of g dW along g dW)/2 - (Itô's correction) h
//
// Noise that commutes, so that the double integrals reduce to products of increments. Strong and weak
// order 1. One drift, and two slopes of the diffusion if it is diagonal, else one more for each driver.

#include <mirrorflow/sde/integrator.hpp>

namespace mirrorflow {

namespace {

class Milstein final : public Integrator {
 public:
  void step(const Sde& sde, const Step& step, TileOut x, IntegratorMemory& memory) const override {
    Scratch drift(x);
    Scratch noise(x);
    Scratch bend(x);
    Scratch correction(x);
    sde.drift(step.time, x, drift);
    sde.diffuse(step.time, x, step.noise, noise);
    sde.diffusion_slope(step.time, x, noise, step.noise, bend);
    sde.ito_correction(step.time, x, correction);
    x += step.size() * (drift - correction) + noise + bend / 2;
    ++memory.drift_calls;
  }

  double strong_order(NoiseKind noise) const override { return noise <= NoiseKind::commutative ? 1 : 0; }

  double effort(const Sde& sde) const override {
    return 2 + (sde.noise().kind == NoiseKind::commutative ? static_cast<double>(sde.noise().drivers) : 1);
  }
};

}  // namespace

std::shared_ptr<const Integrator> milstein() { return std::make_shared<Milstein>(); }

}  // namespace mirrorflow
