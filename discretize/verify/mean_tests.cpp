#include <mirrorflow/discretize/verify/mean_tests.hpp>
#include <mirrorflow/sde/accuracy/pilot.hpp>
#include <mirrorflow/sde/integrator.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace mirrorflow {

namespace {

constexpr double false_alarm_rate = 1e-4;
constexpr int max_refinements = 5;
/// The reruns of one balance may take this many times the work of the run, or this much: with the
/// ledger, about a second.
constexpr double rerun_share = 2;
constexpr double free_rerun_work = 3e8;
constexpr double close_look_work = 1e7;

std::vector<Excess> excesses(const Evidence& evidence, const std::string& quantity,
                             const std::function<double(std::size_t)>& margin, bool two_sided) {
  const std::size_t times = evidence.plan.inspections.size();
  const double threshold = sampling_threshold(evidence, times * (two_sided ? 2 : 1));
  std::vector<Excess> found;
  for (std::size_t k = 0; k < times; ++k) {
    const Moments& moments = evidence.means().at(k, quantity);
    const double allowed = threshold * moments.standard_error() + margin(k);
    if (moments.count > 0 && (two_sided ? std::abs(moments.mean) : moments.mean) > allowed)
      found.push_back({k, moments.mean, allowed});
  }
  return found;
}

std::function<double(std::size_t)> balance_margin(const Evidence& evidence, double share) {
  return [&evidence, share](std::size_t k) {
    return share * evidence.means().at(k, evidence.entered("flux")).mean +
           evidence.means().at(k, evidence.entered("rounding")).mean;
  };
}

std::optional<Excess> balance_excess(const Evidence& evidence, double share, bool last = false) {
  const std::vector<Excess> all =
      excesses(evidence, evidence.entered("remainder"), balance_margin(evidence, share), true);
  if (all.empty()) return std::nullopt;
  return last ? all.back() : all.front();
}

bool is_unchanged(const Evidence& evidence, const Excess& before, const MethodResults& rerun) {
  const double ratio =
      rerun.inspected.at(before.inspection, evidence.entered("remainder")).mean / before.mean;
  return ratio > 0.9 && ratio < 1.1;
}

/// A turn much shorter than a substep is missed alike by several doublings. So the run is cut off at the
/// first excess, and given as many substeps as a little work allows.
bool survives_close_look(const Evidence& evidence, const Excess& excess, int level, const Runner& runner) {
  Plan close = evidence.rerun(level, excess.inspection);
  Entry& entry = close.entries[0];
  while (entry.level < max_level && 2 * counted_work(entry, close) <= close_look_work) ++entry.level;
  return entry.level == level ||
         is_unchanged(evidence, excess,
                      runner(close, entry.name + ": looking closely at the balance").methods[0]);
}

/// What would bring an error of first order, found at this level, within what is allowed.
std::string finer_steps(const Evidence& evidence, const Excess& excess, int level) {
  const double needed = level + std::ceil(std::log2(std::abs(excess.mean) / excess.allowed));
  if (!evidence.has_fixed_steps() || !(needed <= max_level))
    return "the solution turns much faster than a step, so it needs a smaller dt";
  return fmt::format("it may take method.{}.substeps = {}", evidence.entry.name, std::exp2(needed));
}

}  // namespace

bool Evidence::has_fixed_steps() const {
  const Integrator* integrator = entry.method->integrator();
  return integrator != nullptr && integrator->tolerance() == 0;
}

bool Evidence::solver_lost_paths() const {
  const Incident* unsolved = results.incident(incident::unsolved);
  return results.failed_paths() > 0 && (entry.method->is_continuous() ||
                                        (unsolved != nullptr && unsolved->paths >= results.failed_paths()));
}

std::optional<Check> Evidence::numerical_doubt(const std::string& check_name,
                                               const std::string& quantity) const {
  const auto unsure = [&](std::string reason) {
    return Check{check_name, Status::inconclusive, std::move(reason)};
  };
  if (solver_lost_paths()) return unsure("paths failed, so the means leave some out");
  if (!settled)
    return unsure(
        "the means did not settle within the substeps that were tried, so their step error is unknown");
  if (results.failed_paths() == plan.paths) return unsure("no path reached the end");
  const double threshold = sampling_threshold(*this, plan.inspections.size());
  bool was_plainly_positive = false;
  for (std::size_t k = 0; k < plan.inspections.size(); ++k) {
    // A spread that has overflowed would excuse any mean.
    const Moments& moments = means().at(k, quantity);
    if (!was_plainly_positive && moments.count > 1 && moments.mean > 0 &&
        !std::isfinite(moments.standard_error()))
      return unsure(
          fmt::format("by t = {:.6g} its terms have grown to {:.3g}, where their sampling error overflows",
                      time(k), moments.mean));
    was_plainly_positive = was_plainly_positive || moments.mean > threshold * moments.standard_error();
    const Index missing = plan.paths - results.failed_paths() - std::llround(means().at(k, quantity).count);
    if (missing > 0)
      return unsure(fmt::format("by t = {:.6g} its terms have no finite value on {} of {} paths", time(k),
                                missing, plan.paths));
  }
  return std::nullopt;
}

std::optional<Check> Evidence::doubt(const std::string& check_name, const std::string& quantity) const {
  if (!is_noisy() || plan.paths >= least_paths_for_means) return numerical_doubt(check_name, quantity);
  return Check{
      check_name, Status::inconclusive,
      fmt::format("this is a claim about a mean, and {} paths are too few; run {} or more, such as 256",
                  plan.paths, least_paths_for_means)};
}

Plan Evidence::rerun(int level, std::size_t last_inspection) const {
  Plan again = plan;
  again.entries = {{entry.name, entry.method, level}};
  // What is derived at an inspection names its entry by number, and is left out.
  again.entries[0].inspection.grouped = entry.inspection.grouped;
  again.inspections.resize(last_inspection + 1);
  const Index steps = std::max<Index>(again.inspections.back().step, 1);
  again.grid = {plan.grid.start, plan.grid.step_size, steps, plan.grid.time(steps)};
  again.saves = {again.inspections.back()};
  again.keep_paths = 0;
  again.quantiles = false;
  if (again.increments) again.increments = Matrix(again.increments->topRows(steps));
  return again;
}

double sampling_threshold(const Evidence& evidence, std::size_t tests) {
  return student_threshold(
      false_alarm_rate / static_cast<double>(tests),
      std::max(1.0, static_cast<double>(evidence.plan.paths - evidence.results.failed_paths() - 1)));
}

std::optional<Excess> first_excess(const Evidence& evidence, const std::string& quantity,
                                   const std::function<double(std::size_t)>& margin) {
  const std::vector<Excess> all = excesses(evidence, quantity, margin, false);
  return all.empty() ? std::nullopt : std::optional(all.front());
}

double last_resolution(const Evidence& evidence, const std::string& quantity,
                       const std::function<double(std::size_t)>& margin) {
  const std::size_t times = evidence.plan.inspections.size();
  if (!evidence.is_noisy()) return not_a_number;
  return sampling_threshold(evidence, times) * evidence.means().last(quantity).standard_error() +
         margin(times - 1);
}

Check integration_balance(const Evidence& evidence, const Runner& runner) {
  if (const auto check = evidence.doubt("balance", evidence.entered("remainder"))) return *check;
  const double share = evidence.has_fixed_steps() ? 1e-2 : 1e-4;
  const std::string closes = fmt::format("closes within {}{:g}% of the ledger's terms",
                                         evidence.is_noisy() ? "sampling error and " : "", 100 * share);
  std::optional<Excess> excess = balance_excess(evidence, share);
  const double resolution =
      last_resolution(evidence, evidence.entered("remainder"), balance_margin(evidence, share));
  if (!excess) return {"balance", Status::holds, closes, resolution};

  // The error is usually largest on the first steps, so the reruns end at the last time that shows it.
  const std::size_t last = balance_excess(evidence, share, true).value_or(*excess).inspection;
  double budget = std::max(free_rerun_work, rerun_share * counted_work(evidence.entry, evidence.plan));
  int level = evidence.entry.level;
  int stagnant = 0;
  for (int round = 0; round < max_refinements && level < max_level; ++round) {
    const Plan finer = evidence.rerun(level + 1, last);
    budget -= counted_work(finer.entries[0], finer);
    if (budget < 0) break;
    ++level;
    const Results rerun = runner(
        finer, fmt::format("{}: checking the balance with {} substeps", evidence.entry.name, 1 << level));
    const Evidence refined{finer, finer.entries[0], rerun.methods[0], true, evidence.book};
    if (const auto check = refined.numerical_doubt("balance", evidence.entered("remainder"))) return *check;
    stagnant = is_unchanged(evidence, *excess, refined.results) ? stagnant + 1 : 0;
    excess = balance_excess(refined, share);
    if (!excess)
      return {"balance", Status::holds,
              fmt::format("{} with {} substeps; the remainder at {} is integration error", closes, 1 << level,
                          1 << evidence.entry.level),
              resolution};
    if (stagnant == 3) {
      if (!survives_close_look(evidence, *excess, level, runner)) break;
      return {"balance", Status::violated,
              fmt::format("at t = {:.6g} the mean remainder is {:.3g}, where {:.3g} is allowed, and more "
                          "substeps do not shrink it: the energy's rates do not belong to this equation (is "
                          "the energy twice differentiable?)",
                          evidence.time(excess->inspection), excess->mean, excess->allowed)};
    }
  }
  return {"balance", Status::inconclusive,
          fmt::format("at t = {:.6g} the integration error is still {:.3g} with {} substeps, where {:.3g} is "
                      "allowed; {}",
                      evidence.time(excess->inspection), excess->mean, 1 << level, excess->allowed,
                      finer_steps(evidence, *excess, level))};
}

double control_variate_gain(const Evidence& evidence) {
  const double controlled = evidence.means().last(evidence.entered("remainder")).deviation();
  return evidence.is_noisy() && controlled > 0
             ? evidence.means().last(evidence.entered("uncontrolled")).deviation() / controlled
             : not_a_number;
}

std::string located(const Incident& incident) {
  return fmt::format("path {} at t = {:.6g} (step {})", incident.first_path, incident.time, incident.step);
}

std::string first_failure(const MethodResults& results) {
  return located(*results.incident(incident::failed)) +
         (results.incident(incident::unsolved) != nullptr
              ? ": its implicit solve did not converge (the gradient may be too inexact, as in single "
                "precision)"
              : ": its state stopped being finite");
}

}  // namespace mirrorflow
