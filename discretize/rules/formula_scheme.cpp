#include <mirrorflow/discretize/method_kind.hpp>
#include <mirrorflow/discretize/rules/rule_scheme.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/problem_scope.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

/// The name before the =, and the statement with it blanked out, so that columns in messages stay right.
std::pair<std::string, std::string> split_assignment(const std::string& statement) {
  const std::size_t equals = statement.find('=');
  if (equals == std::string::npos) refuse("an update has the form name = formula");
  std::string name = statement.substr(0, equals);
  name.erase(name.find_last_not_of(" \t") + 1).erase(0, name.find_first_not_of(" \t"));
  return {name, std::string(equals + 1, ' ') + statement.substr(equals + 1)};
}

using States = std::map<std::string, Expression*>;

void read_updates(const std::vector<std::string>& updates, Scope scope, const States& states,
                  MethodRule& rule) {
  add_vector_function(scope, "G", 1,
                      [&](std::span<const Expression> in) { return rule.noisy_gradient(in[0]); });
  const Scope::Values before = scope.values;
  for (std::size_t k = 0; k < updates.size(); ++k) {
    within(fmt::format("update {}", k + 1), [&] {
      const auto parts = split_assignment(updates[k]);
      const std::string& name = parts.first;
      const Expression value = parse_formula(parts.second, scope);
      if (states.contains(name)) {
        if (before.at(name)->components != value->components)
          refuse("{} is a {}, and this formula is not", name, value->components == 0 ? "vector" : "scalar");
        *states.at(name) = value;
      }
      if (states.contains(name) || !before.contains(name)) scope.values.erase(name);
      scope.define(name, value);
      rule.statements.push_back({name, updates[k], value});
    });
  }
  if (rule.x == before.at("x")) refuse("no update changes x, the point whose gap is reported");
}

Expression read_allowance(const std::string& text, Scope scope, const MethodRule& rule) {
  scope.define("p", rule.last_query);
  scope.define("noise", rule.last_noise);
  add_vector_function(scope, "G", 1, [&](std::span<const Expression> in) {
    if (in[0] != rule.last_query) refuse("an allowance may use G only at the query point, as G(p)");
    return rule.last_gradient;
  });
  const Expression amount = parse_formula(text, scope);
  if (amount->components > 0) refuse("it must be a scalar, and this is a vector; use dualnorm(...)^2");
  return amount / MethodRule::number("A_next");
}

}  // namespace

bool SchemeFormulas::updates_dual() const {
  return std::ranges::any_of(updates, [](const std::string& update) {
    return update.find('=') != std::string::npos && split_assignment(update).first == "y";
  });
}

void add_method_names(Scope& scope, const MirrorFlow& flow, bool updates_dual) {
  const double mu = flow.definition().mu;
  add_problem_names(scope, flow.oracles(), updates_dual || mu > 0 ? mu : flow.problem().convexity());
  scope.fallbacks.emplace("mu_flow", Expression::parameter("mu_flow", mu));
}

std::shared_ptr<const Scheme> formula_scheme(std::shared_ptr<const MirrorFlow> flow,
                                             const SchemeFormulas& formulas, const Scope& parameters) {
  MethodRule rule(std::move(flow), true);
  Scope constants = parameters;
  add_method_names(constants, rule.flow(), formulas.updates_dual());
  Scope scope = constants;
  for (const char* name : step_number_names) scope.define(name, MethodRule::number(name));
  scope.define("delta", Expression::parameter("delta", rule.flow().definition().delta));
  scope.define("x", rule.x);
  scope.define("y", rule.y);
  States states{{"x", &rule.x}, {"y", &rule.y}};
  for (const auto& state : formulas.states) {
    within("state." + state.first, [&] {
      Expression& own = rule.state(state.first, parse_formula(state.second, constants));
      scope.define(state.first, own);
      states[state.first] = &own;
    });
  }
  read_updates(formulas.updates, scope, states, rule);
  if (formulas.allowance)
    within("allowance", [&] { rule.allowance = read_allowance(*formulas.allowance, scope, rule); });
  return std::make_shared<RuleScheme>(rule);
}

MethodKind formula_kind() {
  return {.name = "formula", .family = MethodKind::Family::scheme, .make = [](const MethodInputs& in) {
            return discretize(in.flow, in.spec.scheme
                                           ? in.spec.scheme
                                           : formula_scheme(in.flow, in.spec.formulas, in.parameters));
          }};
}

}  // namespace mirrorflow
