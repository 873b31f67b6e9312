#include <mirrorflow/discretize/kinds/catalog.hpp>
#include <mirrorflow/sde/integrator.hpp>

namespace mirrorflow {

std::deque<MethodKind> integrator_kinds() {
  std::deque<MethodKind> kinds;
  for (const std::string& name : integrator_names()) {
    const auto make = [name](const MethodInputs& in) {
      return integrate(in.sde, integrator_named(name, in.sde->noise().kind));
    };
    kinds.push_back({.name = name, .family = MethodKind::Family::integrator, .make = make});
  }

  MethodKind& implicit = *std::ranges::find(kinds, "implicit-euler", &MethodKind::name);
  implicit.settings = {{.name = "theta", .usual = [](const Model&) { return PowerLaw{1}; }}};
  implicit.make = [](const MethodInputs& in) {
    return integrate(in.sde, implicit_euler(in.number("theta")));
  };

  MethodKind& reference = *std::ranges::find(kinds, "reference", &MethodKind::name);
  reference.make = [usual = reference.make](const MethodInputs& in) {
    // A flow oscillates, and its noise moves only Y, so the drift's order counts for more than the noise's.
    return in.flow && in.flow->definition().noise.sigma ? integrate(in.sde, heun()) : usual(in);
  };
  return kinds;
}

}  // namespace mirrorflow
