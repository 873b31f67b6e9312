// Ghadimi and Lan's AC-SA (2012). Their aggregate point is x here, and their x is z. One gradient a step.
#include <mirrorflow/discretize/baseline.hpp>
#include <mirrorflow/discretize/method_kind.hpp>
#include <mirrorflow/lib/error.hpp>

namespace mirrorflow {

std::shared_ptr<const Method> ac_sa(std::shared_ptr<const MirrorFlow> flow, double gamma) {
  if (!(gamma > 0)) refuse("gamma is {}; it must be positive", gamma);
  return baseline(std::move(flow), [&](MethodRule& rule) {
    const Expression& k = rule.k;
    const Expression& mu = rule.mu;
    const Expression alpha = 2 / (k + 1);
    const Expression c = 4 * Expression::parameter("gamma", gamma) / (k * (k + 1));
    const Expression hold = (1 - alpha) * mu + c;

    Expression& x = rule.x;
    Expression& v = rule.state("v", rule.dual(rule.x0()));  // z is its mirror image
    const Expression z = rule.mirror(v);
    const Expression p = x + alpha * hold / (c + (1 - alpha * alpha) * mu) * (z - x);
    v = hold / (mu + c) * rule.dual(z) - alpha / (mu + c) * (rule.noisy_gradient(p) - mu * rule.dual(p));
    x = x + alpha * (rule.mirror(v) - x);
  });
}

MethodKind ac_sa_kind() {
  const auto gamma = [](const Model& model) -> PowerLaw {
    const MirrorFlow& flow = *model.flow->flow;
    const FlowScales& scales = model.flow->scales;
    if (flow.definition().mu > 0) return {scales.batch_smoothness};
    const auto n = static_cast<double>(model.grid.steps);
    return {std::max(2 * flow.problem().smoothness(),
                     scales.noise_over_distance() * std::sqrt(n * (n + 1) * (n + 2) / 3))};
  };
  return {.name = "ac-sa",
          .settings = {{.name = "gamma", .usual = gamma}},
          .make = [](const MethodInputs& in) { return ac_sa(in.flow, in.number("gamma")); }};
}

}  // namespace mirrorflow
