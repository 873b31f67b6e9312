// The flow's formulas and names, which are worked out once.
#include <mirrorflow/lib/formula/batch_gradient.hpp>
#include <mirrorflow/lib/formula/passes/derivative.hpp>
#include <mirrorflow/lib/formula/passes/mirror_maps.hpp>
#include <mirrorflow/sde/mirror_flow.hpp>

namespace mirrorflow {

MirrorFlow::MirrorFlow(std::shared_ptr<const Problem> problem, FlowDefinition definition)
    : problem_(std::move(problem)),
      definition_(std::move(definition)),
      schedule_(definition_.weight, definition_.shrinkage),
      oracles_(problem_) {
  definition_.noise.check(*problem_);
  // The weights come as numbers on a common scale, since their own formulas may overflow.
  const auto number = [](Index k) { return Expression::input({Variable::uniform, k}); };
  Rule rates;
  for (const Expression& rate : drifts(number(0), number(1), number(2), number(3)))
    rates.state(rates.add_state("", 1, rate)).next = rate;
  drift_ = Program(with_careful_mirror_maps(rates, oracles_, 1).nexts());
}

std::shared_ptr<const MirrorFlow> MirrorFlow::with_shrinkage(const Expression& shrinkage) const {
  FlowDefinition changed = definition_;
  changed.shrinkage = shrinkage;
  return std::make_shared<MirrorFlow>(problem_, changed);
}

std::shared_ptr<const MirrorFlow> MirrorFlow::rotated() const {
  return std::make_shared<MirrorFlow>(
      definition_.noise.allows_rotation() ? std::make_shared<const Problem>(problem_->rotated()) : problem_,
      definition_);
}

Vector MirrorFlow::initial_state() const {
  Vector state(2 * dimension());
  state << problem_->start(), geometry().dual_of(problem_->start());
  return state;
}

StateLayout MirrorFlow::layout() const {
  return {{"x", Expression::input({0, 0}, dimension())},
          {"y", Expression::input({0, dimension()}, dimension())}};
}

std::array<Expression, 2> MirrorFlow::drifts(const Expression& weight, const Expression& weight_slope,
                                             const Expression& shrinkage,
                                             const Expression& shrinkage_slope) const {
  const Expression x = layout()[0].variable;
  const Expression y = layout()[1].variable;
  const Expression mu = Expression::parameter("mu", definition_.mu);
  const Expression stiffness = shrinkage + mu * weight;
  const Expression w = oracles_.mirror(y);
  const Expression p = definition_.accelerated ? x : w;
  const Expression anchor = definition_.anchored ? shrinkage_slope / stiffness * y : 0;
  return {weight_slope / weight * (w - x),
          -weight_slope / stiffness * (oracles_.grad(p) + mu * (y - oracles_.dual(p))) - anchor};
}

std::vector<Expression> MirrorFlow::drift_formulas() const {
  const Expression& weight = definition_.weight;
  const Expression& shrinkage = definition_.shrinkage;
  const auto [primal, dual] =
      drifts(weight, derivative(weight, time_input()), shrinkage, derivative(shrinkage, time_input()));
  return {primal, dual};
}

TileFunction MirrorFlow::noisy_gradient_function() const {
  const auto evaluate = [this](std::span<const TileIn> in, TileOut out) {
    noisy_gradient({in[2](0), in[2](0) + in[3](0), 0, {in[3](0), in[1]}}, in[0], in[0], out);
  };
  TileFunction function{
      .name = "G", .components = dimension(), .evaluate = evaluate, .oracle = Oracle::noisy_gradient};
  const GradientNoise& noise = definition_.noise;
  if (noise.batch > 0) {
    const LinearModel* model = problem_->objective().finite_sum()->linear_model();
    function.keeps_lanes_apart = model != nullptr;
    if (model != nullptr) function.definition = batch_gradient_definition(*model, noise.batch);
  } else if (const auto sigma = noise.sigma ? noise.sigma->scalar() : 0.0) {
    function.definition = [this,
                           size = *sigma * std::sqrt(definition_.delta)](std::span<const Expression> in) {
      return oracles_.grad(in[0]) + size * pow(in[2], definition_.noise.q) / in[3] * in[1];
    };
  }
  return function;
}

Outputs MirrorFlow::point_outputs() const {
  Outputs names{.state = numbered("x", dimension()), .quantities = {name_of(Role::objective)}};
  if (problem_->is_solved()) names.quantities.push_back(name_of(Role::gap));
  names.vital = std::ssize(names.quantities);
  return names;
}

Outputs MirrorFlow::outputs() const {
  Outputs names = point_outputs();
  for (const char* stem : {"y", "p"})
    std::ranges::move(numbered(stem, dimension()), std::back_inserter(names.state));
  if (!problem_->is_solved()) return names;
  names.quantities.insert(names.quantities.end(), {name_of(Role::energy), name_of(Role::scaled_energy)});
  if (!definition_.accelerated) names.quantities.push_back(name_of(Role::last_gap));
  return names;
}

}  // namespace mirrorflow
