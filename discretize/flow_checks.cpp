#include <mirrorflow/discretize/flow_checks.hpp>
#include <mirrorflow/discretize/ledger.hpp>
#include <mirrorflow/sde/flow_defaults.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace mirrorflow {

namespace {

constexpr double flat_slope = -0.05;
constexpr double least_weight_growth = 100;

class FlowChecks {
 public:
  FlowChecks(const Evidence& evidence, const MirrorFlow& flow)
      : evidence_(evidence),
        results_(evidence.results),
        flow_(flow),
        scheme_(dynamic_cast<const Discretization*>(evidence.entry.method.get())) {}

  bool is_scheme() const { return scheme_ != nullptr; }

  Check scheme_balance() const {
    const Incident* open = results_.incident(incident::unbalanced);
    if (open == nullptr) return {"balance", Status::holds, "closes to rounding on every path and step"};
    return {"balance", Status::violated,
            fmt::format("{}: E/A is off by {:.3g}, on {} paths in all. The step is not the flow's dual step "
                        "y+ = (S y + mu a grad h(p) - a G)/(S + mu a), or the gradient is not that of f",
                        located(*open), open->size, open->paths)};
  }

  Check decay() const {
    if (results_.incident(incident::no_allowance) != nullptr) return unclaimed("decay");
    if (const Incident* rise = results_.incident(incident::rise)) {
      return {"decay", Status::violated,
              fmt::format("{}: the compensated energy rose by {:.3g} A, on {} paths in all. {}",
                          located(*rise), rise->size, rise->paths, cause())};
    }
    const bool pathwise =
        is_scheme() ? results_.incident(incident::not_a_theorem) == nullptr : !evidence_.is_noisy();
    if (pathwise) return {"decay", Status::holds, "the compensated energy never rises, on any path or step"};
    if (const auto check = evidence_.lacks_paths("decay")) return *check;
    if (const auto excess =
            first_excess(evidence_, "_rise", [&](std::size_t save) { return rounding(save); })) {
      return {
          "decay", Status::violated,
          fmt::format("between t = {:.6g} and {:.6g} the mean compensated energy rose by {:.3g} A, where "
                      "{:.3g} A is allowed{}. {}",
                      excess->save == 0 ? evidence_.plan.grid.start : evidence_.time(excess->save - 1),
                      evidence_.time(excess->save), excess->mean, excess->allowed, first_path(), cause())};
    }
    return {"decay", Status::holds, "the mean compensated energy does not rise between saved times"};
  }

  Check bound() const {
    if (results_.incident(incident::no_allowance) != nullptr) return unclaimed("bound");
    if (is_scheme() && scheme_->scheme().is_implicit() && flow_.definition().noise.batch > 0) {
      return {"bound", Status::not_applicable, "the implicit step's mini-batch error is biased"};
    }
    if (const auto check = evidence_.lacks_paths("bound")) return *check;
    const auto margin = [&](std::size_t save) {
      return rounding(save) + (is_scheme() ? 0 : std::abs(results_.at(save, "_remainder").mean));
    };
    if (const auto excess = first_excess(evidence_, "_slack", margin)) {
      return {"bound", Status::violated,
              fmt::format("at t = {:.6g} the mean gap is {:.3g}, above its bound {:.3g}{}. {}",
                          evidence_.time(excess->save), results_.at(excess->save, "gap").mean,
                          results_.at(excess->save, "bound").mean, first_path(), cause())};
    }
    return {"bound", Status::holds,
            fmt::format("the mean gap stays under B/A; at the end {:.3g} against {:.3g}",
                        results_.last("gap").mean, results_.last("bound").mean)};
  }

  Check convergence() const {
    const auto verdict = [](Status status, std::string detail) {
      return Check{"convergence", status, std::move(detail)};
    };
    const Moments& end = results_.last("gap");
    if (end.count == 0) return verdict(Status::inconclusive, "no path reached the end");
    if (std::abs(end.mean) <= rounding_level(evidence_, flow_.problem()))
      return verdict(Status::holds, fmt::format("the gap has reached rounding level ({:.3g})", end.mean));
    if (const auto check = evidence_.lacks_paths("convergence")) return *check;
    const double t1 = evidence_.plan.saves.back().time;
    const double growth =
        std::exp(flow_.weights(t1).log_weight() - flow_.weights(evidence_.plan.grid.start).log_weight());
    if (growth < least_weight_growth * (1 - 1e-9))
      return verdict(Status::inconclusive, fmt::format("A grew only {:.3g}-fold, and a rate needs {:g}; {}",
                                                       growth, least_weight_growth, time_for_growth(t1)));
    const Estimate slope = late_slope(evidence_, "scaled_energy");
    if (!std::isfinite(slope.low))
      return verdict(Status::inconclusive,
                     "a slope needs three or more saved times between t1/10 and t1, with a positive mean "
                     "energy; use the default saved times");

    const std::string measured = fmt::format("the mean of E/A goes like t^{:.2f} (95%: {:.2f} to {:.2f})",
                                             slope.fitted, slope.low, slope.high);
    const double start = flow_.problem().gap(as_tile(flow_.problem().start()))[0];
    if (slope.high < flat_slope && end.mean <= start) return verdict(Status::holds, measured);
    const double predicted = predicted_exponent(flow_.definition(), t1);
    if (slope.low > flat_slope && predicted >= 0) {
      return verdict(Status::violated,
                     fmt::format("from t = {:.6g} on, {}, and the schedules predict t^{:g}. {}", t1 / 10,
                                 measured, predicted, schedule_fault(t1)));
    }
    if (slope.high < flat_slope)
      return verdict(
          Status::inconclusive,
          fmt::format("{}, but the mean gap ended at {:.3g}, above its start {:.3g}; run to t1 = {:.3g}",
                      measured, end.mean, start, 10 * t1));
    return verdict(
        Status::inconclusive,
        fmt::format(
            "{}, while the schedules predict t^{:g}; run to t1 = {:.3g}{}", measured, predicted, 10 * t1,
            slope.low < flat_slope ? fmt::format(", or with {} paths", 4 * evidence_.plan.paths) : ""));
  }

 private:
  static Check unclaimed(const char* name) {
    return {name, Status::not_applicable,
            "the method claims no allowance, so the ledger books what each step needed; give one to test it"};
  }

  double rounding(std::size_t save) const { return results_.at(save, "_rounding").mean; }

  std::string first_path() const {
    for (const std::string& kind : {incident::not_convex, incident::mu_too_large, incident::first_rise}) {
      if (const Incident* first = results_.incident(kind)) return "; the first sign is on " + located(*first);
    }
    return "";
  }

  std::string cause() const {
    if (const Incident* dent = results_.incident(incident::not_convex)) {
      return fmt::format(
          "Negative dissipation on {}: f is not convex there, or the optimum is not the minimum",
          located(*dent));
    }
    if (const Incident* dent = results_.incident(incident::mu_too_large)) {
      return fmt::format(
          "Negative dissipation on {}: mu = {:.6g} is too large, since D_f(x*, p) < mu D_h(x*, p) there. {}",
          located(*dent), flow_.definition().mu,
          flow_.geometry().is_projection()
              ? fmt::format("The Hessian guarantees only mu = {:.6g}", flow_.problem().convexity())
              : "Curvature in the 2-norm, such as a ridge, does not make f strongly convex relative to the "
                "entropy; use the flow \"accelerated\"");
    }
    if (const Incident* step = results_.incident(incident::long_step)) {
      return fmt::format(
          "The step is too long: M = {:.3g} <= L = {:.3g} at t = {:.6g}. Use a smaller dt, a later t0, a "
          "larger s or the implicit scheme",
          step->size, flow_.problem().smoothness(), step->time);
    }
    return "The ledger shows no failed assumption: L may be too small, or the method's own step or constants "
           "exceed its allowance";
  }

  std::string schedule_fault(double t1) const {
    FlowDefinition quiet = flow_.definition();
    quiet.noise = {};
    if (predicted_exponent(quiet, t1) >= 0)
      return "The shrinkage s grows as fast as A, so the steps die out; let it grow more slowly";
    return fmt::format(
        "S = s + mu A grows too slowly to hold down the noise; let the shrinkage s grow, like the default "
        "t^{:g}",
        flow_.definition().noise.q + (flow_.definition().accelerated ? 1.5 : 0.5));
  }

  std::string time_for_growth(double t1) const {
    const double wanted =
        flow_.weights(evidence_.plan.grid.start).log_weight() + std::log(least_weight_growth);
    for (int doublings = 1; doublings < 60; ++doublings) {
      const double t = std::ldexp(std::max(t1, evidence_.plan.grid.step_size), doublings);
      if (flow_.weights(t).log_weight() >= wanted) return fmt::format("run to t1 = {:.3g}", t);
    }
    return "use an A that grows without bound";
  }

  const Evidence& evidence_;
  const MethodResults& results_;
  const MirrorFlow& flow_;
  const Discretization* scheme_;
};

}  // namespace

void prepare_flow_checks(Plan& plan, std::size_t entry, const MirrorFlow& flow) {
  Entry& target = plan.entries[entry];
  const std::vector<std::string> names = target.method->outputs().quantities;
  const Index column = std::ranges::find(names, "_decaying") - names.begin();
  const Index start_column = MirrorFlow::scaled_energy_column;
  const bool is_scheme = dynamic_cast<const Discretization*>(target.method.get()) != nullptr;
  Tile at_start(1, flow.outputs().quantities.size());
  flow.observe(plan.grid.start, as_tile(flow.initial_state()), at_start);
  const double first = is_scheme ? at_start(0, start_column) : 0;

  std::vector<double> kept;  // A at the saved time before, over A
  double before = flow.weights(plan.grid.start).log_weight();
  for (const SavePoint& save : plan.saves) {
    const double now = flow.weights(save.time).log_weight();
    kept.push_back(std::exp(std::exchange(before, now) - now));
  }
  target.derived.push_back({"_rise", [=](const Snapshot& snapshot) -> Lanes {
                              const auto now = snapshot.quantities[entry].col(column);
                              if (snapshot.save == 0) return now - kept[0] * first;
                              return now - kept[snapshot.save] * snapshot.previous[entry].col(column);
                            }});
  target.grouped.insert(target.grouped.end(), {"gap", "scaled_energy"});
  if (!flow.definition().accelerated) target.grouped.emplace_back("gap_last");
}

Verdict check_flow(const Evidence& evidence, const MirrorFlow& flow, const Runner& runner) {
  const FlowChecks checks(evidence, flow);
  const FlowDefinition& definition = flow.definition();
  // Without shrinkage the flow's own point does not converge, and the prediction is about that point.
  const std::string quantity = definition.accelerated || definition.anchored ? "gap" : "gap_last";
  Verdict verdict{{checks.is_scheme() ? checks.scheme_balance() : integration_balance(evidence, runner),
                   checks.decay(), checks.bound(), checks.convergence()},
                  Exponent{late_slope(evidence, quantity),
                           predicted_exponent(definition, evidence.plan.grid.end), quantity},
                  control_variate_gain(evidence)};
  if (std::abs(evidence.results.last(quantity).mean) <= rounding_level(evidence, flow.problem()))
    verdict.exponent->measured = {};
  return verdict;
}

double rounding_level(const Evidence& evidence, const Problem& problem) {
  // A point stands still once a step would move it by less than its last bit, which happens sooner as steps
  // shrink.
  const auto* integration = dynamic_cast<const Integration*>(evidence.entry.method.get());
  const double solver = integration == nullptr ? 1e-13 : integration->integrator().tolerance();
  return problem.gap_resolution(
      10 * solver + epsilon * static_cast<double>(16 + (evidence.plan.grid.steps << evidence.entry.level)));
}

}  // namespace mirrorflow
