#include <mirrorflow/apps/experiment/readers.hpp>
#include <mirrorflow/discretize/baseline.hpp>
#include <mirrorflow/lib/formula/problem_scope.hpp>
#include <mirrorflow/sde/model/formula_sde.hpp>

namespace mirrorflow {

namespace {

/// What a claim may say of one method's state.
struct StateNames {
  Scope scope;
  std::vector<std::pair<std::string, Expression>> states;
};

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

/// Lists the state in the user's basis and names.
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

/// Whether a discrete method's steps or its claim rest on L. The ledger knows that of the built-in schemes.
bool uses_smoothness(const Reading& reading, const MethodSpec& spec, const Section& claim_home) {
  if (is_integrator(spec.kind)) return false;
  std::set<std::string> read = claim_home.names();
  if (spec.kind == "formula") {
    read.merge(Section(reading.root["method"])[spec.name].names());
    // The default shrinkage follows L.
    if (!reading.experiment.own_shrinkage && (read.contains("M") || read.contains("S") || read.contains("s")))
      return true;
  } else if (spec.kind != "implicit" && (claim_home["energy"] || reading.experiment.claims.exponent)) {
    return true;
  }
  return read.contains("L");
}

}  // namespace

bool read_claims(const Reading& reading) {
  Experiment& experiment = reading.experiment;
  const Section claim = reading.root["claim"];
  const Section lyapunov = Section(reading.root["sde"])["lyapunov"];
  lyapunov.allow({"V", "rate", "offset"});
  if (lyapunov && claim["energy"]) claim["energy"].fail("sde.lyapunov gives an energy too; keep one of them");
  if (claim["exponent"]) experiment.claims.exponent = claim["exponent"].number();

  experiment.claims.use_smoothness.clear();
  bool may_rotate = true;
  for (const MethodChoice& choice : experiment.methods) {
    const std::string& name = choice.spec.name;
    const Section own = method_table(reading, name, "energy");
    const Section home = own["energy"] ? own : lyapunov ? lyapunov : claim;
    const Field energy = home[lyapunov && !own["energy"] ? "V" : "energy"];
    for (const Section& section :
         {method_table(reading, name, "rate"), method_table(reading, name, "offset"), claim}) {
      if (!section["energy"] && (section["rate"] || section["offset"]))
        section["energy"].fail("rate and offset belong to an energy in the same table");
    }
    if (uses_smoothness(reading, choice.spec, home)) experiment.claims.use_smoothness.push_back(name);
    const bool has_energy = energy || lyapunov;
    if (!has_energy && choice.spec.kind != "formula") continue;
    const auto method = make_method(choice.spec, experiment.model);
    const auto* discretization = dynamic_cast<const Discretization*>(method.get());
    if (const auto* typed = discretization == nullptr
                                ? nullptr
                                : dynamic_cast<const FormulaScheme*>(&discretization->scheme()))
      may_rotate = may_rotate && typed->allows_rotation();
    if (!has_energy) continue;

    const StateNames names = energy.blame([&] { return names_of(experiment, choice.spec, *method); });
    if (experiment.command == Command::verify && std::ranges::count(method->outputs().quantities, "V") > 0)
      energy.fail("the results call the energy V, and so is a state or an observable; rename that one");
    LyapunovClaim result;
    within("for the method " + name, [&] {
      result = {energy.scalar_formula(names.scope),
                home.with_default("rate", 0).scalar_formula(names.scope),
                home.with_default("offset", 0).scalar_formula(names.scope),
                {}};
    });
    for (const auto& state : names.states) result.variables.push_back(state.second);
    result.describe = [states = names.states, problem = experiment.problem](const Vector& values) {
      return describe(states, problem.get(), values);
    };
    may_rotate = may_rotate && commutes_with_rotation(result.energy) && commutes_with_rotation(result.rate) &&
                 commutes_with_rotation(result.offset);
    experiment.claims.energies.insert_or_assign(name, std::move(result));
  }
  return may_rotate;
}

}  // namespace mirrorflow
