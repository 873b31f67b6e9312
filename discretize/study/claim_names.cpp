#include <mirrorflow/discretize/study/claim_names.hpp>
#include <mirrorflow/discretize/study/resolving.hpp>

namespace mirrorflow {

Scope claim_scope(const Experiment& experiment, const MethodSpec& spec, const Method& method) {
  const TimeGrid& grid = experiment.model.grid;
  const Scope::Values steps{
      {"dt", grid.step_size},
      {"k", method.is_continuous() ? (time_input() - grid.start) / grid.step_size : step_input()}};
  const MirrorFlow* flow = method.sde().as_flow();
  if (flow == nullptr) {
    Scope scope = sde_constants(experiment);
    for (const Block& block : method.layout()) scope.define(block.name, block.value);
    // In an [sde] a k is more likely the user's spring constant.
    scope.fallbacks.insert(steps.begin(), steps.end());
    return scope;
  }

  Scope scope = experiment.model.parameters;
  const Scheme* scheme = scheme_of(method);
  const bool is_typed = !spec.formulas.updates.empty();
  add_method_names(scope, *flow,
                   is_typed ? spec.formulas.updates_dual() : scheme != nullptr || method.is_continuous());
  for (const Block& block : method.layout()) {
    // The user did not name a built-in method's further states, so those yield to the user's names.
    if (is_typed || block.variable->variable.tile == point_and_dual_tile) {
      scope.define(block.name, block.value);
    } else {
      scope.fallbacks.emplace(block.name, block.value);
    }
  }
  const FlowDefinition& definition = flow->definition();
  scope.define_if_read("t", time_input());
  scope.define_if_read("A", definition.weight);
  scope.define_if_read("s", definition.shrinkage);
  scope.define_if_read(
      "S", definition.shrinkage + Expression::parameter("mu_flow", definition.mu) * definition.weight);
  scope.define_if_read("delta", Expression::parameter("delta", definition.delta));
  for (const auto& [name, value] : steps) scope.define_if_read(name, value);
  return scope;
}

}  // namespace mirrorflow
