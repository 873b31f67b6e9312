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
  if (!claim.inside().is(1)) {
    const Expression was_inside = last(claim.inside());
    rise = chain(surely_below(0, was_inside), rise);
    size = chain(surely_below(0, was_inside), size);
    const Expression has_left = rule.state(0);
    rule.assign(has_left, max(has_left, surely_below(was_inside, 1)));
    rule.alarms.push_back({incident::left_domain, has_left, has_left, true});
  }

  // Under noise single steps rise all the time; only the first on each path is worth a bound on its rounding.
  const Expression has_failed = rule.state(0);
  const Expression least_tolerance = 1e-13 * size;
  const Expression in_doubt = surely_below(has_failed + surely_below(is_below(least_tolerance, rise), 1), 1);
  const Expression error = resolution.error_of(claim.energy);
  const Expression tolerance =
      least_tolerance + gated(in_doubt, rule.seldom(chain(surely_below(abs(error), infinity), error)));
  rule.assign(has_failed, max(has_failed, surely_below(tolerance, rise)));
  rule.alarms.push_back({incident::claim_fails, has_failed, rule.finding(rise)});

  Expression reach = 0;
  for (const Expression& variable : claim.variables) reach = reach + sum(abs(variable));
  const Expression has_no_value = surely_below(surely_below(rise, 1) + surely_below(0, rise), 1);
  const Expression was_undefined = rule.state(0);
  rule.assign(
      was_undefined,
      max(was_undefined, gated(in_doubt, gated(has_no_value, rule.seldom(surely_below(reach, 1e30))))));
  rule.alarms.push_back({incident::claim_undefined, was_undefined, was_undefined});

  rule.quantities = {{name_of(Role::claimed_energy), energy}};
  for (const auto& [name, term] : {std::pair("_V_compensated", rise), std::pair("_V_rounding", tolerance)}) {
    const Expression total = rule.quantities.emplace_back(name, rule.state(0)).second;
    rule.assign(total, total + term);
  }
  return rule_observer(rule);
}

std::shared_ptr<const Inequality> step_inequality(const Method& method, const LyapunovClaim& claim,
                                                  const Resolution& resolution) {
  return std::make_shared<StepInequality>(method, claim, resolution);
}

}  // namespace mirrorflow
