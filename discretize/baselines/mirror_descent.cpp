// x+ = the mirror image of grad h(x) - step G(x): projected SGD where the mirror map is a projection.
//
// It reports the last iterate. One gradient a step.

#include <mirrorflow/discretize/baseline.hpp>
#include <mirrorflow/discretize/method_kind.hpp>

namespace mirrorflow {

std::shared_ptr<const Method> stochastic_mirror_descent(std::shared_ptr<const MirrorFlow> flow,
                                                        const Expression& step_size) {
  return baseline(std::move(flow), [&](MethodRule& rule) {
    const Expression step = rule.positive(step_size, "smd's step");
    rule.x = rule.mirror(rule.dual(rule.x) - step * rule.noisy_gradient(rule.x));
  });
}

MethodKind mirror_descent_kind() {
  const auto inverse_step = [](const Model& model) -> PowerLaw {
    const MirrorFlow& flow = *model.flow->flow;
    const FlowScales& scales = model.flow->scales;
    if (flow.definition().mu > 0) return {scales.batch_smoothness, flow.definition().mu / 2, 1};
    return {flow.problem().smoothness(), scales.noise_over_distance(), 0.5};
  };
  return {.name = "smd",
          .aliases = {"sgd"},
          .settings = {{"step", Setting::Shape::step, inverse_step}},
          .make = [](const MethodInputs& in) { return stochastic_mirror_descent(in.flow, in["step"]); }};
}

}  // namespace mirrorflow
