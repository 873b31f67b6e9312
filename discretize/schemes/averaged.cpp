// p = mix(w), y+ is the dual step with G(p), and x+ = mix(w+).
//
// Needs an accelerated flow and M > L. Strong order 1 against the flow; one gradient a step. It has the rate
// of three-sequence, and its one-step inequality holds on every geometry.

#include <mirrorflow/discretize/method_kind.hpp>

namespace mirrorflow {

std::shared_ptr<const Scheme> averaged_scheme() {
  return derived_scheme([](MethodRule& rule) {
    rule.y = rule.dual_step(rule.mix(rule.mirror(rule.y)));
    rule.x = rule.mix(rule.mirror(rule.y));

    rule.allow_accelerated_step();
    rule.needs_acceleration = rule.is_proved = true;
  });
}

MethodKind averaged_kind() {
  return {.name = "averaged", .family = MethodKind::Family::scheme, .make = [](const MethodInputs& in) {
            return discretize(in.flow, averaged_scheme());
          }};
}

}  // namespace mirrorflow
