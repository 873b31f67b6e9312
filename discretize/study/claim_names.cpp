#include <mirrorflow/discretize/baseline.hpp>
#include <mirrorflow/discretize/study/claim_names.hpp>
#include <mirrorflow/discretize/study/resolving.hpp>
#include <mirrorflow/sde/model/formula_sde.hpp>

namespace mirrorflow {

namespace {

Scope sde_scope(const Experiment& experiment) {
  Scope scope = sde_constants(experiment);
  if (const auto* typed = dynamic_cast<const FormulaSde*>(experiment.model.sde.get())) {
    for (const SdeFormulas::Named& state : typed->formulas().visible) scope.define(state.name, state.formula);
  } else {
    const std::vector<std::string> names = experiment.model.sde->outputs().quantities;
    for (Index j = 0; j < std::ssize(names); ++j) scope.define(names[j], Expression::input({0, j}));
  }
  return scope;
}

StateNames flow_names_of(const Experiment& experiment, const MethodSpec& spec, const Method& method) {
  const auto& flow = dynamic_cast<const MirrorFlow&>(method.sde());
  const FlowDefinition& definition = flow.definition();
  const Index d = flow.dimension();
  StateNames names{experiment.model.parameters, {{"x", Expression::input({0, 0}, d)}}};
  const bool is_baseline = dynamic_cast<const Baseline*>(&method) != nullptr;
  if (!is_baseline) names.states.emplace_back("y", Expression::input({0, d}, d));
  const auto* discretization = dynamic_cast<const Discretization*>(&method);
  if (const auto* typed = discretization == nullptr
                              ? nullptr
                              : dynamic_cast<const FormulaScheme*>(&discretization->scheme())) {
    names.states.insert(names.states.end(), typed->own_states().begin(), typed->own_states().end());
  }
  Scope& scope = names.scope;
  add_method_names(scope, flow, spec.formulas.updates.empty() ? !is_baseline : spec.formulas.updates_dual());
  for (const auto& state : names.states) scope.define(state.first, state.second);
  scope.define_if_read("t", time_input());
  scope.define_if_read("A", definition.weight);
  scope.define_if_read("s", definition.shrinkage);
  scope.define_if_read("S", definition.shrinkage + definition.mu * definition.weight);
  scope.define_if_read("delta", definition.delta);
  return names;
}

}  // namespace

StateNames names_of(const Experiment& experiment, const MethodSpec& spec, const Method& method) {
  StateNames names =
      experiment.model.flow ? flow_names_of(experiment, spec, method) : StateNames{sde_scope(experiment), {}};
  if (const auto* typed = dynamic_cast<const FormulaSde*>(&method.sde())) {
    const SdeFormulas& formulas = typed->formulas();
    for (std::size_t i = 0; i < formulas.variables.size(); ++i)
      names.states.emplace_back(formulas.visible[i].name, formulas.variables[i]);
  } else if (!experiment.model.flow) {
    for (const std::string& name : method.sde().outputs().quantities)
      names.states.emplace_back(name, names.scope.values.at(name));
  }
  const TimeGrid& grid = experiment.model.grid;
  const Scope::Values steps{
      {"dt", grid.step_size},
      {"k", method.is_continuous() ? (time_input() - grid.start) / grid.step_size : step_input()}};
  for (const auto& [name, value] : steps) {
    // In an [sde] a k is more likely the user's spring constant.
    if (experiment.model.flow) {
      names.scope.define_if_read(name, value);
    } else {
      names.scope.fallbacks.emplace(name, value);
    }
  }
  return names;
}

std::string describe(const std::vector<std::pair<std::string, Expression>>& states, const Problem* problem,
                     Vector values) {
  std::vector<std::string> names;
  for (const auto& [name, variable] : states) {
    const Index size = variable->components;
    if (size == 0) {
      names.push_back(name);
    } else {
      auto part = values.segment(std::ssize(names), size);
      part = problem->in_user_basis(part);
      std::ranges::move(numbered(name, size), std::back_inserter(names));
    }
  }
  return described_state(names, values);
}

bool formulas_allow_rotation(const Method& method) {
  const auto* discretization = dynamic_cast<const Discretization*>(&method);
  const auto* typed =
      discretization == nullptr ? nullptr : dynamic_cast<const FormulaScheme*>(&discretization->scheme());
  return typed == nullptr || typed->allows_rotation();
}

}  // namespace mirrorflow
