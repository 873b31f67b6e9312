#include <mirrorflow/discretize/observers/discrete_claim.hpp>
#include <mirrorflow/discretize/observers/ledger.hpp>
#include <mirrorflow/discretize/observers/path_checks.hpp>
#include <mirrorflow/discretize/verification.hpp>
#include <mirrorflow/discretize/verify/estimates.hpp>
#include <mirrorflow/discretize/verify/flow_checks.hpp>
#include <mirrorflow/discretize/verify/rate_checks.hpp>
#include <mirrorflow/lib/error.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

constexpr Index inspection_count = 200;
/// Simpson's rule on this level resolves the oscillations at the default step.
constexpr int quadrature_level = 2;

using Judge = std::function<Verdict(const Evidence&, const Runner&)>;

/// Makes the entry keep what its checks need, and returns them; nothing if it has no energy.
Judge instrument(Plan& plan, std::size_t index, const Claims& claims, const Resolution& resolution) {
  Entry& entry = plan.entries[index];
  const auto* integration = dynamic_cast<const Integration*>(entry.method.get());
  const auto* discretization = dynamic_cast<const Discretization*>(entry.method.get());
  const auto* flow = dynamic_cast<const MirrorFlow*>(&entry.method->sde());
  if (integration != nullptr && integration->integrator().tolerance() > 0)
    entry.level = std::max(entry.level, quadrature_level);
  if (const auto own = claims.energies.find(entry.name); own != claims.energies.end()) {
    const LyapunovClaim& claim = own->second;
    if (integration != nullptr) {
      entry.method = with_claim(*integration, claim, resolution);
      return [&claim](const Evidence& evidence, const Runner& runner) {
        return check_claim(evidence, claim, runner);
      };
    }
    entry.method = with_discrete_claim(entry.method, claim, resolution);
    prepare_discrete_claim(plan, index);
    return
        [&claim](const Evidence& evidence, const Runner&) { return check_discrete_claim(evidence, claim); };
  }
  if (flow == nullptr ||
      (integration == nullptr && (discretization == nullptr || !discretization->scheme().fits_ledger())))
    return {};
  entry.method = integration != nullptr ? with_ledger(*integration, *flow, resolution)
                                        : with_ledger(*discretization, resolution);
  prepare_flow_checks(plan, index, *flow);
  return [flow, &resolution](const Evidence& evidence, const Runner& runner) {
    return check_flow(evidence, *flow, resolution, runner);
  };
}

/// Whether its point may leave the set, and what is claimed of it then means nothing.
bool may_leave_set(const Entry& entry, const Claims& claims) {
  if (dynamic_cast<const MirrorFlow*>(&entry.method->sde()) != nullptr) {
    const auto* discretization = dynamic_cast<const Discretization*>(entry.method.get());
    return discretization != nullptr ? !discretization->scheme().uses_only_moves()
                                     : !entry.method->is_continuous();
  }
  // A typed equation's first state need not be a point of the set, unless the claim is about its gap.
  const auto is_its_gap = [](const Node& part) {
    return part.op == Op::call && part.function->name == "gap" && part.arguments[0]->op == Op::variable &&
           part.arguments[0]->variable == Variable{0, 0};
  };
  const auto own = claims.energies.find(entry.name);
  return claims.exponent || (own != claims.energies.end() && has_part(own->second.energy, is_its_gap));
}

void check_names(const Plan& plan, const Claims& claims) {
  std::vector<std::string> known;
  known.reserve(plan.entries.size());
  for (const Entry& entry : plan.entries) known.push_back(entry.name);
  for (const auto& claim : claims.energies) {
    if (std::ranges::find(known, claim.first) == known.end())
      refuse("an energy is claimed for \"{}\", and the plan has no such method; {}", claim.first,
             suggestion(claim.first, known));
  }
}

}  // namespace

Status Verification::status() const {
  Status worst = Status::not_applicable;
  for (const auto& entry : verdicts) worst = std::max(worst, entry.second.status());
  return worst;
}

Verification verify(Plan plan, const Claims& claims, const Runner& runner) {
  plan.check();
  check_names(plan, claims);
  plan.inspections = spaced_saves(plan.grid, inspection_count, plan.grid.start > 0);
  std::map<const Problem*, Resolution> resolutions{{nullptr, {}}};
  std::vector<Judge> judges;
  for (std::size_t m = 0; m < plan.entries.size(); ++m) {
    const Problem* problem = problem_of(plan.entries[m].method->sde());
    if (problem != nullptr) resolutions.try_emplace(problem, *problem);
    const bool may_leave = problem != nullptr && may_leave_set(plan.entries[m], claims);
    const bool is_scheme = dynamic_cast<const Discretization*>(plan.entries[m].method.get()) != nullptr;
    judges.push_back(instrument(plan, m, claims, resolutions[problem]));
    if (!judges[m] && !claims.exponent) continue;
    if (may_leave) watch_set(plan.entries[m], *problem);
    if (problem != nullptr && has_estimated_smoothness(*problem) &&
        std::ranges::count(claims.use_smoothness, plan.entries[m].name) > 0)
      watch_curvature(plan.entries[m], *problem, resolutions[problem], is_scheme, plan.grid.end);
    prepare_rate_checks(plan, m, claims.exponent.has_value(), resolutions[problem]);
  }
  if (!claims.exponent &&
      std::ranges::none_of(judges, [](const Judge& judge) { return static_cast<bool>(judge); })) {
    refuse(
        "there is nothing to verify: no method here has the flow's energy. List a scheme or an integrator of "
        "a flow, or give an energy (sde.lyapunov or claim.energy) or claim.exponent");
  }
  Verification verification{runner(plan, "verifying"), {}};
  for (std::size_t m = 0; m < plan.entries.size(); ++m) {
    if (!judges[m] && !claims.exponent) continue;
    const Entry& entry = plan.entries[m];
    const Evidence evidence{plan, entry, verification.results.methods[m],
                            std::ranges::count(claims.unsettled, entry.name) == 0};
    Verdict verdict = judges[m] ? judges[m](evidence, runner) : Verdict{};
    if (claims.exponent)
      judge_exponent(evidence, *claims.exponent, resolutions[problem_of(entry.method->sde())], runner,
                     verdict);
    if (const auto paths = check_paths(evidence)) verdict.checks.push_back(*paths);
    excuse_estimated_smoothness(evidence, verdict);
    if (claims.mu_is_default) excuse_default_mu(evidence, verdict);
    verification.verdicts[entry.name] = std::move(verdict);
  }
  return verification;
}

}  // namespace mirrorflow
