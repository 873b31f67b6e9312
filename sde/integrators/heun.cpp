// z  = x + f(t, x) h + g(t + h/2, x) dW
// x+ = z + (f(t + h, z) - f(t, x)) h/2
//
// The diffusion is taken at the old state, so the limit is Itô's on any noise. Strong order 1 and weak order
// 2 if the noise is additive, else 1/2 and 1; order 2 without noise. Two drifts and one diffusion a step.

#include <mirrorflow/sde/integrator.hpp>

namespace mirrorflow {

namespace {

class Heun final : public Integrator {
 public:
  void step(const Sde& sde, const Step& step, TileOut x, IntegratorMemory& memory) const override {
    const double h = step.size();
    Scratch first(x);
    Scratch work(x);
    sde.drift(step.time, x, first);
    sde.diffuse(step.time + h / 2, x, step.noise, work);
    x += h * first + work;
    sde.drift(step.end, x, work);
    x += (h / 2) * (work - first);
    memory.drift_calls += 2;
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
