#include <mirrorflow/discretize/observers/claim.hpp>
#include <mirrorflow/discretize/observers/ledger.hpp>
#include <mirrorflow/discretize/observers/path_watchers.hpp>
#include <mirrorflow/discretize/verify/estimates.hpp>

#include <fmt/format.h>

namespace mirrorflow {

namespace {

bool breaks_convexity(const MethodResults& results) {
  return results.incident(incident::not_convex) != nullptr;
}

/// The steep step that may be behind a violation of this check.
const Incident* steep_step_behind(const Evidence& evidence, const std::string& check) {
  const MethodResults& results = evidence.results;
  if (check == "balance" || (check == "paths" && results.incident(incident::left_set) != nullptr))
    return nullptr;
  if (check == "exponent" || check == "convergence") return results.incident(incident::steep_late);
  const std::string& rise = evidence.book == Book::claim ? incident::claim_fails : incident::rise;
  const bool has_counter_example = !evidence.is_noisy() && results.incident(rise) != nullptr;
  return results.incident(has_counter_example ? incident::steep_with(rise) : incident::steep);
}

}  // namespace

bool has_estimated_smoothness(const Problem& problem) {
  return !problem.is_certified() && problem.has_smoothness() &&
         problem.smoothness() == problem.computed_smoothness();
}

void excuse_estimated_smoothness(const Evidence& evidence, Verdict& verdict) {
  if (evidence.book == Book::ledger &&
      (breaks_convexity(evidence.results) || evidence.results.incident(incident::mu_too_large) != nullptr))
    return;
  for (Check& check : verdict.checks) {
    const Incident* step = steep_step_behind(evidence, check.name);
    if (check.status != Status::violated || step == nullptr) continue;
    check.status = Status::inconclusive;
    check.wish = {};
    check.detail += fmt::format(
        ". But L = {:.6g} is only an estimate, and f bends more than that on {}; set a larger problem.L",
        evidence.entry.method->sde().problem_if_any()->smoothness(), located(*step));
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
