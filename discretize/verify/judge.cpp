#include <mirrorflow/discretize/observers/ledger.hpp>
#include <mirrorflow/discretize/observers/path_watchers.hpp>
#include <mirrorflow/discretize/observers/window_means.hpp>
#include <mirrorflow/discretize/search/positivity.hpp>
#include <mirrorflow/discretize/search/search.hpp>
#include <mirrorflow/discretize/verify/estimates.hpp>
#include <mirrorflow/discretize/verify/flow_checks.hpp>
#include <mirrorflow/discretize/verify/judge.hpp>
#include <mirrorflow/discretize/verify/late_means.hpp>
#include <mirrorflow/discretize/verify/path_checks.hpp>
#include <mirrorflow/discretize/verify/rate_checks.hpp>
#include <mirrorflow/discretize/verify/rises.hpp>
#include <mirrorflow/lib/linalg/fixed_blocking.hpp>

#include <algorithm>

namespace mirrorflow {
namespace {

/// Simpson's rule on this level resolves the oscillations at the default step.
constexpr int quadrature_level = 2;

/// The search's checks, or why it has none.
Verdict searched(const Subject& subject, double bound) {
  Verdict verdict;
  const auto none = [](std::string reason) {
    return Verdict{{{"search", Status::not_applicable, std::move(reason)}}};
  };
  if (subject.claim == nullptr && !subject.is_discrete())
    return none("the SDE's inequality is Itô's formula and convexity, which leave nothing to search");
  if (!can_be_placed(subject.method, subject.grid.start))
    return none("the method's step is code that keeps a state of its own, so it cannot be tried elsewhere");
  const Chart chart(subject);
  search_claim(subject, chart,
               subject.claim == nullptr ? std::nullopt : check_positivity(subject, chart, bound, verdict),
               verdict);
  return verdict;
}

void add_findings(const Verdict& other, const std::string& prefix, Verdict& verdict) {
  for (const Check& check : other.checks) verdict.checks.emplace_back(check).name.insert(0, prefix);
  verdict.notes.append_range(other.notes);
  if (!verdict.exponent) verdict.exponent = other.exponent;
  if (!verdict.counter_example) verdict.counter_example = other.counter_example;
  if (verdict.follows.empty()) verdict.follows = other.follows;
}

/// A step that reads values of f, as a line search or Polyak's does, acts on their rounding once the gap is
/// that small. The claim is not tested there.
LyapunovClaim above_rounding(LyapunovClaim claim, const Method& method, const Resolution& resolution) {
  if (method.integrator() != nullptr || method.rule() == nullptr ||
      !has_part(method.rule()->nexts(), [](const Node& part) { return part.is(Oracle::gap); }))
    return claim;
  const MirrorFlow& flow = *method.sde().as_flow();
  const double floor =
      16 * (resolution.gap + rounding_margin * epsilon * std::abs(flow.problem().optimal_value()));
  claim.offset = claim.offset + gated(is_below(flow.oracles().gap(method.layout()[0].value), floor), 1e100);
  return claim;
}

/// The search takes its means over one step's noise, which has no such tails.
void distrust_means(const Verdict& far, Verdict& verdict) {
  for (Check& check : verdict.checks) {
    if (check.status != Status::holds || std::isnan(check.resolution)) continue;
    check.resolution = infinity;
    check.detail += ". A few paths carry the mean of V, so this says little";
    if (!far.holds("search") && check.name == "decay") check.status = Status::inconclusive;
  }
}

}  // namespace

Judge::Judge(const Plan& plan, std::size_t entry, const Claims& claims, const Resolution& resolution,
             const SavePoints& bounds)
    : plan_(plan), index_(entry), claims_(claims), resolution_(resolution), bounds_(bounds) {
  const auto& [name, method] = std::tie(plan.entries[entry].name, *plan.entries[entry].method);
  claim_ = claims.energies.contains(name) ? &claims.energies.at(name) : nullptr;
  has_ledger_ = has_ledger(method) && (claim_ == nullptr || claims.keeps_ledger);
  const Problem* problem = method.sde().problem_if_any();
  if (problem != nullptr) {
    if (claims.exponent) problem->need_optimum("a claimed exponent of the gap");
    if (has_ledger_)
      problem->need_optimum("the flow's ledger, unlike an energy of your own in objective(x),");
  }
  if (claim_ != nullptr) tested_ = above_rounding(*claim_, method, resolution);
  if (has_ledger_) rated_ = name_of(Role::gap);
  if (claims.exponent) rated_ = claimed_quantity(name, method, claim_ != nullptr);
}

double Judge::overhead() const {
  const Scheme* scheme = scheme_of(*entry().method);
  return (scheme != nullptr && scheme->is_implicit() ? 5 : 2) + (has_ledger_ ? 3 : 0) +
         (claim_ != nullptr ? 2 : 0);
}

const Beginning* Judge::beginning() const {
  const auto found = claims_.beginnings.find(entry().name);
  return found == claims_.beginnings.end() ? nullptr : &found->second;
}

std::vector<std::string> Judge::averaged() const {
  if (rated_.empty()) return {};
  std::vector<std::string> names{rated_};
  if (!has_ledger_) return names;
  for (const std::string& name : {name_of(Role::gap), name_of(Role::scaled_energy),
                                  predicted_quantity(*entry().method->sde().as_flow())}) {
    if (!std::ranges::contains(names, name)) names.push_back(name);
  }
  return names;
}

void Judge::instrument(Plan& plan) const {
  Entry& target = plan.entries[index_];
  if (is_error_controlled(*target.method)) target.level = std::max(target.level, quadrature_level);
  target.method = watched(target.method, target.level, plan.grid.end);
  std::vector<std::string>& grouped = target.inspection.grouped;
  std::ranges::transform(averaged(), std::back_inserter(grouped), window_mean_of);
  if (!rated_.empty()) grouped.insert(grouped.end(), {rated_, "_square"});
  if (has_ledger_) {
    grouped.emplace_back("_worst_bound");
    watch_rises(plan, index_, Book::ledger, "decaying",
                [&](double t) { return target.method->sde().as_flow()->weights(t).log_weight(); });
  }
  if (claim_ != nullptr && target.method->integrator() == nullptr)
    watch_rises(plan, index_, Book::claim, "compensated");
}

std::shared_ptr<const Method> Judge::watched(std::shared_ptr<const Method> plain, int level,
                                             double t1) const {
  const Method& method = plain->unwatched();
  const bool integrates = method.integrator() != nullptr;
  const Problem* problem = has_checks() ? method.sde().problem_if_any() : nullptr;
  Observers all;
  if (has_ledger_)
    all.push_back(integrates ? sde_ledger(method, resolution_) : scheme_ledger(method, resolution_));
  if (claim_ != nullptr)
    all.push_back(integrates ? sde_claim(method, *claim_, resolution_)
                             : discrete_claim(*tested_, resolution_,
                                              beginning() != nullptr ? std::llround(beginning()->step) : 0));
  if (!rated_.empty())
    all.push_back(window_means(method, claim_, resolution_,
                               {averaged(), bounds_, plan_.grid.end, claims_.exponent.has_value()}));
  if (problem != nullptr && !problem->geometry().is_whole_space() && may_leave_set(method))
    all.push_back(set_watcher(method));
  if (problem != nullptr && problem->is_solved() && has_estimated_smoothness(*problem) &&
      std::ranges::contains(claims_.use_smoothness, entry().name))
    all.push_back(curvature_watcher(method, resolution_, t1));
  if (beginning() != nullptr) return watch_from(*beginning(), level, std::move(plain), std::move(all));
  return all.empty() ? plain : watch(std::move(plain), std::move(all));
}

/// Whether its point may leave the set, and what is claimed of it then means nothing.
bool Judge::may_leave_set(const Method& method) const {
  if (const Scheme* scheme = scheme_of(method)) return !scheme->is_proved();
  if (method.sde().as_flow() != nullptr) return !method.is_continuous();
  // A typed equation's first state need not be a point of the set, unless the claim is about its gap.
  const auto is_its_gap = [point = method.layout()[0].variable](const Node& part) {
    return part.is(Oracle::gap) && part.arguments[0] == point;
  };
  return claims_.exponent || (claim_ != nullptr && has_part(claim_->energy, is_its_gap));
}

Evidence Judge::evidence(const Plan& plan, const Entry& entry, const MethodResults& results,
                         Book book) const {
  return {plan, entry, results, !std::ranges::contains(claims_.unsettled, entry.name), book};
}

void Judge::look_beyond(const MethodResults& results) {
  const FixedBlocking blocking;
  const Method& method = entry().method->unwatched();
  if (claims_.exponent && beginning() == nullptr && !claims_.remakers.contains(entry().name)) {
    // An [sde] cannot leave its length open.
    const bool looks_ahead =
        claims_.leeway.may_lengthen || (method.sde().as_flow() == nullptr && claims_.leeway.work > 0);
    const Index last = looks_ahead ? 1024 * plan_.grid.steps : plan_.grid.steps;
    exact_ = exact_trend(method, claim_, plan_.grid,
                         {bounds_.begin(), std::ranges::upper_bound(bounds_, last, {}, &SavePoint::step)});
  }
  if (claim_ != nullptr) {
    const Subject subject = subject_of(plan_, entry(), &*tested_, claims_, resolution_);
    far_claim_ = searched(subject, claimed_bound(evidence(plan_, entry(), results, Book::claim), *claim_,
                                                 beginning() != nullptr ? beginning()->step : 0));
    if (subject.is_noisy() && can_be_placed(method, plan_.grid.start))
      failure_at_start_ = fails_at_start(subject, beginning() != nullptr ? *beginning() : Beginning{});
  }
  if (has_ledger_ && results.incident(incident::no_allowance) == nullptr &&
      results.incident(incident::unsolved) == nullptr)
    far_ledger_ = searched(subject_of(plan_, entry(), nullptr, claims_, resolution_), not_a_number);
}

void Judge::read_books(const MethodResults& results, const Runner& runner) {
  if (has_ledger_)
    of_ledger_ =
        check_flow(evidence(plan_, entry(), results, Book::ledger), *entry().method->sde().as_flow(), runner);
  if (claim_ == nullptr) return;
  const Evidence found = evidence(plan_, entry(), results, Book::claim);
  of_claim_ = entry().method->integrator() != nullptr ? check_claim(found, *claim_, runner)
                                                      : check_discrete_claim(found, *claim_);
  if (failure_at_start_ && of_claim_["decay"].status != Status::violated)
    of_claim_.checks = {{"decay", Status::violated, *failure_at_start_}};
  if (few_paths_carry(found.means().last(Role::claimed_energy))) distrust_means(far_claim_, of_claim_);
}

/// Each book is judged as it would be alone. Beside a claim, the ledger's checks say whose they are.
Verdict Judge::verdict(const Plan& plan, const Entry& entry, const MethodResults& results, const Trend* ends,
                       const Runner& runner) const {
  Verdict ledger = of_ledger_;
  const Evidence of_ledger = evidence(plan, entry, results, Book::ledger);
  if (has_ledger_) judge_convergence(of_ledger, *entry.method->sde().as_flow(), resolution_, ledger);
  Verdict verdict = claim_ != nullptr ? of_claim_ : ledger;
  const Evidence own = evidence(plan, entry, results, claim_ != nullptr ? Book::claim : Book::ledger);
  if (claims_.exponent)
    judge_exponent(own, {*claims_.exponent, rated_, exact_ ? &*exact_ : nullptr, ends}, resolution_, runner,
                   verdict);
  if (const auto paths = check_paths(own)) verdict.checks.push_back(*paths);
  excuse(own, verdict);
  add_findings(claim_ != nullptr ? far_claim_ : far_ledger_, "", verdict);
  const auto is_refuted = [&](const char* name) {
    return verdict.find(name) != nullptr && verdict[name].status == Status::violated;
  };
  if (verdict.holds("positivity") && (is_refuted("decay") || is_refuted("search"))) verdict.follows.clear();
  if (claim_ == nullptr || !has_ledger_) return verdict;
  excuse(of_ledger, ledger);
  add_findings(far_ledger_, "", ledger);
  add_findings(ledger, "ledger ", verdict);
  return verdict;
}

void Judge::excuse(const Evidence& evidence, Verdict& verdict) const {
  excuse_estimated_smoothness(evidence, verdict);
  if (claims_.mu_is_default && evidence.book == Book::ledger) excuse_default_mu(evidence, verdict);
}

}  // namespace mirrorflow
