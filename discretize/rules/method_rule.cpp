#include <mirrorflow/discretize/method_rule.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/conditions.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

/// Stands for y in a baseline, so that its use is seen.
Expression absent_dual(Index size) { return Expression::input({mirror_tile, 0}, size); }

/// Whether it reads what is there only after the step. The step's noise is for G alone.
bool reads_too_early(const Expression& value) {
  const auto is_late = [](const Expression& e) {
    return e->op == Op::variable && (e->variable.tile == query_tile || e->variable.tile == gradient_tile ||
                                     e->variable.tile == noise_input);
  };
  return is_late(value) || has_part(value, [&](const Node& part) {
           const bool is_noisy = part.op == Op::call && part.function->oracle == Oracle::noisy_gradient;
           return is_noisy ? is_late(part.arguments[0]) : std::ranges::any_of(part.arguments, is_late);
         });
}

}  // namespace

MethodRule::MethodRule(std::shared_ptr<const MirrorFlow> flow, bool has_dual)
    : mu(Expression::parameter("mu", flow->definition().mu)),
      last_query(Expression::input({query_tile, 0}, flow->dimension())),
      last_gradient(Expression::input({gradient_tile, 0}, flow->dimension())),
      last_noise(Expression::input({noise_input, 0}, flow->dimension())),
      flow_(std::move(flow)),
      declared_{std::ssize(step_number_names)},
      has_dual_(has_dual) {
  x = declared_.add_state("x", point_and_dual_tile, x0());
  y = has_dual ? declared_.add_state("y", point_and_dual_tile, dual(x0())) : absent_dual(flow_->dimension());
  // It keeps the flow alive.
  const auto owner = std::make_shared<std::pair<std::shared_ptr<const MirrorFlow>, TileFunction>>(
      flow_, flow_->noisy_gradient_function());
  noisy_gradient_ = {owner, &owner->second};
}

Expression MethodRule::number(std::string_view name) {
  const auto* const found = std::ranges::find(step_number_names, name);
  if (found == step_number_names.end()) refuse("a step has no number called {}", name);
  return Expression::input({Variable::uniform, found - step_number_names.begin()});
}

Expression& MethodRule::state(const std::string& name, const Expression& start) {
  return own_values_.emplace_back(declared_.add_state(name, own_tile, start));
}

Expression& MethodRule::shared_state(const std::string& name, double start) {
  return own_values_.emplace_back(declared_.add_state(name, Variable::uniform, start));
}

Expression MethodRule::noisy_gradient(const Expression& p) {
  const Index drivers = flow_->noise().drivers;
  const Expression draws = drivers > 0 ? Expression::input({noise_input, 0}, drivers) : 0;
  Expression call = Expression::call(noisy_gradient_, {p, draws, t, number("dt")});
  if (std::ranges::count(gradient_calls_, call) == 0) gradient_calls_.push_back(call);
  return call;
}

Expression MethodRule::positive(const Expression& value, std::string what) {
  if (!value->uniform) refuse("{} must be the same number on all paths", what);
  positives_.emplace_back(value, std::move(what));
  return value;
}

Expression MethodRule::dual_step(const Expression& p) {
  const Expression a = number("a");
  const Expression stiffness = number("S");
  const Expression divisor = stiffness + mu * a + (flow_->definition().anchored ? number("ds") : 0);
  return stiffness / divisor * y - a / divisor * (noisy_gradient(p) - mu * dual(p));
}

void MethodRule::allow_dual_step(const Expression& vector) {
  allowance = flow_->oracles().dual_norm_squared(vector) / (2 * number("M"));
}

void MethodRule::allow_accelerated_step() {
  if (!flow_->problem().has_smoothness()) return;
  is_theorem = Expression::apply(Op::less, smoothness(), number("M"));
  allowance =
      gated(is_theorem, flow_->oracles().dual_norm_squared(last_noise) / (2 * (number("M") - smoothness())));
}

Rule MethodRule::rule() const {
  Rule rule = declared_;
  rule.statements = statements;
  std::vector<Expression> values{x};
  if (has_dual_) values.push_back(y);
  values.insert(values.end(), own_values_.begin(), own_values_.end());
  for (std::size_t i = 0; i < values.size(); ++i) {
    Rule::State& own = rule.states[i];
    if (values[i]->components > own.variable->components || (own.variable->uniform && !values[i]->uniform))
      refuse("the state {} is {}, and its next value is not", own.name,
             own.variable->uniform ? "shared by all paths" : "a scalar");
    if (reads_too_early(values[i]))
      refuse("the next {} reads last_query, last_gradient or last_noise, which only an allowance may",
             own.name);
    if (!has_dual_ && (y != absent_dual(flow_->dimension()) ||
                       reads(values[i], [](Variable v) { return v.tile == mirror_tile; })))
      refuse("a baseline has no y and no dual_step(); declare a state, or write a scheme");
    own.next = values[i].spread_to(own.variable->components);
  }
  return rule;
}

}  // namespace mirrorflow
