// p = mix(w), y+ is the dual step with G(p), and x+ is the mirror image of grad h(p) - G(p)/M. The talk's
// ASMD3.
//
// Needs an accelerated flow and M > L. Strong order 1 against the flow; one gradient and two mirror maps a
// step. Its one-step inequality is a theorem only for the derived M, and where the mirror map is a
// projection.

#include <mirrorflow/discretize/method_kind.hpp>

namespace mirrorflow {

std::shared_ptr<const Scheme> three_sequence_scheme(const std::optional<Expression>& inverse_step) {
  return derived_scheme([inverse_step](MethodRule& rule) {
    const Expression m =
        inverse_step ? rule.positive(*inverse_step, "three-sequence's M") : MethodRule::number("M");
    const Expression p = rule.mix(rule.mirror(rule.y));
    rule.y = rule.dual_step(p);
    rule.x = rule.mirror(rule.dual(p) - (1 / m) * rule.noisy_gradient(p));

    rule.allow_accelerated_step();
    if (inverse_step || !rule.flow().geometry().is_projection()) rule.is_theorem = 0;
    rule.follows_flow = !inverse_step;
    rule.needs_acceleration = rule.is_proved = true;
  });
}

MethodKind three_sequence_kind() {
  return {.name = "three-sequence",
          .aliases = {"asmd3"},
          .family = MethodKind::Family::scheme,
          .settings = {{.name = "M",
                        .shape = Setting::Shape::schedule,
                        .tuning_start =
                            [](const Model& model) { return 2 * model.flow->scales.batch_smoothness; }}},
          .make = [](const MethodInputs& in) {
            return discretize(in.flow, three_sequence_scheme(in.find("M")));
          }};
}

}  // namespace mirrorflow
