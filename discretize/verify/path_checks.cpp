#include <mirrorflow/discretize/observers/ledger.hpp>
#include <mirrorflow/discretize/observers/path_watchers.hpp>
#include <mirrorflow/discretize/verify/path_checks.hpp>

#include <fmt/format.h>

namespace mirrorflow {

namespace {

std::optional<Check> check_set(const Evidence& evidence) {
  const Incident* outside = evidence.results.incident(incident::left_set);
  if (outside == nullptr) return std::nullopt;
  const std::string where = fmt::format("on {} by {:.3g}, and on {} paths in all", located(*outside),
                                        outside->size, outside->paths);
  if (evidence.has_fixed_steps()) {
    return Check{
        "paths", Status::inconclusive,
        fmt::format("the first state left the set {}. Its gap means nothing there, and the cause may "
                    "be the equation or the integrator's steps",
                    where)};
  }
  return Check{"paths", Status::violated,
               fmt::format("the iterate left the set {}. Its gap means nothing there, and can be negative; "
                           "mirror(y) maps into the set",
                           where)};
}

std::optional<Check> check_failures(const Evidence& evidence) {
  const MethodResults& results = evidence.results;
  if (results.failed_paths() == 0) return std::nullopt;
  const std::string found = fmt::format("{} of {} paths failed; the first is {}", results.failed_paths(),
                                        evidence.plan.paths, first_failure(results));
  if (evidence.solver_lost_paths()) {
    return Check{"paths", Status::inconclusive,
                 fmt::format("{}. The {} lost them, which says nothing against the claim", found,
                             evidence.entry.method->is_continuous() ? "integrator" : "solver")};
  }
  return Check{
      "paths", Status::violated,
      found + (results.incident(incident::long_step) == nullptr
                   ? ". The method itself diverges, or steps to where f has no value"
                   : ". The step is too long (M <= L): use a smaller dt, a later t0, a larger s or the "
                     "implicit scheme")};
}

}  // namespace

std::optional<Check> check_paths(const Evidence& evidence) {
  const std::optional<Check> outside = check_set(evidence);
  const std::optional<Check> failed = check_failures(evidence);
  return outside && (!failed || outside->status >= failed->status) ? outside : failed;
}

}  // namespace mirrorflow
