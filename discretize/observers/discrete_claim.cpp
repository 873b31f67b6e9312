#include <mirrorflow/discretize/observers/claim.hpp>
#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/sde/model/rule_observer.hpp>

#include <utility>

namespace mirrorflow {
namespace {

Expression allowed_rate(const LyapunovClaim& claim) { return claim.offset - claim.rate * claim.energy; }

/// 1 or 0, also where a side has no value.
Expression surely_below(const Expression& a, const Expression& b) {
  return Expression::apply(Op::less, a, b);
}

/// A bound on rounding has no value at a kink, and must not then excuse everything.
Expression if_finite(const Expression& error) { return chain(surely_below(abs(error), infinity), error); }

class StepInequality final : public Inequality {
 public:
  StepInequality(const Method& method, const LyapunovClaim& claim, const Resolution& resolution)
      : method_(method),
        terms_({claim.energy, allowed_rate(claim), claim.inside()}),
        energy_({claim.energy}),
        rounding_({resolution.error_of(claim.energy), resolution.error_of(allowed_rate(claim))}) {}

  Margins test(const Step& step, MethodState& state, bool with_rounding) const override {
    Lanes rounding = Lanes::Zero(state.tiles[0].rows());
    const auto add_rounding = [&](double t, Index k, double length) {
      if (!with_rounding) return;
      const Tile errors = evaluated(rounding_, t, k, state);
      rounding += finite_or_zero(errors.col(0)) + length * finite_or_zero(errors.col(1));
    };
    const Tile before = evaluated(terms_, step.time, step.number - 1, state);
    add_rounding(step.time, step.number - 1, step.size());
    method_.advance(step, state);
    const Tile after = evaluated(energy_, step.end, step.number, state);
    add_rounding(step.end, step.number, 0);
    const Lanes allowed = step.size() * before.col(1);
    const Lanes size = before.col(0).abs() + after.col(0).abs() + allowed.abs();
    return {(before.col(2) > 0).select(after.col(0) - before.col(0) - allowed, not_a_number),
            rounding + 1e-13 * size, size};
  }

 private:
  const Method& method_;
  Program terms_;
  Program energy_;
  Program rounding_;
};

}  // namespace

std::shared_ptr<const Observer> discrete_claim(const LyapunovClaim& claim, const Resolution& resolution,
                                               Index first_step) {
  WatchingRule rule(claim.variables);
  rule.first_step = first_step;
  const auto last = [&rule](const Expression& formula) {
    const Expression state = rule.state(rule.after(formula));
    rule.assign(state, rule.after(formula));
    return state;
  };
  const Expression energy = last(claim.energy);
  const Expression allowed = energy + WatchingRule::step_length() * last(allowed_rate(claim));
  Expression rise = rule.after(claim.energy) - allowed;
  Expression size = abs(energy) + abs(allowed);
  Expression next_size = abs(rule.after(claim.energy));
  if (!claim.inside().is(1)) {
    const Expression was_inside = last(claim.inside());
    for (Expression* term : {&rise, &size, &next_size}) *term = chain(surely_below(0, was_inside), *term);
    const Expression has_left = rule.state(0);
    rule.assign(has_left, max(has_left, surely_below(was_inside, 1)));
    rule.alarms.push_back({incident::left_domain, has_left, has_left, true});
  }

  // Under noise single steps rise all the time; only the first on each path is worth a bound on its rounding.
  const Expression has_failed = rule.state(0);
  const Expression least_tolerance = 1e-13 * size;
  const Expression error = if_finite(resolution.error_of(claim.energy));
  const Expression tolerance =
      least_tolerance +
      gated(surely_below(has_failed, surely_below(least_tolerance, rise)), rule.seldom(error));
  // An infinite V may be a weight that has overflowed, times rounding, so it refutes nothing.
  const Expression has_value = surely_below(max(next_size, rise), infinity);
  rule.assign(has_failed, max(has_failed, has_value * surely_below(tolerance, rise)));
  rule.alarms.push_back({incident::claim_fails, has_failed, rule.finding(rise)});

  // A path whose first tile overflows is reported as failed instead.
  Expression reach = 0;
  for (const Expression& variable : claim.variables) {
    if (variable->variable.tile == 0) reach = reach + sum(abs(variable));
  }
  const Expression was_undefined = rule.state(0);
  rule.assign(was_undefined, max(was_undefined, gated(surely_below(has_failed + has_value, 1),
                                                      rule.seldom(surely_below(reach, 1e30)))));
  rule.alarms.push_back({incident::claim_undefined, was_undefined, was_undefined});

  const auto total = [&rule](const Expression& term) {
    const Expression state = rule.state(0);
    rule.assign(state, state + term);
    return state;
  };
  // A run that has come to rest at rounding level leaves this in the sum of the rises, on every path.
  const Expression elapsed = rule.after(time_input()) - rule.state(rule.after(time_input()));
  const Expression resting =
      rule.after(error) + elapsed * rule.after(if_finite(resolution.error_of(claim.rate * claim.energy)));
  rule.quantities = {{name_of(Role::claimed_energy), energy},
                     {"_V_compensated", total(rise)},
                     {"_V_rounding", total(tolerance)},
                     {"_V_resting", resting}};
  return rule_observer(rule);
}

std::shared_ptr<const Inequality> step_inequality(const Method& method, const LyapunovClaim& claim,
                                                  const Resolution& resolution) {
  return std::make_shared<StepInequality>(method, claim, resolution);
}

}  // namespace mirrorflow
