// x+ = x + f(t, x) h + g(t, x) dW
//
// Any noise. Strong order 1/2, or 1 if the noise is additive; weak order 1. One drift and one diffusion a
// step.

#include <mirrorflow/sde/integrator.hpp>

namespace mirrorflow {

namespace {

class EulerMaruyama final : public Integrator {
 public:
  void step(const Sde& sde, const Step& step, TileOut x, IntegratorMemory& memory) const override {
    Scratch drift(x);
    Scratch noise(x);
    sde.drift(step.time, x, drift);
    sde.diffuse(step.time, x, step.noise, noise);
    x += step.size() * drift + noise;
    ++memory.drift_calls;
  }

  double strong_order(NoiseKind noise) const override { return noise <= NoiseKind::additive ? 1 : 0.5; }
};

}  // namespace

std::shared_ptr<const Integrator> euler_maruyama() { return std::make_shared<EulerMaruyama>(); }

}  // namespace mirrorflow
