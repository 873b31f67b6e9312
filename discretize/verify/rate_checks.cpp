#include <mirrorflow/discretize/scheme.hpp>
#include <mirrorflow/discretize/verify/rate_checks.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/sde/accuracy/pilot.hpp>
#include <mirrorflow/sde/flow_defaults.hpp>

#include <algorithm>
#include <cmath>

namespace mirrorflow {

namespace {

constexpr double flat_slope = -0.05;
/// Noise that nothing holds back makes a gap grow like t^3, and a little more with q. This is far beyond.
constexpr double exploding_slope = 6;
constexpr double least_weight_growth = 100;
/// A claimed exponent is judged to this much: a finite run has not shed its lower-order terms.
constexpr double exponent_margin = 0.1;
/// With less curvature than L over this, a thousand accelerated steps gain little.
constexpr double bad_condition = 1e4;

std::string claimed_quantity(const Entry& entry) {
  for (const Role role : {Role::gap, Role::claimed_energy}) {
    if (entry.method->outputs().has(role)) return name_of(role);
  }
  refuse("a claimed exponent is about the gap or an energy, and {} has neither", entry.name);
}

/// The mean gap below which a run of this method says nothing more.
double rounding_level(const Evidence& evidence, const Problem& problem, const Resolution& resolution) {
  // A point stands still once a step would move it by less than its last bit, which happens sooner as steps
  // shrink.
  const Integrator* integrator = evidence.entry.method->integrator();
  const double solver = integrator == nullptr ? 1e-13 : integrator->tolerance();
  const double error =
      10 * solver + epsilon * static_cast<double>(16 + (evidence.plan.grid.steps << evidence.entry.level));
  // Those are the last bits of the point itself, which may have stalled far short of a distant optimum.
  const double reached = std::max(evidence.means().last("_length").mean, problem.start().norm());
  const double optimum = problem.optimum().norm();
  return resolution.gap + evidence.means().last("_gap_error").mean +
         problem.gap_resolution(reached < optimum ? error * reached / optimum : error);
}

std::string interval_text(const Estimate& slope) {
  if (slope.low == slope.high) return fmt::format("t^{:.2f}", slope.fitted);
  return fmt::format("t^{:.2f} (95%: {:.2f} to {:.2f})", slope.fitted, slope.low, slope.high);
}

std::string schedule_fault(const MirrorFlow& flow, double t1) {
  FlowDefinition quiet = flow.definition();
  quiet.noise = {};
  if (predicted_exponent(quiet, t1) >= 0)
    return "The shrinkage s grows as fast as A, so the steps die out; let it grow more slowly";
  return fmt::format(
      "S = s + mu A grows too slowly to hold down the noise; let the shrinkage s grow, like the default "
      "t^{:g}",
      flow.definition().noise.q + (flow.definition().accelerated ? 1.5 : 0.5));
}

std::string time_for_growth(const MirrorFlow& flow, const TimeGrid& grid) {
  const double wanted = flow.weights(grid.start).log_weight() + std::log(least_weight_growth);
  for (int doublings = 1; doublings < 60; ++doublings) {
    const double t = std::ldexp(std::max(grid.end, grid.step_size), doublings);
    if (flow.weights(t).log_weight() >= wanted) return fmt::format("run to t1 = {:.3g}", t);
  }
  return "use an A that grows without bound";
}

/// L over the curvature between the last point and the optimum. Of a quadratic, at most the condition number.
double remaining_condition(const Evidence& evidence, const Problem& problem) {
  return problem.smoothness() * evidence.means().last("_squared_distance").mean /
         (2 * evidence.means().last(Role::gap).mean);
}

/// E/A also falls where the point stands still, as long as S F/A is most of it. This says why the gap does
/// not fall with it, if so.
std::optional<std::string> stall(const Evidence& evidence, const Problem& problem, double floor) {
  const double t1 = evidence.plan.grid.end;
  const double gap = evidence.means().last(Role::gap).mean;
  const double condition = remaining_condition(evidence, problem);
  const bool is_stiff = condition > bad_condition;
  // There the steep directions may still be dying out early in the decade, so its end is fitted too.
  for (const double span : {10.0, is_stiff ? 3.0 : 10.0}) {
    const Estimate slope = late_slope(evidence, name_of(Role::gap), floor, span);
    if (!((is_stiff && span == 10 ? slope.high : slope.fitted) >= flat_slope)) continue;
    const std::string found = fmt::format("from t = {:.6g} on the mean gap, at {:.3g}, goes like {}",
                                          t1 / span, gap, interval_text(slope));
    if (!is_stiff) return fmt::format("{}; run to t1 = {:.3g}", found, 10 * t1);
    return fmt::format(
        "{}. The problem is badly conditioned: toward the optimum the curvature is only about L/{:.2g}, and "
        "the "
        "step follows L. {}",
        found, condition,
        problem.objective().finite_sum() != nullptr
            ? "If the columns differ in scale or offset, set problem.standardize = true"
            : "If the variables differ in scale, rescale them");
  }
  return std::nullopt;
}

/// An unstable or coarse integrator has slopes of its own, which more substeps change.
std::optional<std::string> step_dependence(const Evidence& evidence, const std::string& quantity,
                                           const Estimate& slope, double excess, const Runner& runner) {
  if (!evidence.has_fixed_steps() || evidence.entry.level == max_level) return std::nullopt;
  const Plan finer = evidence.rerun(evidence.entry.level + 1, evidence.plan.inspections.size() - 1);
  const Results rerun =
      runner(finer, evidence.entry.name + ": checking the exponent with twice the substeps");
  const double other = late_slope({finer, finer.entries[0], rerun.methods[0]}, quantity).fitted;
  if (rerun.methods[0].failed_paths() == 0 &&
      std::abs(other - slope.fitted) <= excess / 4 + (slope.high - slope.low))
    return std::nullopt;
  return fmt::format("; but twice the substeps give t^{:.2f}, so the integrator's error decides this slope",
                     other);
}

/// Why the flow's theory, as far as its checks bore it out, still promises the claimed rate.
std::optional<std::string> promise_of_theory(const Evidence& evidence, double claimed,
                                             const Verdict& verdict) {
  const double predicted = verdict.exponent->predicted;
  if (std::isnan(predicted) || verdict.status() == Status::violated ||
      verdict["decay"].status != Status::holds)
    return std::nullopt;
  // A scheme of the user's has the rate that its own allowance gives, whatever the schedules predict.
  const Scheme* scheme = scheme_of(*evidence.entry.method);
  if (predicted <= claimed && (scheme == nullptr || scheme->is_proved()))
    return fmt::format("the schedules predict t^{:g} in the limit, and no check of that theory fails",
                       predicted);
  const SavePoints& times = evidence.plan.inspections;
  const double slope = late_slope_of(times, Vector::NullaryExpr(std::ssize(times), [&](Index k) {
                                       return evidence.means().at(k, "bound").mean;
                                     }));
  if (verdict["bound"].status != Status::holds || !(slope <= claimed + exponent_margin)) return std::nullopt;
  return fmt::format("the gap is still under its bound, which goes like t^{:.2f}", slope);
}

/// Rates are proved as gap <= C L R^2 k^p. Where the curvature is slight, a gap can fall slowly for long
/// and yet lie under that, even with R the distance that is left.
std::optional<std::string> slight_curvature(const Evidence& evidence, double claimed, const Estimate& slope) {
  constexpr double generous_constant = 10;
  const Problem* problem = evidence.entry.method->sde().problem_if_any();
  if (problem == nullptr || claimed_quantity(evidence.entry) != name_of(Role::gap) || !(slope.high < 0))
    return std::nullopt;
  const double condition = remaining_condition(evidence, *problem);
  const auto steps = static_cast<double>(evidence.plan.grid.steps);
  // Plain gradient steps would have crossed anything better conditioned.
  if (!(condition > std::max(steps / 10, 10.0)) ||
      2 * generous_constant * condition < std::pow(steps, -claimed))
    return std::nullopt;
  return fmt::format(
      "toward the optimum the curvature is only about L/{:.2g}, so the gap is still under {:g} L |x - x*|^2 "
      "k^{:g}",
      condition, generous_constant, claimed);
}

}  // namespace

void prepare_rate_checks(Plan& plan, std::size_t entry, bool claims_exponent, const Resolution& resolution) {
  Inspection& inspection = plan.entries[entry].inspection;
  if (claims_exponent) inspection.grouped.push_back(claimed_quantity(plan.entries[entry]));
  const Problem* problem = plan.entries[entry].method->sde().problem_if_any();
  if (problem == nullptr || !problem->is_solved()) return;
  const auto at_the_end = [entry, last = plan.inspections.size() - 1](auto measure) {
    return [=](const Snapshot& snapshot) -> Lanes {
      return snapshot.save == last ? measure(snapshot.position(entry))
                                   : Lanes(Lanes::Zero(snapshot.quantities[entry].rows()));
    };
  };
  inspection.derived.push_back(
      {"_length", at_the_end([](TileIn x) -> Lanes { return squared_norm(x).sqrt(); })});
  inspection.derived.push_back(
      {"_gap_error", at_the_end([resolution](TileIn x) { return resolution.distant_gap_error(x); })});
  inspection.derived.push_back({"_squared_distance", at_the_end([problem](TileIn x) -> Lanes {
                                  return squared_distance(x, repeated(problem->optimum(), x.rows()));
                                })});
}

bool has_converged(const Evidence& evidence, const std::string& gap, const Resolution& resolution) {
  const Problem& problem = *evidence.entry.method->sde().problem_if_any();
  const Moments& end = evidence.means().last(gap);
  const double level = rounding_level(evidence, problem, resolution);
  // By convexity, that is how far f can lie below its value at an optimum that is not exact.
  const double below =
      problem.optimality_residual() * std::max(std::sqrt(evidence.means().last("_squared_distance").mean),
                                               problem.geometry().is_projection() ? 0.0 : 1.0);
  return end.count > 0 && end.mean <= level && end.mean >= -level - 2 * below;
}

Check check_convergence(const Evidence& evidence, const MirrorFlow& flow, const Resolution& resolution) {
  const auto verdict = [](Status status, std::string detail) {
    return Check{"convergence", status, std::move(detail)};
  };
  const auto unsure = [&](std::string detail) { return verdict(Status::inconclusive, std::move(detail)); };
  if (const auto check = evidence.numerical_doubt("convergence", name_of(Role::scaled_energy))) return *check;
  const double start = evidence.means().at(0, Role::gap).mean;
  const double end = evidence.means().last(Role::gap).mean;
  if (has_converged(evidence, name_of(Role::gap), resolution))
    return verdict(Status::holds, fmt::format("the gap has reached rounding level ({:.3g})", end));
  if (const auto check = evidence.doubt("convergence", name_of(Role::scaled_energy))) return *check;
  if (end < 0)
    return unsure(
        fmt::format("the mean gap ended at {:.3g}: the point is outside the set, or the optimum is "
                    "not the minimum",
                    end));
  const TimeGrid& grid = evidence.plan.grid;
  const double t1 = grid.end;
  const double growth = std::exp(flow.weights(t1).log_weight() - flow.weights(grid.start).log_weight());
  if (growth < least_weight_growth * (1 - 1e-9))
    return unsure(fmt::format("A grew only {:.3g}-fold, and a rate needs {:g}; {}", growth,
                              least_weight_growth, time_for_growth(flow, grid)));
  const double floor = rounding_level(evidence, flow.problem(), resolution);
  const Estimate slope = late_slope(evidence, name_of(Role::scaled_energy), floor);
  if (!std::isfinite(slope.low)) return unsure(missing_slope(evidence, "E/A"));

  const std::string measured = "the mean of E/A goes like " + interval_text(slope);
  if (slope.high < flat_slope) {
    if (end > start)
      return unsure(
          fmt::format("{}, but the mean gap ended at {:.3g}, above its start {:.3g}; run to t1 = {:.3g}",
                      measured, end, start, 10 * t1));
    if (const auto stalled = stall(evidence, flow.problem(), floor))
      return unsure(measured + ", but " + *stalled);
    return verdict(Status::holds, measured);
  }
  const double predicted = predicted_exponent(flow.definition(), t1);
  if (slope.low > flat_slope && predicted >= 0) {
    return verdict(Status::violated,
                   fmt::format("from t = {:.6g} on, {}, and the schedules predict t^{:g}. {}", t1 / 10,
                               measured, predicted, schedule_fault(flow, t1)));
  }
  if (slope.low > exploding_slope + 2 * std::max(flow.definition().noise.q, 0.0) && end > start) {
    const std::string found =
        fmt::format("{}, and the mean gap went from {:.3g} to {:.3g}", measured, start, end);
    if (evidence.entry.method->is_continuous())
      return unsure(found + ": the integrator may be unstable at this step");
    return verdict(Status::violated, found + ": the method diverges over the times run");
  }
  return unsure(fmt::format(
      "{}, while the schedules predict t^{:g}; run to t1 = {:.3g}{}", measured, predicted, 10 * t1,
      slope.low < flat_slope ? fmt::format(", or with {} paths", 4 * evidence.plan.paths) : ""));
}

void judge_exponent(const Evidence& evidence, double claimed, const Resolution& resolution,
                    const Runner& runner, Verdict& verdict) {
  const auto decide = [&](Status status, std::string detail) {
    verdict.checks.push_back({"exponent", status, std::move(detail)});
  };
  const std::string quantity = claimed_quantity(evidence.entry);
  if (const auto check = evidence.numerical_doubt("exponent", quantity))
    return decide(check->status, check->detail);
  if (quantity == name_of(Role::gap) && evidence.entry.method->sde().problem_if_any() != nullptr &&
      has_converged(evidence, quantity, resolution))
    return decide(Status::holds, "the gap has reached rounding level");
  if (std::abs(evidence.means().last(quantity).mean) <= underflow_level)
    return decide(Status::holds, fmt::format("the mean of {} has reached zero", quantity));
  if (const auto check = evidence.doubt("exponent", quantity)) return decide(check->status, check->detail);
  const double t1 = evidence.plan.grid.end;
  const Estimate slope = late_slope(evidence, quantity);
  if (!verdict.exponent) verdict.exponent = Exponent{slope, not_a_number, quantity};
  if (t1 < 10 * evidence.plan.grid.start) return decide(Status::inconclusive, "a slope needs t1 >= 10 t0");
  if (!std::isfinite(slope.low)) return decide(Status::inconclusive, missing_slope(evidence, quantity));
  const std::string measured =
      fmt::format("from t = {:.6g} to {:.6g} the mean {} goes like {}, against the claimed t^{:g}", t1 / 10,
                  t1, quantity, interval_text(slope), claimed);
  const double limit = claimed + exponent_margin;
  if (slope.high <= limit) return decide(Status::holds, measured);
  if (slope.low <= limit)
    return decide(Status::inconclusive, fmt::format("{}; run {} paths", measured, 4 * evidence.plan.paths));
  for (const auto& reason :
       {promise_of_theory(evidence, claimed, verdict), slight_curvature(evidence, claimed, slope)}) {
    if (reason)
      return decide(Status::inconclusive,
                    fmt::format("{}; but {}. The rate may not have set in yet; run to t1 = {:.3g}", measured,
                                *reason, 10 * t1));
  }
  if (const auto doubt = step_dependence(evidence, quantity, slope, slope.fitted - limit, runner))
    return decide(Status::inconclusive, measured + *doubt);
  decide(Status::violated, measured + "; this is about the times run, not the limit");
}

}  // namespace mirrorflow
