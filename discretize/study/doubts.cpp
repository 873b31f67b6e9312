#include <mirrorflow/discretize/study/doubts.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace mirrorflow {

Doubt undefined_values(const MethodResults& results, const std::string& quantity, const SavePoints& saves,
                       Index paths) {
  const auto living = static_cast<double>(paths - results.failed_paths());
  for (std::size_t save = saves.size(); save-- > 0;) {
    const double count = results.at(save, quantity).count;
    // A quantity that no path has, such as x/t at the start, has an empty cell and misleads nobody.
    if (count >= living || (count == 0 && save + 1 < saves.size())) continue;
    return fmt::format(
        "{}: {} has no value on {} of {} paths at t = {:.6g}, and its statistics leave them out",
        results.name, quantity, living - count, living, saves[save].time);
  }
  return std::nullopt;
}

Doubt heavy_tail(const MethodResults& results, const std::string& quantity) {
  constexpr double least_spread = 3;  // over the 90% range; that of a normal law is 0.3
  if (results.bands.empty()) return std::nullopt;
  const std::size_t last =
      results.moments.size() - results.quantity_names.size() + results.quantity(quantity);
  const double range = results.bands[last][2] - results.bands[last][0];
  if (!(range > 0 && results.moments[last].deviation() > least_spread * range)) return std::nullopt;
  return fmt::format(
      "{}: a few paths carry the last mean of {}, so it may be much further off than its standard error says",
      results.name, quantity);
}

Doubt negative_gap(const MethodResults& results, const Problem& problem, const SavePoints& saves) {
  constexpr double rounding = 1e-6;  // generous, since an optimum that the user typed has few digits
  if (problem.is_certified() || !results.has(Role::gap)) return std::nullopt;
  // The resolution has no value where the gradient at the optimum is infinite.
  const double floor = rounding * std::abs(problem.gap(as_tile(problem.start()))[0]) +
                       std::fmax(0, problem.gap_resolution(rounding));
  for (std::size_t save = 0; save < saves.size(); ++save) {
    const Moments& gap = results.at(save, Role::gap);
    if (gap.count == 0 || gap.mean >= -floor) continue;
    return fmt::format(
        "{}: the mean gap is {:.3g} at t = {:.6g}, so the optimum that gaps are measured from is not the "
        "minimum, or the method has left the set",
        results.name, gap.mean, saves[save].time);
  }
  return std::nullopt;
}

Doubt gross_step_error(const MethodResults& results, const StepErrors& errors, const Outputs& outputs) {
  const std::size_t states = errors.certain.size() - outputs.observables;
  for (std::size_t q = 0; q < errors.certain.size(); ++q) {
    double size = 0;
    for (std::size_t k = q; k < results.moments.size(); k += results.quantity_names.size())
      size = std::max(size,
                      std::abs(results.moments[k].mean) + std::fmax(0, 3 * results.moments[k].deviation()));
    const bool unknown = errors.estimates[q] == infinity;
    if (!unknown && !(q < states && errors.certain[q] > size / 5)) continue;
    return fmt::format("{}: the step is too long to trust: the step error of the last mean of {} is {}",
                       results.name, results.quantity_names[q],
                       unknown ? "unknown, since half the step is no better"
                               : fmt::format("about {:.2g}", errors.estimates[q]));
  }
  return std::nullopt;
}

}  // namespace mirrorflow
