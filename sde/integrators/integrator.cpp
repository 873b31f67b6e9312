#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/sde/integrator.hpp>

namespace mirrorflow {

namespace {

std::vector<std::pair<std::string, std::shared_ptr<const Integrator>>> integrator_table(NoiseKind noise) {
  return {{"euler-maruyama", euler_maruyama()},
          {"heun", heun()},
          {"milstein", milstein()},
          {"srk", stochastic_runge_kutta()},
          {"implicit-euler", implicit_euler()},
          {"tamed-euler", tamed_euler()},
          {"reference", reference_integrator(noise)}};
}

const char* described(NoiseKind noise) {
  if (noise == NoiseKind::sampled) return "mini-batch noise, which has no Brownian path";
  if (noise == NoiseKind::commutative)
    return "noise that is neither additive nor diagonal (an entry reads a state other than its own)";
  return "noise whose columns do not commute, where it would need Lévy areas, or that has a condition on the "
         "state";
}

}  // namespace

std::shared_ptr<const Integrator> reference_integrator(NoiseKind noise) {
  if (noise == NoiseKind::none) return error_controlled();
  if (noise <= NoiseKind::diagonal) return stochastic_runge_kutta();
  if (noise == NoiseKind::commutative) return milstein();
  return noise == NoiseKind::general ? heun() : euler_maruyama();
}

std::vector<std::string> integrator_names() {
  std::vector<std::string> names;
  for (const auto& entry : integrator_table(NoiseKind::none)) names.push_back(entry.first);
  return names;
}

std::shared_ptr<const Integrator> integrator_named(const std::string& name, NoiseKind noise) {
  std::shared_ptr<const Integrator> found;
  std::vector<std::string> fitting;
  for (const auto& [known, integrator] : integrator_table(noise)) {
    if (known == name) found = integrator;
    if (integrator->strong_order(noise) > 0) fitting.push_back(known);
  }
  if (found && found->strong_order(noise) == 0)
    refuse("{} would lose its order on {}; use one of {}", name, described(noise), listed(fitting));
  return found;
}

Integration::Integration(std::shared_ptr<const Sde> sde, std::shared_ptr<const Integrator> integrator)
    : sde_(std::move(sde)),
      integrator_(std::move(integrator)),
      rule_(integrator_->rule_for(*sde_, sde_->initial_state().size())) {
  if (integrator_->strong_order(sde_->noise().kind) == 0)
    refuse("this integrator does not accept the equation's noise");
}

void Integration::start(double /*t0*/, Index width, MethodState& state) const {
  state.tiles = {repeated(sde_->initial_state(), width)};
}

void Integration::advance(const Step& step, MethodState& state) const {
  if (step.size() == 0) return;
  if (rule_) return rule_->step(step, state.tiles[0], state.gradient_calls);
  integrator_->step(*sde_, step, state.tiles[0], state.solver);
  state.gradient_calls = state.solver.drift_calls;
}

}  // namespace mirrorflow
