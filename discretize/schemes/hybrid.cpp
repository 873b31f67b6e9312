// x+ = p = mix(w), and y+ is the dual step with G(p). The talk's ASMD; lazy mirror descent if the flow asks
// at w.
//
// Strong order 1 against the flow; one gradient a step. Its allowance has the whole gradient where the others
// have only the noise, which is why its rate is not optimal.

#include <mirrorflow/discretize/method_kind.hpp>

namespace mirrorflow {

std::shared_ptr<const Scheme> hybrid_scheme() {
  return derived_scheme([](MethodRule& rule) {
    const Expression w = rule.mirror(rule.y);
    rule.x = rule.mix(w);
    rule.y = rule.dual_step(rule.flow().definition().accelerated ? rule.x : w);

    rule.allow_dual_step(rule.last_gradient);
    rule.is_proved = true;
  });
}

MethodKind hybrid_kind() {
  return {.name = "hybrid",
          .aliases = {"asmd"},
          .family = MethodKind::Family::scheme,
          .make = [](const MethodInputs& in) { return discretize(in.flow, hybrid_scheme()); }};
}

}  // namespace mirrorflow
