// x+ = x + f h / (1 + h |f|) + g dW          (Hutzenthaler, Jentzen and Kloeden, 2012)
//
// For drifts that grow faster than linearly, where Euler's paths blow up. Any noise. Strong order 1/2, or 1
// if the noise is additive; weak order 1. One drift and one diffusion a step.

#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/sde/integrator.hpp>

namespace mirrorflow {

namespace {

class TamedEuler final : public Integrator {
 public:
  void step(const Sde& sde, const Step& step, TileOut x, IntegratorMemory& memory) const override {
    Scratch drift(x);
    Scratch noise(x);
    sde.drift(step.time, x, drift);
    sde.diffuse(step.time, x, step.noise, noise);
    x += noise;
    add_scaled(x, step.size() / (1 + step.size() * squared_norm(drift).sqrt()), drift, x);
    ++memory.drift_calls;
  }

  double strong_order(NoiseKind noise) const override { return noise <= NoiseKind::additive ? 1 : 0.5; }
};

}  // namespace

std::shared_ptr<const Integrator> tamed_euler() { return std::make_shared<TamedEuler>(); }

}  // namespace mirrorflow
