#include <mirrorflow/discretize/schemes/formula_scheme.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/conditions.hpp>
#include <mirrorflow/lib/formula/problem_scope.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

enum InputTile : std::uint8_t {
  point_input,
  own_input,
  mirror_input,
  query_input,
  gradient_input,
  noise_input
};

bool same(const Expression& a, const Expression& b) { return &*a == &*b; }

/// The earlier call at the same point, if there is one.
Expression once(const Expression& call, std::vector<Expression>& earlier) {
  const auto found = std::ranges::find_if(
      earlier, [&](const Expression& other) { return same(other->arguments[0], call->arguments[0]); });
  return found != earlier.end() ? *found : earlier.emplace_back(call);
}

/// The name before the =, and the statement with it blanked out, so that columns in messages stay right.
std::pair<std::string, std::string> split_assignment(const std::string& statement) {
  const std::size_t equals = statement.find('=');
  if (equals == std::string::npos) refuse("an update has the form name = formula");
  std::string name = statement.substr(0, equals);
  name.erase(name.find_last_not_of(" \t") + 1).erase(0, name.find_first_not_of(" \t"));
  return {name, std::string(equals + 1, ' ') + statement.substr(equals + 1)};
}

}  // namespace

bool SchemeFormulas::updates_dual() const {
  return std::ranges::any_of(updates, [](const std::string& update) {
    return update.find('=') != std::string::npos && split_assignment(update).first == "y";
  });
}

void add_method_names(Scope& scope, const MirrorFlow& flow, bool updates_dual) {
  const double mu = flow.definition().mu;
  add_problem_names(scope, flow.shared_problem(), updates_dual || mu > 0 ? mu : flow.problem().convexity());
  scope.fallbacks.emplace("mu_flow", mu);
}

FormulaScheme::FormulaScheme(std::shared_ptr<const MirrorFlow> flow, const SchemeFormulas& formulas,
                             const Scope& parameters)
    : flow_(std::move(flow)) {
  Scope constants = parameters;
  add_method_names(constants, *flow_, formulas.updates_dual());
  Scope scope = step_scope(constants);
  for (const auto& state : formulas.states) {
    within("state." + state.first, [&] {
      starts_.push_back(checked(parse_formula(state.second, constants)));
      own_states_.emplace_back(state.first,
                               Expression::input({own_input, own_columns_}, starts_.back()->components));
      scope.define(state.first, own_states_.back().second);
    });
    own_columns_ += std::max<Index>(starts_.back()->components, 1);
  }
  compile_updates(formulas.updates, scope);
  if (formulas.allowance) within("allowance", [&] { compile_allowance(*formulas.allowance, scope); });
}

Expression FormulaScheme::checked(const Expression& formula) {
  allows_rotation_ = allows_rotation_ && commutes_with_rotation(formula);
  return formula;
}

Scope FormulaScheme::step_scope(Scope scope) const {
  const Index d = flow_->dimension();
  for (Index k = 0; k < std::ssize(step_number_names); ++k)
    scope.define(step_number_names[k], Expression::input({Variable::uniform, k}));
  scope.define("delta", flow_->definition().delta);
  scope.define("x", Expression::input({point_input, 0}, d));
  scope.define("y", Expression::input({point_input, d}, d));
  // The state already has the mirror image of y.
  add_vector_function(scope, "mirror", 1,
                      [y = scope.values["y"], w = Expression::input({mirror_input, 0}, d),
                       plain = scope.functions["mirror"].build](std::span<const Expression> in) {
                        return same(in[0], y) ? w : plain(in);
                      });
  return scope;
}

void FormulaScheme::compile_updates(const std::vector<std::string>& updates, Scope scope) {
  const Index d = flow_->dimension();
  const auto noisy = std::make_shared<TileFunction>(TileFunction{
      "G",
      d,
      [flow = flow_](std::span<const TileIn> in, TileOut out) {
        flow->noisy_gradient({in[2](0), in[2](0) + in[3](0), 0, {in[3](0), in[1]}}, in[0], in[0], out);
      },
      {}});
  const Index drivers = flow_->noise().drivers;
  const std::vector<Expression> context{
      drivers > 0 ? Expression::input({noise_input, 0}, drivers) : Expression(), scope.values["t"],
      scope.values["dt"]};
  std::vector<Expression> calls;
  std::vector<Expression> exact_calls;
  add_vector_function(scope, "G", 1, [&](std::span<const Expression> in) {
    return once(Expression::call(noisy, {in[0], context[0], context[1], context[2]}), calls);
  });
  add_vector_function(scope, "grad", 1,
                      [&, plain = scope.functions["grad"].build](std::span<const Expression> in) {
                        return once(plain(in), exact_calls);
                      });

  const Scope before = scope;
  std::vector<std::string> states{"x", "y"};
  for (const auto& state : own_states_) states.push_back(state.first);
  for (std::size_t k = 0; k < updates.size(); ++k) {
    within(fmt::format("update {}", k + 1), [&] {
      const auto parts = split_assignment(updates[k]);
      const std::string& name = parts.first;
      const Expression value = checked(parse_formula(parts.second, scope));
      const bool is_state = std::ranges::find(states, name) != states.end();
      if (is_state && before.values.at(name)->components != value->components) {
        refuse("{} is a {}, and this formula is not", name, value->components == 0 ? "vector" : "scalar");
      }
      if (is_state || !before.values.contains(name)) scope.values.erase(name);
      scope.define(name, value);
    });
  }
  if (same(scope.values["x"], before.values.at("x")))
    refuse("no update changes x, the point whose gap is reported");

  std::vector<Expression> targets;
  std::vector<Expression> values;
  const auto assign = [&](const Expression& target, const Expression& value) {
    targets.push_back(target);
    values.push_back(value);
  };
  for (const std::string& name : states) assign(before.values.at(name), scope.values[name]);
  gradients_ = needed_calls(values, [&](const TileFunction& called) {
    return &called == noisy.get() || (!exact_calls.empty() && &called == exact_calls[0]->function.get());
  });
  if (gradients_->op != Op::constant) {
    // Each lane's count for the step follows the method's own states.
    assign(Expression::input({own_input, own_columns_}), gradients_);
    starts_.emplace_back(0);
  }
  queries_ = static_cast<int>(calls.size());
  if (queries_ > 0) {
    assign(Expression::input({query_input, 0}, d), calls.back()->arguments[0]);
    assign(Expression::input({gradient_input, 0}, d), calls.back());
    point_is_query_ = same(scope.values["x"], calls.back()->arguments[0]);
  }
  moves_dual_ = !same(scope.values["y"], before.values.at("y"));
  if (moves_dual_)
    assign(Expression::input({mirror_input, 0}, d), scope.functions["mirror"].build({&scope.values["y"], 1}));
  update_ = Program(targets, values);
}

void FormulaScheme::compile_allowance(const std::string& text, Scope scope) {
  if (!fits_ledger())
    refuse(
        "the ledger needs a method that updates y and calls G at one point; for any other, give an energy");
  const Index d = flow_->dimension();
  scope.define("p", Expression::input({query_input, 0}, d));
  scope.define("noise", Expression::input({noise_input, 0}, d));
  add_vector_function(scope, "G", 1, [p = scope.values["p"], d](std::span<const Expression> in) {
    if (!same(in[0], p)) refuse("an allowance may use G only at the query point, as G(p)");
    return Expression::input({gradient_input, 0}, d);
  });
  const Expression amount = checked(parse_formula(text, scope));
  if (amount->components > 0) refuse("it must be a scalar, and this is a vector; use dualnorm(...)^2");
  allowance_ = Program({amount / scope.values["A_next"]});
}

void FormulaScheme::start(double t0, MethodState& state) const {
  const Program starts(starts_);
  Tile& own = state.tiles.emplace_back(state.tiles[0].rows(), starts.output_columns());
  starts.run({t0}, {}, own);
}

void FormulaScheme::advance(SchemeStep& step) const {
  std::vector<Tile>& tiles = step.state.tiles;
  update_.update(step_numbers(step),
                 {tiles[point_and_dual_tile], tiles[scheme_tiles], step.w, step.p, step.gradient},
                 step.step.noise.values);
  if (gradients_->op == Op::constant) {
    step.state.gradient_calls += gradients_->value;
  } else {
    const auto counts = tiles[scheme_tiles].col(own_columns_).head(step.state.live);
    step.state.gradient_calls += counts.isNaN().select(0.0, counts).mean();
  }
  if (fits_ledger()) step.note_query(point_is_query_);
}

Allowance FormulaScheme::allowance(const SchemeStep& step, TileIn noise) const {
  if (!allowance_) return {};
  Lanes amount(noise.rows());
  allowance_->run(step_numbers(step),
                  {step.state.tiles[point_and_dual_tile], step.state.tiles[scheme_tiles], step.w, step.p,
                   step.gradient, noise},
                  amount);
  return {amount};
}

}  // namespace mirrorflow
