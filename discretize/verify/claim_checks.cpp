#include <mirrorflow/discretize/verify/claim_checks.hpp>
#include <mirrorflow/discretize/verify/rises.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/system/interrupt.hpp>
#include <mirrorflow/sde/accuracy/time_features.hpp>
#include <mirrorflow/sde/integrator.hpp>
#include <mirrorflow/sde/model/formula_sde.hpp>

#include <fmt/format.h>

namespace mirrorflow {
namespace {

/// B' = -rate B + offset, more exactly than the run's own steps follow it.
double solved_bound(const LyapunovClaim& claim, const TimeGrid& grid, double first) {
  if (!std::isfinite(first)) return not_a_number;
  SdeFormulas formulas;
  formulas.drift = {claim.offset - claim.rate * formulas.add_state("B")};
  formulas.initial = Vector::Constant(1, first);
  formulas.set_diagonal_diffusion({0});
  const auto equation = std::make_shared<FormulaSde>(std::move(formulas));
  const bool is_steady = claim.rate->op == Op::constant && claim.offset->op == Op::constant;
  const TimeGrid steps = is_steady ? TimeGrid::of_steps(grid.start, grid.end - grid.start, 1) : grid;
  const Moments last = run({.entries = {{"bound", integrate(equation, error_controlled(1e-8)),
                                         is_steady ? 0 : level_that_sees_time(*equation, grid)}},
                            .grid = steps,
                            .saves = saves_at_steps(steps, {steps.steps})})
                           .methods[0]
                           .last("B");
  return last.count > 0 ? last.mean : not_a_number;
}

}  // namespace

std::string described_state(const std::vector<std::string>& names, const Vector& state) {
  std::vector<std::string> parts;
  for (Index j = 0; j < std::min<Index>(state.size(), std::ssize(names)); ++j)
    parts.push_back(fmt::format("{} = {:.10g}", names[j], state[j]));
  return listed(parts);
}

std::vector<bool> blocks_that_matter(const Method& method, const LyapunovClaim* claim) {
  const StateLayout layout = method.layout();
  const Rule* rule = method.integrator() == nullptr ? method.rule() : nullptr;
  std::vector<bool> matters(layout.size(), rule == nullptr || claim == nullptr);
  if (matters[0]) return matters;
  std::vector<Expression> open{layout[0].variable, claim->energy, claim->rate, claim->offset,
                               claim->inside()};
  for (std::size_t next = 0; next < open.size(); ++next) {
    for (std::size_t b = 0; b < layout.size(); ++b) {
      if (matters[b] || !reads(open[next], [&](Variable v) { return v == layout[b].variable->variable; }))
        continue;
      matters[b] = true;
      open.push_back(std::ranges::find(rule->states, layout[b].variable, &Rule::State::variable)->next);
    }
  }
  return matters;
}

std::function<std::string(const Vector&)> state_describer(const Method& method, const LyapunovClaim* claim,
                                                          std::shared_ptr<const Problem> problem) {
  return [blocks = method.layout(), shown = blocks_that_matter(method, claim),
          problem = std::move(problem)](const Vector& values) {
    std::vector<std::string> parts;
    Index first = 0;
    for (std::size_t b = 0; b < blocks.size(); ++b) {
      const Index size = blocks[b].variable->components;
      Vector part = values.segment(first, blocks[b].variable->columns());
      first += part.size();
      if (size > 0 && problem) part = problem->in_user_basis(part);
      if (shown[b])
        parts.push_back(
            described_state(size > 0 ? numbered(blocks[b].name, size) : std::vector{blocks[b].name}, part));
    }
    return fmt::format("{}", fmt::join(parts, ", "));
  };
}

double claimed_bound(const Evidence& evidence, const LyapunovClaim& claim, double first_step) {
  if (!claim.rate->uniform || !claim.offset->uniform ||
      evidence.results.incident(incident::left_domain) != nullptr)
    return not_a_number;
  const TimeGrid& grid = evidence.plan.grid;
  double bound = evidence.means().at(0, Role::claimed_energy).mean;
  if (evidence.entry.method->integrator() != nullptr) return solved_bound(claim, grid, bound);
  const Program terms({claim.rate, claim.offset});
  Tile now(1, 2);
  for (Index step = 0; step < grid.steps; ++step) {
    if (step % 4096 == 0) stop_if_interrupted();
    terms.run({grid.time(step), first_step + static_cast<double>(step)}, {}, now);
    const double kept = 1 - now(0, 0) * grid.length(step);
    bound = kept > -1e-9 ? kept * bound + now(0, 1) * grid.length(step) : not_a_number;
  }
  return bound;
}

Verdict check_claim(const Evidence& evidence, const LyapunovClaim& claim, const Runner& runner) {
  const MethodResults& results = evidence.results;
  const Statistics& means = evidence.means();
  Check decay{"decay", Status::holds, "LV <= -rate V + offset at every visited state"};
  if (const Incident* fails = results.incident(incident::claim_fails)) {
    decay = {"decay", Status::violated,
             fmt::format("{}: LV + rate V - offset = {:.3g} > 0 at {}, and on {} paths in all. Lower the "
                         "rate, raise the offset or change V",
                         located(*fails), fails->size, claim.describe(fails->state), fails->paths)};
  } else if (const Incident* undefined = results.incident(incident::claim_undefined)) {
    decay = {"decay", Status::inconclusive,
             fmt::format("{}: LV has no value at {}, so V or the equation is undefined or not smooth there",
                         located(*undefined), claim.describe(undefined->state))};
  }

  Check bound{"bound", Status::holds,
              fmt::format("the mean of V stays under its bound; at the end {:.3g} against {:.3g}",
                          means.last(Role::claimed_energy).mean, means.last("V_bound").mean)};
  const auto margin = [&](std::size_t k) {
    return std::abs(means.at(k, evidence.entered("bound_error")).mean) +
           means.at(k, evidence.entered("rounding")).mean + 1e-9 * means.at(k, evidence.entered("flux")).mean;
  };
  bound.resolution = last_resolution(evidence, evidence.entered("slack"), margin);
  if (const Incident* left = results.incident(incident::left_domain)) {
    decay.detail += decay.status == Status::holds ? " of the domain" : "";
    bound = {"bound", Status::not_applicable,
             fmt::format("{} is outside the domain, so no bound follows", located(*left))};
  } else if (evidence.is_noisy() && reads(claim.rate, [](Variable v) { return v.tile == 0; })) {
    bound = {"bound", Status::not_applicable, "a rate that depends on the state gives no bound on the mean"};
  } else if (const auto check = evidence.doubt("bound", evidence.entered("slack"))) {
    bound = *check;
  } else if (const auto excess = first_excess(evidence, evidence.entered("slack"), margin)) {
    bound = {"bound", Status::violated,
             fmt::format("at t = {:.6g} the mean of V is {:.3g}, above the bound {:.3g} that the claim gives",
                         evidence.time(excess->inspection),
                         means.at(excess->inspection, Role::claimed_energy).mean,
                         means.at(excess->inspection, "V_bound").mean)};
    // The bound follows from the claim, so only a state at which that fails can break it.
    if (decay.status != Status::violated)
      bound = {"bound", Status::inconclusive,
               bound.detail + ", though the claim failed at no state: that is integration error, or chance"};
  }
  return {
      {integration_balance(evidence, runner), decay, bound}, std::nullopt, control_variate_gain(evidence)};
}

Verdict check_discrete_claim(const Evidence& evidence, const LyapunovClaim& claim) {
  const auto verdict = [](Status status, std::string detail) {
    return Verdict{{{"decay", status, std::move(detail)}}, std::nullopt};
  };
  const Incident* rise = evidence.results.incident(incident::claim_fails);
  const std::string example = rise == nullptr
                                  ? ""
                                  : fmt::format("{}: V rose by {:.3g} more than the claim allows, at {}",
                                                located(*rise), rise->size, claim.describe(rise->state));
  if (!evidence.is_noisy() && rise != nullptr) return verdict(Status::violated, example);
  if (const Incident* undefined = evidence.results.incident(incident::claim_undefined)) {
    return verdict(Status::inconclusive,
                   fmt::format("{}: V, its rate or its offset has no finite value at {}", located(*undefined),
                               claim.describe(undefined->state)));
  }
  if (!evidence.is_noisy()) {
    const bool has_left = evidence.results.incident(incident::left_domain) != nullptr;
    return verdict(Status::holds, fmt::format("V+ - V <= (-rate V + offset) dt on every step{}",
                                              has_left ? " from within the domain" : ""));
  }
  if (const auto check = evidence.doubt("decay", evidence.entered("rise"))) return {{*check}, std::nullopt};
  if (const auto excess = first_mean_rise(evidence, evidence.entered("resting"))) {
    // A path's first rise is most often ordinary noise, long before.
    const bool is_in_span = rise != nullptr && rise->time > excess->from && rise->time <= excess->to;
    return verdict(Status::violated,
                   fmt::format("between t = {:.6g} and {:.6g} the mean of V rose by {:.3g} more than "
                               "the claim allows ({:.3g} could be sampling error){}",
                               excess->from, excess->to, excess->mean, excess->allowed,
                               is_in_span ? ". One rise in that time is on " + example : ""));
  }
  if (const auto excess = first_mean_rise(evidence)) {
    return verdict(
        Status::inconclusive,
        fmt::format("between t = {:.6g} and {:.6g} the mean of V rose by {:.3g}, but by then the state "
                    "is at rounding level, which V magnifies. End the run before that",
                    excess->from, excess->to, excess->mean));
  }
  return {{{"decay", Status::holds, "V+ - V <= (-rate V + offset) dt in the mean between the times inspected",
            least_rise_caught(evidence)}}};
}

}  // namespace mirrorflow
