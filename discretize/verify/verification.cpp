#include <mirrorflow/discretize/observers/ledger.hpp>
#include <mirrorflow/discretize/observers/path_watchers.hpp>
#include <mirrorflow/discretize/verification.hpp>
#include <mirrorflow/discretize/verify/estimates.hpp>
#include <mirrorflow/discretize/verify/flow_checks.hpp>
#include <mirrorflow/discretize/verify/path_checks.hpp>
#include <mirrorflow/discretize/verify/rate_checks.hpp>
#include <mirrorflow/discretize/verify/rises.hpp>
#include <mirrorflow/lib/error.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

constexpr Index inspection_count = 200;
/// Simpson's rule on this level resolves the oscillations at the default step.
constexpr int quadrature_level = 2;

/// The checks of one entry.
class Judge {
 public:
  Judge(const Entry& entry, const Claims& claims, const Resolution& resolution)
      : claims_(claims),
        resolution_(resolution),
        claim_(claims.energies.contains(entry.name) ? &claims.energies.at(entry.name) : nullptr),
        has_ledger_(has_ledger(*entry.method) && (claim_ == nullptr || claims.keeps_ledger)) {}

  bool has_checks() const { return claim_ != nullptr || has_ledger_ || claims_.exponent; }

  /// Makes the entry keep what its checks need.
  void instrument(Plan& plan, std::size_t index) const {
    Entry& entry = plan.entries[index];
    if (is_error_controlled(*entry.method)) entry.level = std::max(entry.level, quadrature_level);
    if (!has_checks()) return;
    if (const Problem* problem = entry.method->sde().problem_if_any()) {
      if (claims_.exponent) problem->need_optimum("a claimed exponent of the gap");
      if (has_ledger_)
        problem->need_optimum("the flow's ledger, unlike an energy of your own in objective(x),");
    }
    entry.method = watch(entry.method, observers(entry, plan.grid.end));
    if (has_ledger_) prepare_flow_checks(plan, index, *entry.method->sde().as_flow());
    if (claim_ != nullptr && entry.method->integrator() == nullptr)
      watch_rises(plan, index, Book::claim, "compensated");
    prepare_rate_checks(plan, index, claims_.exponent.has_value(), resolution_);
  }

  /// Each book is judged as it would be alone. Beside a claim, the ledger's checks say whose they are.
  Verdict judge(const Plan& plan, const Entry& entry, const MethodResults& results,
                const Runner& runner) const {
    const bool settled = std::ranges::count(claims_.unsettled, entry.name) == 0;
    const Evidence evidence{plan, entry, results, settled, claim_ != nullptr ? Book::claim : Book::ledger};
    Verdict verdict = judge_book(evidence, runner);
    if (claims_.exponent) judge_exponent(evidence, *claims_.exponent, resolution_, runner, verdict);
    if (const auto paths = check_paths(evidence)) verdict.checks.push_back(*paths);
    excuse(evidence, verdict);
    if (claim_ == nullptr || !has_ledger_) return verdict;

    const Evidence of_ledger{plan, entry, results, settled, Book::ledger};
    Verdict ledger = judge_book(of_ledger, runner);
    excuse(of_ledger, ledger);
    for (const Check& check : ledger.checks)
      verdict.checks.push_back({"ledger " + check.name, check.status, check.detail});
    if (!verdict.exponent) verdict.exponent = ledger.exponent;
    return verdict;
  }

 private:
  Observers observers(const Entry& entry, double t1) const {
    const Method& method = entry.method->unwatched();
    const bool integrates = method.integrator() != nullptr;
    Observers all;
    if (has_ledger_)
      all.push_back(integrates ? sde_ledger(method, resolution_) : scheme_ledger(method, resolution_));
    if (claim_ != nullptr)
      all.push_back(integrates ? sde_claim(method, *claim_, resolution_)
                               : discrete_claim(*claim_, resolution_));
    const Problem* problem = method.sde().problem_if_any();
    if (problem == nullptr) return all;
    if (!problem->geometry().is_whole_space() && may_leave_set(method)) all.push_back(set_watcher(method));
    if (problem->is_solved() && has_estimated_smoothness(*problem) &&
        std::ranges::count(claims_.use_smoothness, entry.name) > 0)
      all.push_back(curvature_watcher(method, resolution_, t1));
    return all;
  }

  /// Whether its point may leave the set, and what is claimed of it then means nothing.
  bool may_leave_set(const Method& method) const {
    if (const Scheme* scheme = scheme_of(method)) return !scheme->is_proved();
    if (method.sde().as_flow() != nullptr) return !method.is_continuous();
    // A typed equation's first state need not be a point of the set, unless the claim is about its gap.
    const auto is_its_gap = [point = method.layout()[0].variable](const Node& part) {
      return part.is(Oracle::gap) && part.arguments[0] == point;
    };
    return claims_.exponent || (claim_ != nullptr && has_part(claim_->energy, is_its_gap));
  }

  Verdict judge_book(const Evidence& evidence, const Runner& runner) const {
    const Method& method = *evidence.entry.method;
    if (evidence.book == Book::claim)
      return method.integrator() != nullptr ? check_claim(evidence, *claim_, runner)
                                            : check_discrete_claim(evidence, *claim_);
    return has_ledger_ ? check_flow(evidence, *method.sde().as_flow(), resolution_, runner) : Verdict{};
  }

  void excuse(const Evidence& evidence, Verdict& verdict) const {
    excuse_estimated_smoothness(evidence, verdict);
    if (claims_.mu_is_default && evidence.book == Book::ledger) excuse_default_mu(evidence, verdict);
  }

  const Claims& claims_;
  const Resolution& resolution_;
  const LyapunovClaim* claim_;
  bool has_ledger_;
};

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
    const Problem* problem = plan.entries[m].method->sde().problem_if_any();
    if (problem != nullptr) resolutions.try_emplace(problem, *problem);
    judges.emplace_back(plan.entries[m], claims, resolutions[problem]).instrument(plan, m);
  }
  if (std::ranges::none_of(judges, &Judge::has_checks)) {
    refuse(
        "there is nothing to verify: no method here has the flow's energy. List a scheme or an integrator of "
        "a flow, or give an energy (sde.lyapunov or claim.energy) or claim.exponent");
  }
  Verification verification{runner(plan, "verifying"), {}};
  for (std::size_t m = 0; m < plan.entries.size(); ++m) {
    const Entry& entry = plan.entries[m];
    if (judges[m].has_checks())
      verification.verdicts[entry.name] =
          judges[m].judge(plan, entry, verification.results.methods[m], runner);
  }
  return verification;
}

}  // namespace mirrorflow
