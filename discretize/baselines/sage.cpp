// Hu, Kwok and Pan's SAGE (2009), a Euclidean method. Their y is x here. One gradient a step.
#include <mirrorflow/discretize/baseline.hpp>
#include <mirrorflow/discretize/method_kind.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/conditions.hpp>

namespace mirrorflow {

std::shared_ptr<const Method> sage(std::shared_ptr<const MirrorFlow> flow, double smoothness, double growth) {
  if (!flow->geometry().is_projection())
    refuse("sage is a Euclidean method and does not exist on the {}; use ac-sa or smd",
           flow->geometry().name());
  if (!(smoothness > 0 && growth >= 0))
    refuse("sage needs L > 0 and b >= 0, not {} and {}", smoothness, growth);
  return baseline(std::move(flow), [&](MethodRule& rule) {
    const Expression& k = rule.k;
    const Expression& mu = rule.mu;
    Expression alpha = 2 / (k + 1);
    Expression stiffness = Expression::parameter("L", smoothness);
    if (mu.is(0)) {
      stiffness = stiffness + Expression::parameter("b", growth) * k * sqrt(k);
    } else {
      // From the second step on, alpha^2 = (1 - alpha) lambda, and lambda is the product of the 1 - alpha.
      Expression& lambda = rule.shared_state("lambda", 1);
      stiffness = stiffness + mu / lambda;
      alpha = choice(is_below(1, k), sqrt(lambda + lambda * lambda / 4) - lambda / 2, 1);
      lambda = choice(is_below(1, k), lambda * (1 - alpha), lambda);
    }

    Expression& x = rule.x;
    Expression& z = rule.state("z", rule.x0());
    const Expression p = x + alpha * (z - x);
    x = rule.mirror(p - (1 / stiffness) * rule.noisy_gradient(p));
    z = z - 1 / (stiffness * alpha + mu) * (stiffness * (p - x) + mu * (z - p));
  });
}

MethodKind sage_kind() {
  const auto smoothness = [](const Model& model) -> PowerLaw {
    const MirrorFlow& flow = *model.flow->flow;
    return {flow.definition().mu > 0 ? model.flow->scales.batch_smoothness : flow.problem().smoothness()};
  };
  const auto growth = [](const Model& model) -> PowerLaw {
    const FlowScales& scales = model.flow->scales;
    return {model.flow->flow->definition().mu > 0 ? 0 : std::sqrt(5.0 / 18) * scales.noise_over_distance()};
  };
  return {.name = "sage",
          .settings = {{.name = "L", .usual = smoothness},
                       {.name = "b", .usual = growth, .is_dispensable = true}},
          .make = [](const MethodInputs& in) { return sage(in.flow, in.number("L"), in.number("b")); }};
}

}  // namespace mirrorflow
