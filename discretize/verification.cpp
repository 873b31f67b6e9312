#include <mirrorflow/discretize/discrete_claim.hpp>
#include <mirrorflow/discretize/flow_checks.hpp>
#include <mirrorflow/discretize/ledger.hpp>
#include <mirrorflow/discretize/verification.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/sde/formula_sde.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

/// A claimed exponent is judged to this much: a finite run has not shed its lower-order terms.
constexpr double exponent_margin = 0.1;
/// Simpson's rule on this level resolves the oscillations at the default step.
constexpr int quadrature_level = 2;

using Judge = std::function<Verdict(const Evidence&, const Runner&)>;

/// Makes the entry keep what its checks need, and returns them; nothing if it has no energy.
Judge instrument(Plan& plan, std::size_t index, const Claims& claims) {
  Entry& entry = plan.entries[index];
  const auto* integration = dynamic_cast<const Integration*>(entry.method.get());
  const auto* discretization = dynamic_cast<const Discretization*>(entry.method.get());
  const auto* flow = dynamic_cast<const MirrorFlow*>(&entry.method->sde());
  if (integration != nullptr && integration->integrator().tolerance() > 0)
    entry.level = std::max(entry.level, quadrature_level);
  if (const auto own = claims.energies.find(entry.name); own != claims.energies.end()) {
    const LyapunovClaim& claim = own->second;
    if (integration != nullptr) {
      entry.method = with_claim(*integration, claim);
      return [&claim](const Evidence& evidence, const Runner& runner) {
        return check_claim(evidence, claim, runner);
      };
    }
    entry.method = with_discrete_claim(entry.method, claim);
    prepare_discrete_claim(plan, index);
    return
        [&claim](const Evidence& evidence, const Runner&) { return check_discrete_claim(evidence, claim); };
  }
  if (flow == nullptr ||
      (integration == nullptr && (discretization == nullptr || !discretization->scheme().fits_ledger())))
    return {};
  entry.method = integration != nullptr ? with_ledger(*integration, *flow) : with_ledger(*discretization);
  prepare_flow_checks(plan, index, *flow);
  return
      [flow](const Evidence& evidence, const Runner& runner) { return check_flow(evidence, *flow, runner); };
}

std::string claimed_quantity(const Entry& entry) {
  const std::vector<std::string> names = entry.quantity_names();
  for (const char* name : {"gap", "V"}) {
    if (std::ranges::find(names, name) != names.end()) return name;
  }
  refuse("a claimed exponent is about the gap or an energy, and {} has neither", entry.name);
}

const Problem* problem_of(const Sde& sde) {
  if (const auto* flow = dynamic_cast<const MirrorFlow*>(&sde)) return &flow->problem();
  const auto* typed = dynamic_cast<const FormulaSde*>(&sde);
  return typed == nullptr ? nullptr : typed->formulas().problem.get();
}

Check check_exponent(const Evidence& evidence, double claimed, Verdict& verdict) {
  const std::string quantity = claimed_quantity(evidence.entry);
  const Problem* problem = problem_of(evidence.entry.method->sde());
  const Moments& end = evidence.results.last(quantity);
  if (problem != nullptr && quantity == "gap" && end.count > 0 &&
      std::abs(end.mean) <= rounding_level(evidence, *problem)) {
    return {"exponent", Status::holds, "the gap has reached rounding level"};
  }
  if (const auto check = evidence.lacks_paths("exponent")) return *check;
  const double t1 = evidence.plan.saves.back().time;
  const Estimate slope = late_slope(evidence, quantity);
  if (!verdict.exponent) verdict.exponent = Exponent{slope, not_a_number, quantity};
  if (t1 < 10 * evidence.plan.grid.start || !std::isfinite(slope.low)) {
    return {
        "exponent", Status::inconclusive,
        fmt::format(
            "a slope needs t1 >= 10 t0, and three saved times with a positive mean {} between t1/10 and t1",
            quantity)};
  }
  const std::string measured = fmt::format(
      "from t = {:.6g} to {:.6g} the mean {} goes like t^{:.2f} (95%: {:.2f} to {:.2f}), against the claimed "
      "t^{:g}",
      t1 / 10, t1, quantity, slope.fitted, slope.low, slope.high, claimed);
  if (slope.high <= claimed + exponent_margin) return {"exponent", Status::holds, measured};
  if (slope.low > claimed + exponent_margin)
    return {"exponent", Status::violated, measured + "; this is about the times run, not the limit"};
  return {"exponent", Status::inconclusive,
          fmt::format("{}; run {} paths", measured, 4 * evidence.plan.paths)};
}

void add_failures(const Evidence& evidence, Verdict& verdict) {
  const Incident* failed = evidence.results.incident(incident::failed);
  if (failed == nullptr) return;
  std::string cause = first_failure(evidence.results);
  if (evidence.results.incident(incident::long_step) != nullptr)
    cause +=
        ". The step is too long (M <= L): use a smaller dt, a later t0, a larger s or the implicit scheme";
  verdict.checks.push_back(
      {"paths", Status::violated,
       fmt::format("{} of {} paths failed; the first is {}", failed->paths, evidence.plan.paths, cause)});
}

}  // namespace

Status Verification::status() const {
  Status worst = Status::not_applicable;
  for (const auto& entry : verdicts) worst = std::max(worst, entry.second.status());
  return worst;
}

Verification verify(Plan plan, const Claims& claims, const Runner& runner) {
  std::vector<Judge> judges;
  for (std::size_t m = 0; m < plan.entries.size(); ++m) {
    judges.push_back(instrument(plan, m, claims));
    if (claims.exponent) plan.entries[m].grouped.push_back(claimed_quantity(plan.entries[m]));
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
    const Evidence evidence{plan, plan.entries[m], verification.results.methods[m]};
    Verdict verdict = judges[m] ? judges[m](evidence, runner) : Verdict{};
    if (claims.exponent) verdict.checks.push_back(check_exponent(evidence, *claims.exponent, verdict));
    if (std::ranges::find(claims.unsettled, evidence.entry.name) != claims.unsettled.end()) {
      for (Check& check : verdict.checks)
        check = {check.name, Status::inconclusive,
                 "the substeps reached their cap before the means settled; use a smaller dt with the same "
                 "delta and s"};
    }
    add_failures(evidence, verdict);
    verification.verdicts[evidence.entry.name] = std::move(verdict);
  }
  return verification;
}

}  // namespace mirrorflow
