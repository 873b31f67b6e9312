#include <mirrorflow/discretize/observers/ledger.hpp>
#include <mirrorflow/discretize/observers/path_checks.hpp>
#include <mirrorflow/discretize/verify/estimates.hpp>
#include <mirrorflow/lib/lanewise.hpp>

#include <fmt/format.h>

namespace mirrorflow {

namespace {

const std::string steep = "steep";
const std::string steep_late = "steep late";  // in the decade over which slopes are fitted
const std::string steep_rise = "steep rise";  // on the step of the first rise

struct Probe {
  Probe(const Problem& problem, Tile at) : point(std::move(at)), gradient(point), gap(problem.gap(point)) {
    problem.objective().gradient(point, gradient);
  }

  Tile point;
  Tile gradient;
  Lanes gap;
};

/// An L-smooth convex function has |grad f(u) - grad f(v)|^2 <= 2 L D_f(u, v), from which proofs take all
/// that they know of L. This is 1 where that fails by more than rounding, though f is convex between the two.
Lanes is_too_steep(const Problem& problem, double floor, const Probe& u, const Probe& v) {
  const Lanes rise = dot(v.gradient, Tile(u.point - v.point));
  const Lanes divergence = u.gap - v.gap - rise;
  const Lanes least =
      problem.geometry().dual_norm_squared(Tile(u.gradient - v.gradient)) / (2 * problem.smoothness());
  const Lanes rounding = floor + Ledger::step_precision * (u.gap.abs() + v.gap.abs() + rise.abs());
  return (divergence > -rounding && (1 - 1e-6) * least > divergence + rounding).cast<double>();
}

bool breaks_convexity(const MethodResults& results) {
  return results.incident(incident::not_convex) != nullptr;
}

/// The steep step that may be behind a violation of this check.
const Incident* steep_step_behind(const Evidence& evidence, const std::string& check) {
  const MethodResults& results = evidence.results;
  if (check == "balance" || (check == "paths" && results.incident(incident::left_set) != nullptr))
    return nullptr;
  if (check == "exponent" || check == "convergence") return results.incident(steep_late);
  const bool has_counter_example = !evidence.is_noisy() && results.incident(incident::rise) != nullptr;
  return results.incident(has_counter_example ? steep_rise : steep);
}

}  // namespace

bool has_estimated_smoothness(const Problem& problem) {
  return !problem.is_certified() && problem.smoothness() == problem.computed_smoothness();
}

void watch_curvature(Entry& entry, const Problem& problem, const Resolution& resolution, bool has_query,
                     double t1) {
  entry.inspection.after_step = [&problem, floor = resolution.gap, method = entry.method, has_query, t1,
                                 others = entry.inspection.after_step](const Step& step, MethodState& state) {
    if (others) others(step, state);
    // A look costs more than a step. Many noisy paths show the curvature in a sample of their later steps.
    if (method->sde().noise().kind != NoiseKind::none && step.number > 32 && step.number % 16 != 0) return;
    const Tile x = method->position(state);
    std::vector<Probe> probes{{problem, x}, {problem, repeated(problem.optimum(), x.rows())}};
    if (has_query) probes.emplace_back(problem, state.tiles[query_tile]);
    const Lanes none = Lanes::Zero(x.rows());
    Lanes found = none;
    for (const Probe& u : probes) {
      for (const Probe& v : probes) {
        if (&u != &v) found += is_too_steep(problem, floor, u, v);
      }
    }
    state.note(steep, step.number, step.end, found, none);
    if (step.end >= t1 / 10) state.note(steep_late, step.number, step.end, found, none);
    const auto rise = state.incidents.find(incident::rise);
    if (rise != state.incidents.end() && rise->second.step == step.number)
      state.note(steep_rise, step.number, step.end, found, none);
  };
}

void excuse_estimated_smoothness(const Evidence& evidence, Verdict& verdict) {
  if (breaks_convexity(evidence.results) || evidence.results.incident(incident::mu_too_large) != nullptr)
    return;
  for (Check& check : verdict.checks) {
    const Incident* step = steep_step_behind(evidence, check.name);
    if (check.status != Status::violated || step == nullptr) continue;
    check.status = Status::inconclusive;
    check.detail += fmt::format(
        ". But L = {:.6g} is only an estimate, and f bends more than that on {}; set a larger problem.L",
        problem_of(evidence.entry.method->sde())->smoothness(), located(*step));
  }
}

void excuse_default_mu(const Evidence& evidence, Verdict& verdict) {
  if (breaks_convexity(evidence.results) || evidence.results.incident(incident::mu_too_large) == nullptr)
    return;
  for (Check& check : verdict.checks) {
    if (check.status != Status::violated || (check.name != "decay" && check.name != "bound")) continue;
    check.status = Status::inconclusive;
    check.detail += ". This mu is a default and not your claim; set flow.mu to test one";
  }
}

}  // namespace mirrorflow
