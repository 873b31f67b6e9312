#include <mirrorflow/discretize/mean_tests.hpp>
#include <mirrorflow/sde/integrator.hpp>
#include <mirrorflow/sde/substeps.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace mirrorflow {

namespace {

constexpr double false_alarm_rate = 1e-4;
constexpr int max_refinements = 5;

std::vector<Excess> excesses(const Evidence& evidence, const std::string& quantity,
                             const std::function<double(std::size_t)>& margin, bool two_sided) {
  const std::size_t saves = evidence.plan.saves.size();
  const double tests = static_cast<double>(saves) * (two_sided ? 2 : 1);
  const double threshold = student_threshold(
      false_alarm_rate / tests,
      std::max(1.0, static_cast<double>(evidence.plan.paths - evidence.results.failed_paths() - 1)));
  std::vector<Excess> found;
  for (std::size_t save = 0; save < saves; ++save) {
    const Moments& moments = evidence.results.at(save, quantity);
    const double allowed = threshold * moments.standard_error() + margin(save);
    if (moments.count > 0 && (two_sided ? std::abs(moments.mean) : moments.mean) > allowed)
      found.push_back({save, moments.mean, allowed});
  }
  return found;
}

std::optional<Excess> balance_excess(const Evidence& evidence, double share, bool last = false) {
  const MethodResults& results = evidence.results;
  const std::vector<Excess> all = excesses(
      evidence, "_remainder",
      [&](std::size_t save) {
        return share * results.at(save, "_flux").mean + results.at(save, "_rounding").mean;
      },
      true);
  if (all.empty()) return std::nullopt;
  return last ? all.back() : all.front();
}

}  // namespace

std::optional<Check> Evidence::lacks_paths(const std::string& check_name) const {
  if (!is_noisy() || plan.paths >= least_paths_for_means) return std::nullopt;
  return Check{
      check_name, Status::inconclusive,
      fmt::format("this is a claim about a mean, and {} paths are too few; run {} or more, such as 256",
                  plan.paths, least_paths_for_means)};
}

std::optional<Excess> first_excess(const Evidence& evidence, const std::string& quantity,
                                   const std::function<double(std::size_t)>& margin) {
  const std::vector<Excess> all = excesses(evidence, quantity, margin, false);
  return all.empty() ? std::nullopt : std::optional(all.front());
}

Check integration_balance(const Evidence& evidence, const Runner& runner) {
  if (const auto check = evidence.lacks_paths("balance")) return *check;
  if (evidence.results.failed_paths() > 0)
    return {"balance", Status::inconclusive, "paths failed, so the means leave some out"};
  const auto* integration = dynamic_cast<const Integration*>(evidence.entry.method.get());
  const double share = integration != nullptr && integration->integrator().tolerance() > 0 ? 1e-4 : 1e-2;
  const std::string closes = fmt::format("closes within {}{:g}% of the ledger's terms",
                                         evidence.is_noisy() ? "sampling error and " : "", 100 * share);
  std::optional<Excess> excess = balance_excess(evidence, share);
  if (!excess) return {"balance", Status::holds, closes};

  Plan finer = evidence.plan;
  finer.entries = {{evidence.entry.name, evidence.entry.method, evidence.entry.level}};
  // The error is usually largest on the first steps, so the reruns end at the last saved time that shows it.
  finer.saves.resize(balance_excess(evidence, share, true).value_or(*excess).save + 1);
  const Index steps = std::min(finer.grid.steps, finer.saves.back().step + 1);
  finer.grid = {finer.grid.start, finer.grid.step_size, steps, finer.grid.time(steps)};
  finer.keep_paths = 0;
  finer.quantiles = false;
  if (finer.increments) finer.increments = Matrix(finer.increments->topRows(steps));
  int& level = finer.entries[0].level;
  int stagnant = 0;
  for (int round = 0; round < max_refinements && level < max_automatic_level; ++round) {
    ++level;
    const Results rerun = runner(
        finer, fmt::format("{}: checking the balance with {} substeps", evidence.entry.name, 1 << level));
    const double ratio = rerun.methods[0].at(excess->save, "_remainder").mean / excess->mean;
    excess = balance_excess({finer, finer.entries[0], rerun.methods[0]}, share);
    if (!excess)
      return {"balance", Status::holds,
              fmt::format("{} with {} substeps; the remainder at {} is integration error", closes, 1 << level,
                          1 << evidence.entry.level)};
    stagnant = ratio > 0.9 && ratio < 1.1 ? stagnant + 1 : 0;
    if (stagnant == 3) {
      return {"balance", Status::violated,
              fmt::format("at t = {:.6g} the mean remainder is {:.3g}, where {:.3g} is allowed, and more "
                          "substeps do not shrink it: the energy's rates do not belong to this equation (is "
                          "the energy twice differentiable?)",
                          evidence.time(excess->save), excess->mean, excess->allowed)};
    }
  }
  return {"balance", Status::inconclusive,
          fmt::format("at t = {:.6g} the integration error is still {:.3g} with {} substeps, where {:.3g} is "
                      "allowed; run a smaller dt or more substeps",
                      evidence.time(excess->save), excess->mean, 1 << level, excess->allowed)};
}

double control_variate_gain(const Evidence& evidence) {
  const double controlled = evidence.results.last("_remainder").deviation();
  return evidence.is_noisy() && controlled > 0
             ? evidence.results.last("_uncontrolled").deviation() / controlled
             : not_a_number;
}

double late_slope_of(const SavePoints& saves, const Vector& values) {
  const double end = saves.back().time;
  const auto first =
      std::ranges::find_if(
          saves, [&](const SavePoint& save) { return save.time >= end / 10 * (1 - 1e-9) && save.time > 0; }) -
      saves.begin();
  const Index count = std::ssize(saves) - first;
  if (count < 3) return not_a_number;
  const Vector log_times =
      Vector::NullaryExpr(count, [&](Index k) { return std::log(saves[first + k].time); });
  // Each time stands for the stretch of log t around it, so the fit does not depend on how the saves are
  // spaced.
  const Vector weights = Vector::NullaryExpr(count, [&](Index k) {
    return log_times[std::min(k + 1, count - 1)] - log_times[std::max<Index>(k - 1, 0)];
  });
  return fitted_slope(log_times, values.tail(count).unaryExpr([](double value) { return std::log(value); }),
                      weights);
}

Estimate late_slope(const Evidence& evidence, const std::string& quantity) {
  const auto& [sums, counts] = evidence.results.groups.at(quantity);
  Estimate slope =
      jackknife(sums, counts, [&](const Vector& means) { return late_slope_of(evidence.plan.saves, means); });
  if (!evidence.is_noisy()) slope.low = slope.high = slope.fitted;
  return slope;
}

std::string located(const Incident& incident) {
  return fmt::format("path {} at t = {:.6g} (step {})", incident.first_path, incident.time, incident.step);
}

std::string first_failure(const MethodResults& results) {
  return located(*results.incident(incident::failed)) + (results.incident(incident::unsolved) != nullptr
                                                             ? ": its implicit solve did not converge"
                                                             : ": its state stopped being finite");
}

}  // namespace mirrorflow
