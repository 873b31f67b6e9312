#pragma once

#include <mirrorflow/lib/random/random.hpp>
#include <mirrorflow/sde/integrator.hpp>

#include <boost/numeric/odeint/stepper/stepper_categories.hpp>
#include <boost/numeric/odeint/util/unwrap_reference.hpp>

#include <cmath>
#include <functional>

namespace mirrorflow {

/// Euler-Maruyama as an Odeint stepper, for the `integrate_*` functions. The system is an Sde and the state
/// is a Tile. Odeint copies its arguments, so pass the SDE with std::cref, and the stepper with std::ref to
/// go on later. On a grid's steps it follows the same paths as a run with the same seed.
class OdeintEulerMaruyama {
 public:
  using state_type = Tile;
  using deriv_type = Tile;
  using value_type = double;
  using time_type = double;
  using order_type = unsigned short;
  using stepper_category = boost::numeric::odeint::stepper_tag;

  OdeintEulerMaruyama(std::uint64_t seed, Index width) : streams_(seed, 0, width, Purpose::increments) {}

  static order_type order() { return 1; }

  void do_step(const Sde& sde, Tile& x, double t, double dt) {
    Scratch noise(x.rows(), sde.noise().drivers);
    sde.noise().kind == NoiseKind::sampled ? streams_.uniforms(noise)
                                           : streams_.normals(noise, std::sqrt(dt));
    rule_->step(sde, {t, t + dt, 1, {dt, noise}}, x, memory_);
  }

 private:
  RandomStreams streams_;
  std::shared_ptr<const Integrator> rule_ = euler_maruyama();
  IntegratorMemory memory_;
};

}  // namespace mirrorflow
